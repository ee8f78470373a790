package event

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// Workers encode events ahead of their turn, while the planner waits for them. So they may
// read its tables, and nothing that they make can be out of date.
//
// They decide nothing. Whatever they fail at, or encode for another place among the changes
// than it turns out to have, the planner encodes again itself.

const (
	// taskEvents is how many events a worker takes at a time.
	taskEvents = 64
	// tasksPerWorker is the least work for which a goroutine is worth waking.
	tasksPerWorker = 2
)

// Draft is a change that is about to be written, and its records once a worker has made them.
type Draft struct {
	Table  *tables.Table
	Change *source.Change
	// Order is what the change is expected to get, if its source is Ordered.
	Order   Ordinals
	Ordered bool

	records partRecords
	written Written
}

// partRecords are some records in a part of a batch. The part is nil if they could not be made.
type partRecords struct {
	part     *commit.Batch
	from, to commit.Mark
}

func (r *partRecords) addTo(b *commit.Batch) { b.Take(r.part, r.from, r.to) }

// fits reports whether the records are those that the change would get now. The draft may be nil.
func (d *Draft) fits(order *Ordinals, movedKey bool) bool {
	if d == nil || d.records.part == nil {
		return false
	}
	return d.written.MovedKey == movedKey && (order == nil || *order == d.Order)
}

// DraftChanges makes the records of the first drafts, until those have about the given bytes,
// and returns how many drafts that covers. They are for this batch alone, and last until the
// writer's next drafts or rows.
func (w *Writer) DraftChanges(b *commit.Batch, drafts []Draft, bytes int) int {
	return w.shareOut(b, len(drafts), bytes, func(worker *Writer, part *commit.Batch, from, to int) {
		for i := from; i < to; i++ {
			worker.draftChange(part, &drafts[i])
		}
	})
}

func (w *Writer) draftChange(part *commit.Batch, d *Draft) {
	d.records = partRecords{}
	if d.Change.Op == source.Unmatched || !mayDraft(d.Table.Feed()) {
		return
	}
	var order *Ordinals
	if d.Ordered {
		order = &d.Order
	}
	from := part.End()
	written, err := w.encodeChange(part, d.Table, d.Change, order, w.followsItsDelete(d.Table, d.Change))
	if err == nil {
		d.records, d.written = partRecords{part: part, from: from, to: part.End()}, written
	}
}

// mayDraft is false for a feed with state that only the planner may use.
func mayDraft(f *feed.Feed) bool { return f.Outbox == nil && f.MaskAfter == nil }

// draftRows adds the first rows, as many as the workers can encode, and returns their number.
func (w *Writer) draftRows(b *commit.Batch, t *tables.Table, op source.Op, rows []source.Row) (added int) {
	if !mayDraft(t.Feed()) {
		return 0
	}
	tasks := make([]partRecords, tasksFor(len(rows)))
	w.shareOut(b, len(rows), math.MaxInt, func(worker *Writer, part *commit.Batch, from, to int) {
		first := part.End()
		if worker.encodeRows(part, t, op, rows[from:to]) == nil {
			tasks[from/taskEvents] = partRecords{part: part, from: first, to: part.End()}
		}
	})
	for i := 0; i < len(tasks) && tasks[i].part != nil; i++ {
		tasks[i].addTo(b)
		added = min(added+taskEvents, len(rows))
	}
	return added
}

// WouldDraft reports whether some events are enough to share out.
func (w *Writer) WouldDraft(events int) bool { return w.workersFor(events) > 1 }

func (w *Writer) workersFor(events int) int {
	return min(w.opts.Workers, tasksFor(events)/tasksPerWorker)
}

func tasksFor(events int) int { return (events + taskEvents - 1) / taskEvents }

// shareOut has workers do the tasks of some events, in their order, until the records have
// the given bytes. It returns the number of events that were done.
func (w *Writer) shareOut(b *commit.Batch, events, bytes int, task func(worker *Writer, part *commit.Batch, from, to int)) int {
	if !w.WouldDraft(events) {
		return 0
	}
	workers := w.workersFor(events)
	for len(w.workers) < workers {
		// Only the planner omits values, as it has to count them.
		w.workers = append(w.workers, NewWriter(Options{Format: w.opts.Format}, w.lsns, source.Database{RowBytes: w.rowBytes}))
	}
	var taken, made atomic.Int64
	var group sync.WaitGroup
	for i, part := range b.Parts(workers) {
		group.Go(func() {
			for made.Load() < int64(bytes) {
				from := int(taken.Add(taskEvents)) - taskEvents
				if from >= events {
					return
				}
				before := part.Bytes()
				task(w.workers[i], part, from, min(from+taskEvents, events))
				made.Add(int64(part.Bytes() - before))
			}
		})
	}
	group.Wait()
	return min(int(taken.Load()), events)
}
