package stream

import (
	"maps"
	"slices"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// transactionMarks adds the beginnings and ends of source transactions to one batch,
// for Debezium's transaction topic. Without that topic it does nothing.
type transactionMarks struct {
	topic   *event.SideTopic
	batch   *commit.Batch
	writer  *event.Writer
	plan    *tables.Plan
	counter *counter
	// open says that the counter's transaction has events, and no end yet.
	open   bool
	millis int64
}

func (w *window) newTransactionMarks(b *commit.Batch, topic *event.SideTopic) transactionMarks {
	if topic == nil {
		return transactionMarks{}
	}
	opts := &w.publisher.opts
	open := w.at.InsideCommit() && w.at.SameCommit(w.counter.commit) && w.counter.total > 0
	return transactionMarks{topic: topic, batch: b, writer: opts.Writer, plan: opts.Plan, counter: &w.counter, open: open, millis: b.Time().UnixMilli()}
}

// noteChange marks a transaction's beginning with its first event.
func (m *transactionMarks) noteChange(change *source.Change, order event.Ordinals, events int64) error {
	if m.topic == nil || events == 0 {
		return nil
	}
	m.open, m.millis = true, change.CommitTime.UnixMilli()
	if order.Total > 0 {
		return nil
	}
	return m.write(change.Position, nil)
}

// endIfPassed marks the end of the open transaction, if a position is past it.
func (m *transactionMarks) endIfPassed(at source.Position) error {
	if !m.open || at.InsideCommit() && at.SameCommit(m.counter.commit) {
		return nil
	}
	m.open = false
	var counts []codec.TableCount
	for _, id := range slices.Sorted(maps.Keys(m.counter.byTable())) {
		if t, err := m.plan.TableWithID(id); err == nil && m.counter.byTable()[id] > 0 {
			counts = append(counts, codec.TableCount{Table: m.plan.Database().Name + "." + t.Name(), Events: m.counter.byTable()[id]})
		}
	}
	if len(counts) == 0 {
		return nil
	}
	return m.write(m.counter.commit.EndOfCommit(), counts)
}

func (m *transactionMarks) write(at source.Position, counts []codec.TableCount) error {
	before := m.batch.Len()
	partition, err := m.writer.WriteTransaction(m.batch, m.topic, at, m.millis, counts)
	if err == nil && m.plan.HasTransactionRecord(partition, at, counts != nil) {
		m.batch.Truncate(before)
	}
	return err
}
