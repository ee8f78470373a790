package stream

import (
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// window is a stretch of the log that is being published, one batch at a time.
type window struct {
	publisher *Publisher
	merge     *merge
	run       run
	// at is where the last batch ended.
	at      source.Position
	counter counter
	// failures have been found since then.
	failures []tables.Failure
}

func (w *window) fail(t *tables.Table, at source.Position, cause error) {
	counts := tables.CountsOf(w.counter.countsAt(at), t.ID())
	w.failures = append(w.failures, tables.Failure{Table: t, At: at, Counts: counts, Cause: cause})
}

// fill adds changes in log order, and returns the position that they lead to. It stops
// at the first source commit after the limit, or inside a transaction that is over the
// limit by itself. It never stops between equal positions, which one watermark could
// not tell apart.
func (w *window) fill(b *commit.Batch, transactions *event.SideTopic) (source.Position, error) {
	pace := w.publisher.opts.Pace
	mostRows := pace.Full().Rows
	batchBytes := pace.Bytes()
	transactionBytes := pace.TransactionBytes()
	// passed is the last position whose changes are all in the batch.
	last, passed := w.at, w.at
	var rows, rowsBeforeCommit, bytesBeforeCommit int
	marks := w.newTransactionMarks(b, transactions)
	w.run.forgetDrafts()
	for {
		next, err := w.run.first(w.merge, w.fail)
		if err != nil {
			return last, err
		}
		if next == nil {
			return w.merge.window.End, marks.endIfPassed(w.merge.window.End)
		}
		t := next.cursor.table
		page, change := next.page, next.change
		if err := marks.endIfPassed(change.Position); err != nil {
			return last, err
		}
		if !change.Position.SameCommit(last) {
			passed = last.EndOfCommit()
			if rows >= mostRows || b.Bytes() >= batchBytes {
				return passed, nil
			}
			rowsBeforeCommit, bytesBeforeCommit = rows, b.Bytes()
		} else if change.Position != last {
			passed = last
			if rows-rowsBeforeCommit >= mostRows || b.Bytes()-bytesBeforeCommit >= transactionBytes {
				return passed, nil
			}
		}
		// A failure leaves drafts unused, whose memory the batch does not count.
		if w.run.needsDrafts() && len(w.failures) == 0 {
			room := source.Limit{Rows: mostRows - rows, Bytes: batchBytes - b.Bytes()}
			if room.Rows <= 0 || room.Bytes <= 0 {
				room = source.Limit{Rows: w.run.restOfCommit(), Bytes: transactionBytes}
			}
			w.run.draft(w.publisher.opts.Writer, b, room, &w.counter)
		}
		order := w.counter.orderOf(change.Position, t.ID())
		first := b.Len()
		events, err := w.publisher.publish(b, t, change, &order, w.run.firstDraft())
		if err == nil && page.survivors != nil && page.survivors[change.Position] != nil {
			err = w.publisher.publishSurvivor(b, first, t, change.Position, page.survivors[change.Position])
		}
		if err != nil {
			w.fail(t, source.Later(passed, t.Position()), err)
			w.run.drop(w.merge)
			continue
		}
		if page.Page.Altered {
			screenAltered(t, change, events)
		}
		if err := marks.noteChange(change, order, events); err != nil {
			return last, err
		}
		w.counter.add(t.ID(), events)
		last = change.Position
		rows++
		w.run.advance(w.merge)
	}
}
