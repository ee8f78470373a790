package stream

import (
	"container/heap"
	"context"
	"encoding/binary"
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
	// commitStart has the first bytes of the first change's commit, which settle most comparisons.
	commitStart [2]uint64
	// reads cover what follows, in order and without a gap.
	reads []*pageRead
	// activity weighs the bytes of the table's recent changes.
	activity int
}

func (c *cursor) setChanges(changes []source.Change) {
	var start [16]byte
	copy(start[:], changes[0].Position.Commit())
	c.changes, c.commitStart = changes, [2]uint64{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint64(start[8:])}
}

func newMerge(ctx context.Context, jobs *job.Group, src source.Source, window source.Window, cursors []*cursor, ahead readAhead) *merge {
	ctx, stop := context.WithCancel(ctx)
	return &merge{window: window, pages: newPager(ctx, jobs, src, window, cursors, ahead), stop: stop, waiting: cursors}
}

// awaitPages gives each table that is waiting its next page. A table that cannot be
// read drops out, and is reported to failed.
func (m *merge) awaitPages(failed func(*tables.Table, source.Position, error)) error {
	for len(m.waiting) > 0 {
		c, err := m.turnPage()
		if fault.ScopeOf(err) == fault.Table {
			failed(c.table, c.After, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// hasNext reports whether there is a change that pop can take without a wait or a failure.
func (m *merge) hasNext() bool {
	for len(m.waiting) > 0 && m.pages.hasArrived(m.waiting[len(m.waiting)-1]) {
		_, _ = m.turnPage() // its only error is that of the read
	}
	return len(m.waiting) == 0 && len(m.ready) > 0
}

// turnPage waits for the next page of the last table that is waiting.
func (m *merge) turnPage() (*cursor, error) {
	c := m.waiting[len(m.waiting)-1]
	m.waiting = m.waiting[:len(m.waiting)-1]
	r, err := m.pages.take(c)
	if err != nil {
		return c, err
	}
	c.inHand = r
	if len(r.Page.Changes) > 0 {
		c.setChanges(r.Page.Changes)
		heap.Push(&m.ready, c)
	} else {
		m.pages.release(r)
		m.endPage(c)
	}
	return c, nil
}

func (m *merge) endPage(c *cursor) {
	c.inHand, c.changes = nil, nil
	if len(c.reads) > 0 {
		m.waiting = append(m.waiting, c)
	}
}

// merged is a change that has left the merge. After the last of a page, that is to be released.
type merged struct {
	cursor   *cursor
	page     *pageRead
	change   *source.Change
	endsPage bool
}

// pop takes the earliest change.
func (m *merge) pop() merged {
	c := m.ready[0]
	next := merged{cursor: c, page: c.inHand, change: &c.changes[0], endsPage: len(c.changes) == 1}
	m.pages.noteChange(c)
	if next.endsPage {
		heap.Pop(&m.ready)
		m.endPage(c)
	} else {
		c.setChanges(c.changes[1:])
		heap.Fix(&m.ready, 0)
	}
	return next
}

// drop gives up a table.
func (m *merge) drop(c *cursor) {
	if i := slices.Index(m.ready, c); i >= 0 {
		heap.Remove(&m.ready, i)
	}
	m.waiting = slices.DeleteFunc(m.waiting, func(other *cursor) bool { return other == c })
}

type cursorHeap []*cursor

func (h cursorHeap) Len() int      { return len(h) }
func (h cursorHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(c any)   { *h = append(*h, c.(*cursor)) }

// Less breaks ties by topic, so that the order is the same after a restart.
func (h cursorHeap) Less(i, j int) bool {
	if a, b := &h[i].commitStart, &h[j].commitStart; *a != *b {
		return a[0] < b[0] || a[0] == b[0] && a[1] < b[1]
	}
	order := h[i].changes[0].Position.Compare(h[j].changes[0].Position)
	return order < 0 || order == 0 && h[i].table.ID() < h[j].table.ID()
}

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}
