package producer

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// These are what the pipeline tells its Monitor.

func (m *Monitor) begin(cfg *Config) {
	m.update(func(v *vitals) {
		*v = vitals{
			interval: cfg.StatusInterval, transactionTimeout: cfg.TransactionTimeout, heartbeatTopic: cfg.heartbeatTopic(),
			stepBegan: time.Now(), estimates: map[string]int64{},
		}
	})
}

// end takes nil for a pipeline that was told to stop.
func (m *Monitor) end(cause error) {
	m.update(func(v *vitals) {
		switch v.stepBegan = (time.Time{}); {
		case cause == nil, errors.Is(cause, context.Canceled):
			v.ended = "it was stopped"
		case errors.Is(cause, errCaughtUp):
			v.ended = "it caught up and exited (--until-caught-up)"
		default:
			v.ended = "it failed: " + cause.Error()
		}
	})
}

func (m *Monitor) step() { m.update(func(v *vitals) { v.stepBegan = time.Now() }) }

func (m *Monitor) turned() {
	m.update(func(v *vitals) { v.sourceFault, v.turned, v.stepBegan = nil, true, time.Time{} })
}

func (m *Monitor) sourceFailed(cause error) {
	m.update(func(v *vitals) {
		v.sourceFault, v.stepBegan = cause, time.Time{}
		m.counts.SourceFailures++
	})
}

func (m *Monitor) sessionFailed(cause error) {
	m.update(func(v *vitals) {
		// The registry too can end a session, and has been blamed already.
		if v.stepBegan = (time.Time{}); !errors.Is(cause, schema.ErrUnavailable) {
			v.kafkaFault, v.turned = cause, false
			m.counts.KafkaFailures++
		}
	})
}

// resumed takes all the offsets records, as they are committed.
func (m *Monitor) resumed(records []*kgo.Record) {
	m.update(func(v *vitals) {
		v.stored = make(map[string]*kgo.Record, len(records))
		v.store(records)
	})
}

func (v *vitals) store(records []*kgo.Record) {
	for _, record := range records {
		v.stored[string(record.Key)] = &kgo.Record{Key: record.Key, Value: record.Value, Offset: record.Offset}
	}
}

// committed runs on the committer's goroutine, beside the planning of the next batch.
func (m *Monitor) committed(t *transaction) {
	m.update(func(v *vitals) {
		if v.stored != nil {
			v.store(t.state)
		}
		if v.turned {
			v.kafkaFault = nil
		}
		for topic := range t.records {
			if topic != v.heartbeatTopic {
				v.publishedAt = time.Now()
				break
			}
		}
		m.counts.add(t)
	})
}

func (c *Counts) add(t *transaction) {
	c.Commits, c.CommitTime, c.Bytes = c.Commits+1, c.CommitTime+time.Since(t.began), c.Bytes+int64(t.bytes)
	if c.Records == nil {
		c.Records = map[string]int64{}
	}
	for topic, n := range t.records {
		c.Records[topic] += n
	}
}

func (m *Monitor) loaded(progress LoadProgress) {
	m.update(func(v *vitals) {
		if v.estimates[progress.Table] = progress.Estimate; progress.Done {
			delete(v.estimates, progress.Table)
		}
	})
}

// checked returns the checkup before.
func (m *Monitor) checked(checkup *offsets.Health) (last *offsets.Health) {
	m.update(func(v *vitals) { last, v.checkup = v.checkup, checkup })
	return last
}

// watchedRegistry tells a registry that refuses from one that finds a schema incompatible.
type watchedRegistry struct {
	Registry
	monitor *Monitor
	// retried is the time within which a request that failed is made again, if it is still needed.
	retried time.Duration
}

func (r watchedRegistry) Register(ctx context.Context, subject, text string) (int, error) {
	id, err := r.Registry.Register(ctx, subject, text)
	r.note(ctx, err)
	return id, err
}

func (r watchedRegistry) Schema(ctx context.Context, id int) (string, error) {
	text, err := r.Registry.Schema(ctx, id)
	r.note(ctx, err)
	return text, err
}

func (r watchedRegistry) note(ctx context.Context, err error) {
	r.monitor.update(func(v *vitals) {
		switch {
		case ctx.Err() != nil:
		case err == nil, errors.Is(err, schema.ErrIncompatible), errors.Is(err, schema.ErrNotFound):
			v.registryFault = nil
		default:
			v.registryFault, v.registryFaultEnds = err, time.Now().Add(r.retried)
			r.monitor.counts.RegistryFailures++
		}
	})
}
