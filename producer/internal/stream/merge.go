package stream

import (
	"container/heap"
	"context"
	"slices"

	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// merge reads several tables' changes in one window, and yields them in log
// order. Each table has one page in hand and the next ones on their way.
type merge struct {
	window source.Window
	pages  *pager
	stop   context.CancelFunc
	// ready have a change in hand. Those that are waiting must get their next page
	// before any further change can be known to be the first.
	ready   cursorHeap
	waiting []*cursor
}

type cursor struct {
	table *tables.Table
	// Cursor is after the page in hand.
	source.Cursor
	inHand *pageRead
	// changes are what is left of the page in hand.
	changes []source.Change
	// reads cover what follows, in order and without a gap.
	reads []*pageRead
	// activity weighs the table's recent pages. It is zero once it needs no more.
	activity int
}

func newMerge(ctx context.Context, jobs *job.Group, src source.Source, window source.Window, cursors []*cursor, ahead readAhead) *merge {
	ctx, stop := context.WithCancel(ctx)
	return &merge{window: window, pages: newPager(ctx, jobs, src, window, cursors, ahead), stop: stop, waiting: cursors}
}

// first returns the cursor with the earliest change, or nil at the window's
// end. A table that cannot be read drops out, and is reported to failed.
func (m *merge) first(failed func(*tables.Table, source.Position, error)) (*cursor, error) {
	for len(m.waiting) > 0 {
		c := m.waiting[len(m.waiting)-1]
		m.waiting = m.waiting[:len(m.waiting)-1]
		r, err := m.pages.take(c)
		if fault.ScopeOf(err) == fault.Table {
			failed(c.table, c.After, err)
			continue
		}
		if err != nil {
			return nil, err
		}
		c.inHand, c.changes = r, r.Page.Changes
		if len(c.changes) > 0 {
			heap.Push(&m.ready, c)
		} else {
			m.turnPage(c)
		}
	}
	if len(m.ready) == 0 {
		return nil, nil
	}
	return m.ready[0], nil
}

// advance consumes the first change, which must not be used again.
func (m *merge) advance() {
	c := m.ready[0]
	c.changes = c.changes[1:]
	if len(c.changes) > 0 {
		heap.Fix(&m.ready, 0)
		return
	}
	m.drop()
	m.turnPage(c)
}

func (m *merge) turnPage(c *cursor) {
	m.pages.release(c.inHand)
	c.inHand, c.changes = nil, nil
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
	return order < 0 || order == 0 && h[i].table.TopicName() < h[j].table.TopicName()
}

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}
