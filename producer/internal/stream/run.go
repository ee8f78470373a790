package stream

import (
	"slices"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// A run ends at longestRun changes, or once the pages that it keeps from
// being released are a keptShare of the read-ahead.
const (
	longestRun = 2048
	keptShare  = 8
)

// run is the next changes in log order, taken from a merge so that workers can encode them at once.
type run struct {
	// Those before next have been used.
	changes []merged
	next    int
	// The changes from draftsFrom to offered have been offered to the workers for the batch
	// that is being filled. The first of them have a draft, unless they were too few.
	draftsFrom, offered int
	drafts              []event.Draft
}

// first returns the earliest change, or nil at the window's end. It waits, and reports tables
// to failed, only once all earlier changes have been used.
func (r *run) first(m *merge, failed func(*tables.Table, source.Position, error)) (*merged, error) {
	if r.next == len(r.changes) {
		if err := m.awaitPages(failed); err != nil || !m.hasNext() {
			return nil, err
		}
		r.take(m)
	}
	return &r.changes[r.next], nil
}

func (r *run) take(m *merge) {
	r.changes, r.next = r.changes[:0], 0
	r.forgetDrafts()
	for kept := 0; len(r.changes) < longestRun && kept <= m.pages.ahead.Bytes/keptShare && m.hasNext(); {
		next := m.pop()
		r.changes = append(r.changes, next)
		if next.endsPage {
			kept += next.page.Page.Bytes
		}
	}
}

// advance consumes the first change, which must not be used again.
func (r *run) advance(m *merge) {
	if first := &r.changes[r.next]; first.endsPage {
		m.pages.release(first.page)
	}
	r.next++
}

// drop gives up the table with the first change.
func (r *run) drop(m *merge) {
	c := r.changes[r.next].cursor
	m.drop(c)
	r.changes = slices.DeleteFunc(r.changes[r.next:], func(other merged) bool { return other.cursor == c })
	r.next = 0
	r.forgetDrafts()
}

func (r *run) forgetDrafts() {
	r.drafts = r.drafts[:0]
	r.draftsFrom, r.offered = 0, 0
}

// needsDrafts reports whether the first change has not been offered to the workers.
func (r *run) needsDrafts() bool { return r.next >= r.offered }

// firstDraft returns nil if the first change has none.
func (r *run) firstDraft() *event.Draft {
	if i := r.next - r.draftsFrom; i < len(r.drafts) {
		return &r.drafts[i]
	}
	return nil
}

// restOfCommit counts the changes from the first to the end of its transaction.
func (r *run) restOfCommit() int {
	rest := r.changes[r.next:]
	at := rest[0].change.Position
	if n := slices.IndexFunc(rest, func(later merged) bool { return !later.change.Position.SameCommit(at) }); n >= 0 {
		return n
	}
	return len(rest)
}

// draft has the first changes encoded, as far as a batch has room for them. It expects each
// to become one event, unless its kind is left out. A wrong guess only costs time.
func (r *run) draft(writer *event.Writer, b *commit.Batch, room source.Limit, counted *counter) {
	offer := r.changes[r.next:min(len(r.changes), r.next+room.Rows)]
	r.drafts = r.drafts[:0]
	r.draftsFrom, r.offered = r.next, r.next+len(offer)
	if !writer.WouldDraft(len(offer)) {
		return
	}
	r.drafts = slices.Grow(r.drafts, len(offer))
	expected := counted.clone()
	for _, next := range offer {
		t, change := next.cursor.table, next.change
		r.drafts = append(r.drafts, event.Draft{Table: t, Change: change, Ordered: true, Order: expected.orderOf(change.Position, t.ID())})
		if change.Op != source.Unmatched && !t.Feed().Skips(change.Op) {
			expected.add(t.ID(), 1)
		}
	}
	r.drafts = r.drafts[:writer.DraftChanges(b, r.drafts, room.Bytes)]
	r.offered = r.next + len(r.drafts)
}
