package producer

import (
	"container/heap"
	"context"
	"slices"
	"sync"

	"github.com/ctcast/ctcast/source"
)

// merge reads several tables' changes in one window, and yields them in log
// order. Each table has one page in hand and the next on its way.
type merge struct {
	window source.Window
	limit  source.Limit
	// fetch starts a read in the background.
	fetch func(*cursor)
	stop  context.CancelFunc
	// ready have a change in hand; waiting must get their next page before any
	// further change can be known to be the first.
	ready   cursorHeap
	waiting []*cursor
}

type cursor struct {
	table *table
	source.Cursor
	changes []source.Change
	// next is nil once the window's last page has been taken.
	next chan pageResult
}

type pageResult struct {
	page source.Page
	err  error
}

// newMerge shares a budget of bytes among the cursors' pages.
func newMerge(ctx context.Context, readers *sync.WaitGroup, window source.Window, cursors []*cursor, rows, bytes int) *merge {
	const pagesInBudget, smallestPage = 2, 16 << 10
	ctx, stop := context.WithCancel(ctx)
	m := &merge{window: window, stop: stop, waiting: cursors}
	m.limit = source.Limit{Rows: rows, Bytes: min(bytes, max(smallestPage, pagesInBudget*bytes/max(1, len(cursors))))}
	m.fetch = func(c *cursor) {
		next, from := make(chan pageResult, 1), c.Cursor
		c.next = next
		readers.Go(func() {
			page, err := window.Reader.ReadChanges(ctx, from, m.limit)
			next <- pageResult{page, err}
		})
	}
	for _, c := range cursors {
		m.fetch(c)
	}
	return m
}

// first returns the cursor with the earliest change, or nil at the window's
// end. A table that cannot be read drops out, and is reported to failed.
func (m *merge) first(failed func(*table, source.Position, error)) (*cursor, error) {
	for len(m.waiting) > 0 {
		c := m.waiting[len(m.waiting)-1]
		m.waiting = m.waiting[:len(m.waiting)-1]
		result := <-c.next
		if holdsTable(result.err) {
			failed(c.table, c.After, result.err)
			continue
		}
		if result.err != nil {
			return nil, result.err
		}
		c.changes, c.After, c.next = result.page.Changes, result.page.Through, nil
		if c.After.Before(m.window.End) {
			m.fetch(c)
		}
		if len(c.changes) > 0 {
			heap.Push(&m.ready, c)
		} else if c.next != nil {
			m.waiting = append(m.waiting, c)
		}
	}
	if len(m.ready) == 0 {
		return nil, nil
	}
	return m.ready[0], nil
}

// advance consumes the first change.
func (m *merge) advance() {
	c := m.ready[0]
	if c.changes = c.changes[1:]; len(c.changes) > 0 {
		heap.Fix(&m.ready, 0)
		return
	}
	c.changes = nil
	m.drop()
	if c.next != nil {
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
	return order < 0 || order == 0 && h[i].table.Topic < h[j].table.Topic
}

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}
