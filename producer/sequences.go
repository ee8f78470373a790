package producer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ctcast/ctcast/source"
)

// sequenceLane reads a source whose tables each have a sequence of their own.
// There is no watermark: a table's record is rewritten when that table moves.
type sequenceLane struct {
	// queue has the tables that are short of their bound. The first few have a
	// page on its way.
	queue []*sequenceRead
	pause time.Duration
}

type sequenceRead struct {
	table  *table
	cursor source.Cursor
	// page is nil until the read has begun.
	page *job[source.Page]
}

func (l *sequenceLane) drop() {
	for _, r := range l.queue {
		r.page.stop()
	}
	l.queue = nil
}

// streamSequences plans one batch of whole pages, and reports whether more is waiting.
func (s *session) streamSequences(ctx context.Context) (more bool, err error) {
	l := &s.apart
	if !time.Now().Before(s.main.pollAt) {
		if err := s.pollBounds(ctx); err != nil {
			return false, err
		}
	}
	if len(l.queue) == 0 {
		return false, nil
	}
	b := s.committer.newBatch()
	for rows := 0; err == nil && len(l.queue) > 0 && rows < s.pace.shrink(s.cfg.BatchRows) && b.bytes < s.pace.shrink(s.cfg.BatchBytes); {
		var taken int
		taken, err = s.takePage(ctx, b)
		rows += taken
	}
	if len(b.records) == 0 {
		return len(l.queue) > 0, err
	}
	// Positions have moved, so their events must be submitted whatever failed after them.
	s.progressed, b.backlog = time.Now(), len(l.queue) > 0
	s.countOmitted(b)
	if failed := s.submit(ctx, b); failed != nil {
		return false, failed
	}
	return true, err
}

// pollBounds asks about the tables that are not being read, and queues those with changes.
func (s *session) pollBounds(ctx context.Context) error {
	l, began := &s.apart, time.Now()
	queued := make(map[*table]bool, len(l.queue))
	for _, r := range l.queue {
		queued[r.table] = true
	}
	var tables []*table
	var cursors []source.Cursor
	for _, t := range s.tables {
		if t.feed != nil && !t.standsStill() && !queued[t] {
			tables, cursors = append(tables, t), append(cursors, s.cursorOf(t))
		}
	}
	bounds, err := s.sequences.Bounds(ctx, cursors)
	if err != nil {
		return err
	}
	var found []*sequenceRead
	for i, t := range tables {
		if s.takeBound(t, bounds[i], began) {
			cursors[i].Until, cursors[i].Memo = bounds[i].End, t.Memo
			found = append(found, &sequenceRead{table: t, cursor: cursors[i]})
		}
	}
	if l.queue = append(l.queue, found...); len(found) > 0 {
		l.pause = 0
	}
	l.pause = longerPause(l.pause, s.cfg.PollInterval)
	s.main.pollAt = began.Add(l.pause)
	return nil
}

// takeBound reports whether the table has changes to read.
func (s *session) takeBound(t *table, bound source.Bound, asked time.Time) bool {
	if bound.Fault != nil {
		if !passes(bound.Fault) {
			s.hold(t, bound.Fault)
		}
		return false
	}
	if bound.Memo != t.Memo {
		t.Memo, s.touched[t] = bound.Memo, true
	}
	if bound.Doubt != "" {
		s.doubtAnew(t, bound.Doubt)
	}
	if bound.End.IsZero() {
		return false
	}
	t.boundAt = asked
	// Rows that may lack changes must all come before those changes.
	if t.Position.Before(bound.End) && (!s.db.RowsLag || t.Load == nil) {
		return true
	}
	s.release(t)
	return false
}

// takePage adds the first table's next page to a batch, and sends that table to
// the end of the queue. It returns the number of changes.
func (s *session) takePage(ctx context.Context, b *batch) (int, error) {
	l := &s.apart
	s.startPages(ctx)
	r := l.queue[0]
	page, ok := <-r.page.results
	r.page.stop()
	l.queue = slices.Delete(l.queue, 0, 1)
	if !ok {
		return 0, s.pageFailed(r.table, r.page.err)
	}
	if page.Release != nil {
		defer page.Release()
	}
	// A page that gets nowhere waits for the next poll.
	if r.cursor.After.Before(page.Through) && page.Through.Before(r.cursor.Until) {
		r.cursor.After, r.cursor.Memo, r.page = page.Through, page.Memo, nil
		l.queue = append(l.queue, r)
		s.startPages(ctx)
	}
	s.publishPage(b, r.table, &page)
	return len(page.Changes), nil
}

func (s *session) pageFailed(t *table, err error) error {
	switch {
	case holdsTable(err):
		s.hold(t, err)
	case !errors.Is(err, source.ErrBusy):
		return err
	}
	return nil
}

func (s *session) startPages(ctx context.Context) {
	const atOnce = 4
	first := s.apart.queue[:min(atOnce, len(s.apart.queue))]
	reader, limit := s.sequences, source.Limit{Rows: s.pace.shrink(s.cfg.BatchRows), Bytes: max(1, s.pace.shrink(s.cfg.BatchBytes)/max(1, len(first)))}
	for _, r := range first {
		if from := r.cursor; r.page == nil {
			r.page = startJob(ctx, s, func(ctx context.Context, yield func(source.Page) error) error {
				page, err := reader.ReadChanges(ctx, from, limit)
				if err != nil {
					return err
				}
				return yield(page)
			})
		}
	}
}

// publishPage holds the table before the first number that cannot be published whole.
func (s *session) publishPage(b *batch, t *table, page *source.Page) {
	last, passed, kept := *t.Position, *t.Position, len(b.records)
	for i := range page.Changes {
		change := &page.Changes[i]
		if !change.Position.SameCommit(last) {
			last, passed, kept = change.Position, endOfCommit(last), len(b.records)
		}
		events, err := s.writer.writeChange(b, t, change, 0, 0)
		if err != nil {
			b.truncate(kept)
			t.moveTo(passed, nil)
			s.hold(t, err)
			return
		}
		s.screen(t, change, events)
	}
	t.moveTo(page.Through, nil)
	t.Memo, s.touched[t] = page.Memo, true
	s.release(t)
}
