package stream

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// sequenceReader reads a source whose tables each have a sequence of their own.
// There is no watermark: a table's record is rewritten when that table moves.
type sequenceReader struct {
	sequences source.Sequences
	publisher *Publisher
	lane      *tables.Lane
	// queue has the tables that are short of their bound. The first few have a page on its way.
	queue []*sequenceRead
	// drafts is reused for each page.
	drafts []event.Draft
}

type sequenceRead struct {
	table  *tables.Table
	cursor source.Cursor
	// page is nil until the read has begun.
	page *job.Call[source.Page]
}

// keepValid drops the queue once the tables that may be read have changed.
func (r *sequenceReader) keepValid() {
	if !r.lane.Valid() {
		r.dropQueue()
		r.lane = r.publisher.opts.Plan.MainLane()
	}
}

func (r *sequenceReader) dropQueue() {
	for _, read := range r.queue {
		read.page.Stop()
	}
	r.queue = nil
}

// read plans one batch of whole pages.
func (r *sequenceReader) read(ctx context.Context, b *commit.Batch) (busy bool, _ error) {
	r.keepValid()
	if r.publisher.pollIsDue() {
		if err := r.pollBounds(ctx); err != nil {
			r.dropQueue()
			return false, err
		}
	}
	pace := r.publisher.opts.Pace
	for rows := 0; len(r.queue) > 0 && rows < pace.Rows() && b.Bytes() < pace.Bytes(); {
		taken, err := r.takePage(ctx, b)
		if err != nil {
			r.dropQueue()
			return b.Len() > 0, err
		}
		rows += taken
		r.keepValid()
	}
	if len(r.queue) > 0 {
		b.ExpectMore()
	}
	return b.Len() > 0 || len(r.queue) > 0, nil
}

// pollBounds asks about the tables that are not being read, and queues those with changes.
func (r *sequenceReader) pollBounds(ctx context.Context) error {
	began := time.Now()
	queued := make(map[*tables.Table]bool, len(r.queue))
	for _, read := range r.queue {
		queued[read.table] = true
	}
	idle := slices.DeleteFunc(slices.Clone(r.lane.Members()), func(t *tables.Table) bool { return queued[t] })
	cursors := make([]source.Cursor, len(idle))
	for i, t := range idle {
		cursors[i] = t.Cursor()
	}
	bounds, err := r.sequences.Bounds(ctx, cursors)
	if err != nil {
		return err
	}
	var changed []*sequenceRead
	for i, t := range idle {
		if t.Sequence().TakeBound(bounds[i], began) {
			read := &sequenceRead{table: t, cursor: t.Cursor()}
			read.cursor.Until = bounds[i].End
			changed = append(changed, read)
		}
	}
	r.keepValid()
	r.queue = append(r.queue, changed...)
	r.publisher.schedulePoll(began, len(changed) > 0, busyShare)
	return nil
}

// takePage adds the first table's next page to a batch, and sends that table to
// the end of the queue. It returns the number of changes.
func (r *sequenceReader) takePage(ctx context.Context, b *commit.Batch) (int, error) {
	r.startPages(ctx)
	read := r.queue[0]
	page, err := read.page.Result()
	r.queue = slices.Delete(r.queue, 0, 1)
	switch {
	case fault.ScopeOf(err) == fault.Table:
		read.table.Stream().Hold(err)
		return 0, nil
	case errors.Is(err, source.ErrBusy):
		return 0, nil
	case err != nil:
		return 0, err
	}
	if page.Release != nil {
		defer page.Release()
	}
	// A page that gets nowhere waits for the next poll.
	if read.cursor.After.Before(page.Through) && page.Through.Before(read.cursor.Until) {
		read.cursor.After, read.cursor.Memo = page.Through, page.Memo
		read.page = nil
		r.queue = append(r.queue, read)
		r.startPages(ctx)
	}
	r.publishPage(b, read.table, &page)
	return len(page.Changes), nil
}

func (r *sequenceReader) startPages(ctx context.Context) {
	const atOnce = 4
	opts, first := &r.publisher.opts, r.queue[:min(atOnce, len(r.queue))]
	limit := source.Limit{Rows: opts.Pace.Rows(), Bytes: max(1, opts.Pace.Bytes()/len(first))}
	for _, read := range first {
		if read.page != nil {
			continue
		}
		from := read.cursor
		read.page = job.StartCall(ctx, opts.Jobs, func(ctx context.Context) (source.Page, error) {
			return r.sequences.ReadChanges(ctx, from, limit)
		})
	}
}

// publishPage holds the table before the first number whose changes cannot all be published.
func (r *sequenceReader) publishPage(b *commit.Batch, t *tables.Table, page *source.Page) {
	// passed is the last number whose changes are all among the batch's first kept records.
	last, passed := t.Position(), t.Position()
	kept := b.Len()
	drafts := r.draftPage(b, t, page)
	for i := range page.Changes {
		change := &page.Changes[i]
		if !change.Position.SameCommit(last) {
			passed, kept = last.EndOfCommit(), b.Len()
			last = change.Position
		}
		if _, err := r.publisher.publish(b, t, change, nil, &drafts[i]); err != nil {
			b.Truncate(kept)
			t.Sequence().HoldAt(passed, err)
			return
		}
	}
	t.Sequence().Advance(page.Through, page.Memo)
}

func (r *sequenceReader) draftPage(b *commit.Batch, t *tables.Table, page *source.Page) []event.Draft {
	r.drafts = r.drafts[:0]
	for i := range page.Changes {
		r.drafts = append(r.drafts, event.Draft{Table: t, Change: &page.Changes[i]})
	}
	r.publisher.opts.Writer.DraftChanges(b, r.drafts, math.MaxInt)
	return r.drafts
}
