package track

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/schemas"
	"github.com/ctcast/ctcast/schema"
)

// These are what a pipeline tells its Monitor.

func (m *Monitor) update(change func(*run)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.run)
}

// RunBegan forgets all but the counts of an earlier run.
func (m *Monitor) RunBegan(opts Options) {
	m.update(func(r *run) { *r = run{opts: opts, turnBegan: time.Now(), estimates: map[string]int64{}} })
}

// RunEnded takes the reason, as a clause such as "it was stopped".
func (m *Monitor) RunEnded(reason string) {
	m.update(func(r *run) { r.ended, r.turnBegan = reason, time.Time{} })
}

// TurnBegan starts the clock by which a stuck pipeline is noticed.
func (m *Monitor) TurnBegan() { m.update(func(r *run) { r.turnBegan = time.Now() }) }

// TurnEnded follows a turn without errors, after which the pipeline may be in the queue for a permit.
func (m *Monitor) TurnEnded(queued bool) {
	m.update(func(r *run) {
		r.turned, r.turnBegan = true, time.Time{}
		r.sourceFault, r.queued = nil, queued
	})
}

// SourceFailed follows a turn that will be tried again.
func (m *Monitor) SourceFailed(cause error) {
	m.update(func(r *run) {
		r.sourceFault, r.turnBegan = cause, time.Time{}
		m.counts.SourceFailures++
	})
}

// SessionFailed follows a session after which there will be another.
func (m *Monitor) SessionFailed(cause error) {
	m.update(func(r *run) {
		r.turnBegan = time.Time{}
		// The registry too can end a session, and has been blamed already.
		if !errors.Is(cause, schema.ErrUnavailable) {
			r.kafkaFault, r.turned = cause, false
			m.counts.KafkaFailures++
		}
	})
}

// Resumed takes all the offsets records, as they are committed at a session's start.
func (m *Monitor) Resumed(records []*kgo.Record) {
	m.update(func(r *run) {
		r.stored = make(map[string]*kgo.Record, len(records))
		r.store(records)
	})
}

func (r *run) store(records []*kgo.Record) {
	for _, record := range records {
		r.stored[string(record.Key)] = &kgo.Record{Key: record.Key, Value: record.Value, Offset: record.Offset}
	}
}

// Committed takes a transaction.
func (m *Monitor) Committed(t *commit.Summary) {
	m.update(func(r *run) {
		if r.stored != nil {
			r.store(t.State)
		}
		if r.turned {
			r.kafkaFault = nil
		}
		counts := &m.counts
		counts.Commits++
		counts.CommitTime += time.Since(t.Began)
		counts.Bytes += int64(t.Bytes)
		if counts.Records == nil {
			counts.Records = map[string]int64{}
		}
		now := time.Now()
		for topic, n := range t.Records {
			counts.Records[topic] += n
			if topic != r.opts.HeartbeatTopic {
				r.publishedAt = now
			}
		}
	})
}

// DoesWithout takes the tuning that the pipeline's topics lack.
func (m *Monitor) DoesWithout(shortfalls []string) {
	// Topics that others have created may each lack something else, and a report has to stay small.
	const most = 20
	m.update(func(r *run) { r.doesWithout = shortfalls[:min(len(shortfalls), most)] })
}

// Loading takes the expected rows of a table's load.
func (m *Monitor) Loading(table string, estimate int64, done bool) {
	m.update(func(r *run) {
		if done {
			delete(r.estimates, table)
		} else {
			r.estimates[table] = estimate
		}
	})
}

// WatchRegistry returns a registry whose failures count against the pipeline's condition,
// for as long as it takes until a request that is still needed is made again.
func (m *Monitor) WatchRegistry(registry schemas.Registry, retriedWithin time.Duration) schemas.Registry {
	return watchedRegistry{Registry: registry, monitor: m, retriedWithin: retriedWithin}
}

type watchedRegistry struct {
	schemas.Registry
	monitor       *Monitor
	retriedWithin time.Duration
}

func (w watchedRegistry) Register(ctx context.Context, subject, text string) (int, error) {
	id, err := w.Registry.Register(ctx, subject, text)
	w.note(ctx, err)
	return id, err
}

func (w watchedRegistry) Schema(ctx context.Context, id int) (string, error) {
	text, err := w.Registry.Schema(ctx, id)
	w.note(ctx, err)
	return text, err
}

func (w watchedRegistry) Versions(ctx context.Context, subject string) (map[int]string, error) {
	texts, err := schemas.Versions(ctx, w.Registry, subject)
	// An answer to this alone does not show that an earlier refusal is over.
	if errors.Is(err, schema.ErrUnavailable) {
		w.note(ctx, err)
	}
	return texts, err
}

// note tells a registry that refuses to work from one that refuses a schema.
func (w watchedRegistry) note(ctx context.Context, err error) {
	w.monitor.update(func(r *run) {
		switch {
		case ctx.Err() != nil:
		case err == nil, errors.Is(err, schema.ErrIncompatible), errors.Is(err, schema.ErrNotFound):
			r.registryFault = nil
		default:
			r.registryFault, r.registryFaultEnds = err, time.Now().Add(w.retriedWithin)
			w.monitor.counts.RegistryFailures++
		}
	})
}
