package stream

import (
	"container/heap"
	"context"
	"slices"
	"time"

	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// readAhead is how many reads a merge keeps on their way, and the memory that
// they share. If fewer tables have changed, ranges of them are read at once.
type readAhead struct {
	reads int
	source.Limit
}

// readAheadFor spends more on a distant source, as each page costs round trips.
func readAheadFor(batch source.Limit, roundTrip time.Duration) readAhead {
	const distant = 5 * time.Millisecond
	if roundTrip > distant {
		return readAhead{reads: 8, Limit: source.Limit{Rows: batch.Rows, Bytes: 3 * batch.Bytes}}
	}
	return readAhead{reads: 4, Limit: batch}
}

// merge reads several tables' changes in one window, and yields them in log
// order. Each table has one page in hand and the next ones on their way.
type merge struct {
	window source.Window
	// read starts one in the background, and depth is how many a table may have.
	read  func(*tables.Table, source.Cursor) *pageRead
	depth int
	stop  context.CancelFunc
	// ready have a change in hand. Those that are waiting must get their next page
	// before any further change can be known to be the first.
	ready   cursorHeap
	waiting []*cursor
}

type cursor struct {
	table *tables.Table
	// Cursor is after the page in hand.
	source.Cursor
	changes []source.Change
	// survivors, altered and release are those of the page in hand.
	survivors survivors
	altered   bool
	release   func()
	// reads cover what follows, in order and without a gap.
	reads []*pageRead
}

type pageRead struct {
	// until is zero for a read that may go on to the window's end.
	until     source.Position
	done      chan struct{}
	page      source.Page
	survivors survivors
	err       error
}

func newMerge(ctx context.Context, jobs *job.Group, src source.Source, window source.Window, cursors []*cursor, ahead readAhead) *merge {
	const smallestPage = 16 << 10
	ctx, stop := context.WithCancel(ctx)
	changed := max(1, len(cursors))
	m := &merge{window: window, stop: stop, waiting: cursors, depth: max(1, (ahead.reads+changed/2)/changed)}
	limit := source.Limit{Rows: ahead.Rows, Bytes: min(ahead.Bytes, max(smallestPage, ahead.Bytes/(changed*m.depth)))}
	m.read = func(t *tables.Table, from source.Cursor) *pageRead {
		f := t.Feed()
		limit := f.Limit(limit)
		r := &pageRead{until: from.Until, done: make(chan struct{})}
		jobs.Go(func() {
			defer close(r.done)
			r.page, r.err = window.Reader.ReadChanges(ctx, from, limit)
			if r.err == nil && f.Capture.Vouched {
				r.survivors, r.err = findSurvivors(ctx, src, f, window.Mark, r.page.Changes)
			}
		})
		return r
	}
	for _, c := range cursors {
		c.reads = []*pageRead{m.read(c.table, c.Cursor)}
	}
	return m
}

// first returns the cursor with the earliest change, or nil at the window's
// end. A table that cannot be read drops out, and is reported to failed.
func (m *merge) first(failed func(*tables.Table, source.Position, error)) (*cursor, error) {
	for len(m.waiting) > 0 {
		c := m.waiting[len(m.waiting)-1]
		m.waiting = m.waiting[:len(m.waiting)-1]
		r := c.reads[0]
		<-r.done
		if fault.ScopeOf(r.err) == fault.Table {
			failed(c.table, c.After, r.err)
			continue
		}
		if r.err != nil {
			return nil, r.err
		}
		c.reads = slices.Delete(c.reads, 0, 1)
		c.changes, c.altered, c.release = r.page.Changes, r.page.Altered, r.page.Release
		c.After, c.survivors = r.page.Through, r.survivors
		m.refill(c, r)
		if len(c.changes) > 0 {
			heap.Push(&m.ready, c)
		} else if len(c.reads) > 0 {
			m.waiting = append(m.waiting, c)
		}
	}
	if len(m.ready) == 0 {
		return nil, nil
	}
	return m.ready[0], nil
}

// refill starts the reads that follow one which has just been taken.
func (m *merge) refill(c *cursor, taken *pageRead) {
	from := source.Cursor{Capture: c.Capture, After: c.After, Until: taken.until}
	if c.After.Before(taken.until) {
		c.reads = slices.Insert(c.reads, 0, m.read(c.table, from)) // the page ended short of its stride
	}
	for len(c.reads) < m.depth {
		if len(c.reads) > 0 {
			from.After = c.reads[len(c.reads)-1].until
		}
		if from.After.IsZero() || !from.After.Before(m.window.End) {
			return
		}
		from.Until = source.Position{}
		if m.depth > 1 && taken.page.Stride != nil {
			from.Until = taken.page.Stride(from.After)
		}
		c.reads = append(c.reads, m.read(c.table, from))
	}
}

// advance consumes the first change, which must not be used again.
func (m *merge) advance() {
	c := m.ready[0]
	c.changes = c.changes[1:]
	if len(c.changes) > 0 {
		heap.Fix(&m.ready, 0)
		return
	}
	c.changes = nil
	if c.release != nil {
		c.release()
	}
	m.drop()
	if len(c.reads) > 0 {
		m.waiting = append(m.waiting, c)
	}
}

// drop gives up the table with the first change.
func (m *merge) drop() { heap.Pop(&m.ready) }

type cursorHeap []*cursor

func (h cursorHeap) Len() int      { return len(h) }
func (h cursorHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(c any)   { *h = append(*h, c.(*cursor)) }

// Less breaks ties by topic, so that the order is the same after a restart.
func (h cursorHeap) Less(i, j int) bool {
	order := h[i].changes[0].Position.Compare(h[j].changes[0].Position)
	return order < 0 || order == 0 && h[i].table.ID() < h[j].table.ID()
}

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}
