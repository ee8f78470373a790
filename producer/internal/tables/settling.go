package tables

import (
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// Settling finds the position from which a topic is its table as of each commit. Rows
// that a load or a repair has read may be ahead of the table's changes. They no longer
// are once the stream has passed a fence that was set after the last of them.
type Settling struct{ t *Table }

// Settling returns that part of the table's life.
func (t *Table) Settling() Settling { return Settling{t} }

type settlingFacts struct{ ticket int }

// restart comes before any event that is out of step with the table's position.
func (s Settling) restart() {
	s.t.edit().Settled = nil
	s.t.settling.ticket++
}

// NoteRowAhead is told of a row that was read from the table and published among its changes.
func (s Settling) NoteRowAhead() { s.restart() }

// Ticket changes whenever a fence that has been set can no longer settle the table.
func (s Settling) Ticket() int { return s.t.settling.ticket }

// AwaitsFence reports whether the table has read all that it is going to, and has no fence yet.
func (s Settling) AwaitsFence() bool {
	record := &s.t.record
	return record.Settled == nil && record.Load == nil && record.Doubt != offsets.DoubtStale && s.t.stream.feed != nil
}

// TakeFence takes the position of a fence that was set at some time, under the present Ticket.
func (s Settling) TakeFence(at source.Position, setAt time.Time) {
	s.t.edit().Settled = &offsets.Settled{Position: at, Time: setAt.UTC()}
}

func (s Settling) isReached() bool {
	settled := s.t.record.Settled
	return settled != nil && !s.t.Position().Before(settled.Position)
}
