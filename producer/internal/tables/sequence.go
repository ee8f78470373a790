package tables

import (
	"time"

	"github.com/ctcast/ctcast/source"
)

// Sequence moves a Streaming table along a sequence of its own, as a Lane moves
// tables along a log.
type Sequence struct{ t *Table }

// Sequence returns that part of the table's life.
func (t *Table) Sequence() Sequence { return Sequence{t} }

// TakeBound takes the source's answer, asked for at some time, to how far it is safe
// to read. It reports whether the table has changes to read.
func (s Sequence) TakeBound(bound source.Bound, asked time.Time) bool {
	t := s.t
	t.Stream().expect("it got a bound", Streaming)
	if bound.Fault != nil {
		if !source.Retriable(bound.Fault) {
			t.Stream().Hold(bound.Fault)
		}
		return false
	}
	if bound.Memo != t.record.Memo {
		t.edit().Memo = bound.Memo
	}
	if bound.Doubt != "" {
		t.Doubt().RaiseAnew(bound.Doubt)
	}
	if bound.End.IsZero() {
		return false
	}
	t.stream.confirmedAt = asked
	if t.Position().Before(bound.End) && !s.WaitsForLoad() {
		return true
	}
	t.Stream().release()
	return false
}

// WaitsForLoad reports whether the table's changes are left unread until its load is
// done. Rows that may lack changes must all come before those changes.
func (s Sequence) WaitsForLoad() bool { return s.t.plan.db.RowsLag && s.t.record.Load != nil }

// ConfirmedSince reports whether the source has found the table's position safe since a time.
func (s Sequence) ConfirmedSince(since time.Time) bool { return !s.t.stream.confirmedAt.Before(since) }

// Advance moves the table to the end of a page.
func (s Sequence) Advance(through source.Position, memo source.Memo) {
	s.t.Stream().expect("it advanced", Streaming)
	s.t.Stream().jumpTo(source.Bound{End: through, Memo: memo})
	s.t.Stream().release()
}

// HoldAt holds the table inside a page. It keeps the memo of the page before.
func (s Sequence) HoldAt(at source.Position, cause error) {
	s.t.Stream().expect("it advanced", Streaming)
	s.t.moveTo(at, nil)
	s.t.Stream().Hold(cause)
}
