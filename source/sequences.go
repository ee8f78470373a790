package source

import "context"

// Sequences is a source in which each table numbers its own changes. The numbers
// order the changes of any one row, but may become visible out of order.
//
// The commit of a Position is such a number. Its row, if Database.RowBytes is
// not zero, orders changes that share one. Cursors, bounds and pages end after a
// whole number, so their positions have no row.
//
// A table has one Capture. Its Start is a position before any that it will ever
// hold, such as all zero bytes, and stands for "the oldest change that is left".
// A new Capture.ID is a gap. Marks are not used.
//
// A table starts at its Head or its Start. From then on Bounds is asked about it
// at every poll, and ReadChanges is called until it has reached the bound. The
// two are never under way for one table at once, but for reads that were cancelled.
type Sequences interface {
	// Heads returns, for each capture and without waiting, its newest committed
	// change, or its Start if it has none. Earlier ones may still be to come. A
	// head serves as "now", and as the fence that a table must reach to have
	// published all that was committed before the call.
	Heads(ctx context.Context, captures []*Capture) ([]Bound, error)

	// Bounds returns, for each cursor and without waiting, how far it is safe to
	// read: no change at or before End can still appear. End is the cursor's own
	// position if there is nothing to read yet, and zero if even that is not known
	// to be safe, which keeps the table's load from beginning. Once nothing is left
	// to wait for, End must reach every head. Idle tables should cost little.
	Bounds(ctx context.Context, cursors []Cursor) ([]Bound, error)

	// ReadChanges reads after from.After and up to from.Until, which is a
	// Bound.End. Page.Through is from.Until after the last page. A page may end
	// early, even where it began, and is published whole together with its Memo.
	ChangeReader
}

// Bound is a place in one table's sequence.
type Bound struct {
	End Position
	// Memo from Heads is stored if the table starts at End. From Bounds it replaces
	// the cursor's at once, so it describes the cursor's position. A Memo that
	// differs costs a Kafka commit, so that of an idle table must come to rest.
	Memo Memo
	// Doubt from Bounds, unless empty, says why the topic may differ from the table.
	// The two are then compared, and the rows published again only if they differ.
	// It is stored together with Memo, which should keep it from being raised twice.
	Doubt string
	// Fault concerns this table alone, and leaves the other fields unused. It
	// matches ErrBusy, ErrUnreadable or ErrGap.
	Fault error
}

// Memo is what a source keeps with one table's position, such as a row that must
// still be there. Only the source that made it can read it. It should be short,
// and must hold no row's values.
//
// It is empty if the position was chosen rather than reached: by --from earliest,
// `offsets set` or a new load. Nothing before that position is then missed, and no
// row need be at it. If a change cannot be published, the table stops at the number
// before it with the memo of the page before, so a memo may be older than its position.
type Memo string
