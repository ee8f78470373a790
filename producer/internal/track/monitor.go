// Package track keeps track of how a pipeline is doing, for other goroutines, for the
// report in its offsets topic, and for the log.
package track

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
)

// Monitor is told what a pipeline does, and can be asked by any goroutine. The zero value is ready.
type Monitor struct {
	mu     sync.Mutex
	counts Counts
	run    run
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

// Options describe one run.
type Options struct {
	Pipeline string
	// Interval is how often the source's health is checked, and a report written.
	Interval           time.Duration
	TransactionTimeout time.Duration
	// HeartbeatTopic is the one whose records do not count as a flow of changes.
	HeartbeatTopic string
}

// run is what a Monitor knows of one run.
type run struct {
	opts Options

	// stored has the committed offsets records by key, once the pipeline is claimed.
	stored map[string]*kgo.Record
	// ended says why the pipeline has stopped.
	ended string
	// turnBegan is zero while the planner waits on purpose.
	turnBegan   time.Time
	publishedAt time.Time
	// queued says that the pipeline has work, for which it awaits a permit.
	queued bool

	sourceFault, kafkaFault, registryFault error
	// turned says that the planner has finished a turn since Kafka last failed, so
	// that what failed then has been handed to the committer again.
	turned bool
	// registryFaultEnds is when a fault that was not met again is forgotten.
	registryFaultEnds time.Time

	health      *offsets.Health
	estimates   map[string]int64
	doesWithout []string
}

// Pulse returns the pipeline's condition, and how long the planner's present turn has lasted.
func (m *Monitor) Pulse() (condition offsets.Condition, turn time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.run.turnBegan.IsZero() {
		turn = time.Since(m.run.turnBegan)
	}
	condition, _ = m.run.condition()
	return condition, turn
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
func (m *Monitor) State() (state *offsets.State, err error) {
	m.mu.Lock()
	records := slices.Collect(maps.Values(m.run.stored))
	m.mu.Unlock()
	state = &offsets.State{}
	if len(records) > 0 {
		state, err = statelog.StateOf(records)
		if err != nil {
			return nil, err
		}
	}
	state.Report = new(m.report(0))
	return state, nil
}

// report takes how long it may be until the next one, if that is more than the run's interval.
func (m *Monitor) report(within time.Duration) offsets.Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, run := time.Now().UTC(), &m.run
	r := offsets.Report{Time: now, Expires: status.Expiry(now, max(within, run.opts.Interval)), Health: run.health, Estimates: maps.Clone(run.estimates)}
	r.Condition, r.Reason = run.condition()
	r.DoesWithout = run.doesWithout
	if r.Condition == offsets.KafkaRefusing {
		// The next report may be behind a transaction that has to time out.
		r.Expires = r.Expires.Add(run.opts.TransactionTimeout)
	}
	return r
}

func (r *run) condition() (offsets.Condition, string) {
	switch {
	case r.ended != "":
		return offsets.NotRunning, r.ended
	case r.stored == nil:
		return offsets.Starting, ""
	case r.kafkaFault != nil:
		return offsets.KafkaRefusing, r.kafkaFault.Error()
	case r.sourceFault != nil:
		return offsets.SourceUnreachable, r.sourceFault.Error()
	case r.registryFault != nil && time.Now().Before(r.registryFaultEnds):
		return offsets.RegistryRefusing, r.registryFault.Error()
	case r.queued:
		return offsets.Flowing, "it has a backlog or a load, and waits for its turn among the process's pipelines"
	case time.Since(r.publishedAt) <= r.opts.Interval:
		return offsets.Flowing, ""
	}
	return offsets.Idle, ""
}
