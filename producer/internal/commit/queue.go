package commit

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// Step is one piece of the planner's work. It adds records to an empty batch, and
// changes the plan to match. The two must agree when it returns, even with an error,
// because both are committed unless that ends the session. It reports whether it got anything done.
type Step func(ctx context.Context, b *Batch) (busy bool, err error)

// Queue hands what the planner does to the committer. It is the only way to get a
// batch, so records and the changes to the plan are always committed together.
type Queue struct {
	committer *Committer
	plan      *tables.Plan
	pace      *Pace
	log       *slog.Logger
	stored    map[*tables.Table]*storedRecord
	// rewrittenAt is where the offsets topic ended when the session began, or last rewrote every table's record.
	rewrittenAt int64
}

// storedRecord is a table's record as it was last submitted.
type storedRecord struct {
	key, value []byte
	// carriedBytes is what the table's ends have added to the pipeline's records since its last event.
	carriedBytes int
}

// NewQueue takes a plan that has not changed since it was made from the stored tables.
func NewQueue(c *Committer, plan *tables.Plan, stored []offsets.Table, pace *Pace, log *slog.Logger) (*Queue, error) {
	q := &Queue{committer: c, plan: plan, pace: pace, log: log, stored: map[*tables.Table]*storedRecord{}}
	q.rewrittenAt = c.watch.end(offsets.Topic(c.opts.Pipeline))
	for i, table := range stored {
		record, err := statelog.TableRecord(c.opts.Pipeline, table)
		if err != nil {
			return nil, err
		}
		q.stored[plan.Tables()[i]] = &storedRecord{key: record.Key, value: record.Value}
	}
	return q, nil
}

// Run takes a step, and submits what it did. If it did nothing, nothing is committed.
func (q *Queue) Run(ctx context.Context, step Step) (busy bool, err error) {
	b := q.committer.newBatch()
	busy, err = step(ctx, b)
	if fault.ScopeOf(err) >= fault.Session {
		return false, err // the plan is dropped together with the batch
	}
	if failed := q.submit(ctx, b); failed != nil {
		return false, failed
	}
	return busy, err
}

// Sync returns once all that has been planned is committed. A step that calls it
// must have added no records, as those would come after their state.
func (q *Queue) Sync(ctx context.Context) error {
	b := q.committer.newBatch()
	committed := b.Committed()
	if err := q.submit(ctx, b); err != nil {
		return err
	}
	return committed(ctx)
}

// Records returns the whole state as it was last submitted.
func (q *Queue) Records() ([]*kgo.Record, error) {
	pipeline, err := statelog.PipelineRecord(q.committer.opts.Pipeline, q.plan.Pipeline())
	records := []*kgo.Record{pipeline}
	for _, stored := range q.stored {
		records = append(records, &kgo.Record{Key: stored.key, Value: stored.value})
	}
	return records, err
}

func (q *Queue) submit(ctx context.Context, b *Batch) error {
	if err := q.addState(b); err != nil {
		return err
	}
	if len(b.state) == 0 {
		q.committer.recycle(b)
		return nil
	}
	q.pace.speedUpAfter(b, q.committer.lastWasFast)
	return q.committer.submit(ctx, b)
}

// addState adds the records for the offsets topic, unless there is nothing to commit.
func (q *Queue) addState(b *Batch) error {
	mustCommit := len(b.records)+len(b.afterCommit) > 0
	if !mustCommit && !q.plan.Changed() {
		return nil
	}
	countOmissions(b)
	for _, grown := range q.committer.watch.plan(b) {
		// One busy route must not keep the ends of an outbox's idle ones in every commit.
		if t := grown.Table(); !t.IsOutbox() {
			q.stored[t].carriedBytes = 0
		}
	}
	if q.plan.Edited() {
		q.foldIdleEnds()
	}
	changes, err := q.plan.Flush()
	if err != nil {
		return err
	}
	state, err := q.tableRecords(changes)
	if err != nil {
		return err
	}
	if !mustCommit && !changes.PipelineEdited && len(state)+len(changes.Notices) == 0 {
		return nil
	}
	pipeline, err := statelog.PipelineRecord(q.committer.opts.Pipeline, q.plan.Pipeline())
	if err != nil {
		return err
	}
	b.state = slices.Concat(state, q.rewrites(), []*kgo.Record{pipeline})
	if len(changes.Notices) > 0 {
		// First, so that whoever waits for this commit finds them logged.
		b.afterCommit = slices.Insert(b.afterCommit, 0, func() { q.announce(changes.Notices) })
	}
	return nil
}

// rewrites returns every table's record again whenever the offsets topic has passed a
// multiple of some offsets. A reader thus finds the whole state near the topic's end,
// however seldom the cluster compacts it. Counting offsets works for short sessions too.
func (q *Queue) rewrites() (records []*kgo.Record) {
	const leastInterval, offsetsPerTable = 1000, 20
	interval := int64(max(leastInterval, offsetsPerTable*len(q.stored)))
	topic := offsets.Topic(q.committer.opts.Pipeline)
	end := q.committer.watch.end(topic)
	if end/interval == q.rewrittenAt/interval {
		return nil
	}
	q.rewrittenAt = end
	for _, stored := range q.stored {
		records = append(records, &kgo.Record{Topic: topic, Key: stored.key, Value: stored.value})
	}
	return records
}

func (q *Queue) announce(notices []tables.Notice) {
	for _, notice := range notices {
		q.log.LogAttrs(context.Background(), notice.Level, notice.Message, notice.Attrs...)
	}
}

func countOmissions(b *Batch) {
	events := map[*tables.Table]int64{}
	for _, o := range b.omissions {
		events[o.table]++
	}
	for t, n := range events {
		t.CountOmitted(n)
	}
}

// foldIdleEnds moves a table's ends into its own record once that is rewritten anyway,
// or carrying them since its last event has cost as much as rewriting it will.
func (q *Queue) foldIdleEnds() {
	// mostEnds keeps the pipeline's record far from the size that Kafka takes.
	const endBytes, mostEnds = 100, 2000
	kept := 0
	for t, ends := range q.plan.CarriedEnds() {
		stored := q.stored[t]
		if t.Edited() || stored.carriedBytes > len(stored.value) || kept+ends > mostEnds {
			t.Topic().FoldEnds()
			continue
		}
		stored.carriedBytes += ends * endBytes
		kept += ends
	}
}

// tableRecords returns the records that differ from the stored ones. Removals go
// first, in case another table takes the topic over.
func (q *Queue) tableRecords(changes tables.Changes) ([]*kgo.Record, error) {
	var removed, written []*kgo.Record
	remove := func(stored *storedRecord) {
		removed = append(removed, &kgo.Record{Topic: offsets.Topic(q.committer.opts.Pipeline), Key: stored.key})
	}
	for _, t := range changes.Removed {
		if stored := q.stored[t]; stored != nil {
			remove(stored)
			delete(q.stored, t)
		}
	}
	for _, t := range changes.Edited {
		record, err := statelog.TableRecord(q.committer.opts.Pipeline, t.Record())
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", t.Name(), err)
		}
		stored := q.stored[t]
		if stored != nil && !bytes.Equal(record.Key, stored.key) {
			remove(stored)
		}
		if stored == nil || !bytes.Equal(record.Value, stored.value) {
			written = append(written, record)
			q.stored[t] = &storedRecord{key: record.Key, value: record.Value}
		}
	}
	return append(removed, written...), nil
}
