package producer

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/internal/status"
	"github.com/ctcast/ctcast/offsets"
)

// Monitor lets other goroutines see how a pipeline is doing. The zero value is
// ready for Config.Monitor, and may serve one Run after another.
type Monitor struct {
	mu     sync.Mutex
	counts Counts
	run    vitals
}

// Counts are totals since the Monitor was made.
type Counts struct {
	// Records are the committed ones by topic, tombstones included, and Bytes
	// their size before compression.
	Records map[string]int64
	Bytes   int64
	// Commits counts Kafka transactions, which took CommitTime in all.
	Commits    int64
	CommitTime time.Duration
	// These count the failures that were tried again.
	SourceFailures, KafkaFailures, RegistryFailures int64
}

// vitals is what a Monitor knows of one Run.
type vitals struct {
	interval, transactionTimeout time.Duration
	heartbeatTopic               string

	// stored has the committed offsets records by key, once the pipeline is claimed.
	stored map[string]*kgo.Record
	// ended says why the pipeline has stopped.
	ended string
	// stepBegan is zero while the loop waits on purpose.
	stepBegan   time.Time
	publishedAt time.Time

	sourceFault, kafkaFault, registryFault error
	// turned says that the loop has finished a turn since Kafka last failed, so
	// that what failed then has been handed to the committer again.
	turned bool
	// registryFaultEnds is when a fault that was not met again is forgotten.
	registryFaultEnds time.Time

	checkup   *offsets.Health
	estimates map[string]int64
}

// Pulse is cheap. It returns the condition, as in an offsets.Report, and how
// long the loop's present step has lasted; a long one means that it is stuck.
func (m *Monitor) Pulse() (condition offsets.Condition, step time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.run.stepBegan.IsZero() {
		step = time.Since(m.run.stepBegan)
	}
	condition, _ = m.run.condition()
	return condition, step
}

// Counts returns the totals so far.
func (m *Monitor) Counts() Counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	counts := m.counts
	counts.Records = maps.Clone(counts.Records)
	return counts
}

// State returns what the pipeline has committed, with a report of this moment.
// It has no tables until the pipeline has started.
func (m *Monitor) State() (*offsets.State, error) {
	m.mu.Lock()
	records := slices.Collect(maps.Values(m.run.stored))
	m.mu.Unlock()
	state := &offsets.State{}
	if len(records) > 0 {
		var err error
		if state, err = statelog.StateOf(records); err != nil {
			return nil, err
		}
	}
	state.Report = new(m.report())
	return state, nil
}

func (m *Monitor) report() offsets.Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, v := time.Now().UTC(), &m.run
	r := offsets.Report{Time: now, Expires: status.Expiry(now, v.interval), Health: v.checkup, Estimates: maps.Clone(v.estimates)}
	if r.Condition, r.Reason = v.condition(); r.Condition == offsets.KafkaRefusing {
		// The next report may be behind a transaction that has to time out.
		r.Expires = r.Expires.Add(v.transactionTimeout)
	}
	return r
}

func (v *vitals) condition() (offsets.Condition, string) {
	switch {
	case v.ended != "":
		return offsets.NotRunning, v.ended
	case v.stored == nil:
		return offsets.Starting, ""
	case v.kafkaFault != nil:
		return offsets.KafkaRefusing, v.kafkaFault.Error()
	case v.sourceFault != nil:
		return offsets.SourceUnreachable, v.sourceFault.Error()
	case v.registryFault != nil && time.Now().Before(v.registryFaultEnds):
		return offsets.RegistryRefusing, v.registryFault.Error()
	case time.Since(v.publishedAt) <= v.interval:
		return offsets.Flowing, ""
	}
	return offsets.Idle, ""
}

func (m *Monitor) update(change func(*vitals)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.run)
}
