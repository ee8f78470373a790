package tables

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/source"
)

// mostRetries bounds the passes that follow an inexact one, as each leaves all of
// the table's rows in its topic for good.
const mostRetries = 2

// Pass is the newest load of a table without a key. No key ties its rows to the
// table's changes, so it is exact only if no change overlapped it.
type Pass struct{ t *Table }

// Pass returns that part of the table's life.
func (t *Table) Pass() Pass { return Pass{t} }

// begin is told of each chunk, and records a pass with the first.
func (p Pass) begin() {
	t := p.t
	switch {
	case t.stream.feed.IdentifiesRows(), t.IsOutbox():
		t.edit().Pass = nil
	case t.Load().isWholeAndUnread():
		t.edit().Pass = &offsets.Pass{Generation: t.record.Generation, Position: t.Position(), Retries: t.record.Load.Retries}
		t.load.writtenAt = time.Time{}
	}
}

// UnderWay reports whether the table's load is a pass that is not whole yet.
func (p Pass) UnderWay() bool {
	pass, load := p.t.record.Pass, p.t.record.Load
	return pass != nil && !pass.Whole && load != nil && len(load.Filled) == 0
}

// Unproven reports whether there is a whole pass that is not known to be exact.
func (p Pass) Unproven() bool { return p.t.record.Pass.Unproven() }

// SetEnded records when the pass read its last row, on the clock of the source's commits.
func (p Pass) SetEnded(ended time.Time) { p.t.edit().Pass.Ended = ended }

func (p Pass) finish() {
	if p.UnderWay() {
		p.t.edit().Pass.Whole = true
	}
}

// NoteChange is told of each change that is published.
func (p Pass) NoteChange(change *source.Change, now time.Time) {
	pass, settled := p.t.record.Pass, p.t.record.Settled
	if pass == nil || pass.Exact {
		return
	}
	afterEnd := !pass.Ended.IsZero() && change.CommitTime.After(pass.Ended)
	afterFence := settled != nil && settled.Position.Before(change.Position)
	if afterEnd || afterFence {
		p.t.load.writtenAt = now
	} else if !pass.Overlapped {
		p.t.edit().Pass.Overlapped = true
	}
}

// Judge decides about a pass once the stream has passed the fence after it, since
// capture lags. An overlapped pass is held, and is made again once the table has
// not been written for a quiet time.
func (p Pass) Judge(now time.Time, quiet time.Duration) {
	t, pass := p.t, p.t.record.Pass
	if pass == nil || pass.Exact || t.record.Load != nil {
		return
	}
	if !pass.Whole {
		t.edit().Pass = nil // its load was called off
		return
	}
	if t.stream.feed == nil || !t.Settling().isReached() {
		return
	}
	// Rows that lag are followed by every change that is retained, and so would overlap again.
	mayRetry := pass.Retries < mostRetries && !t.plan.db.RowsLag
	switch {
	case !pass.Overlapped:
		t.edit().Pass.Exact = true
	case mayRetry && now.Sub(t.load.writtenAt) > quiet:
		t.Announce(slog.LevelWarn, "the table has no key and was written during its load, so it is loaded again")
		t.Doubt().republish()
		t.edit().Load.Retries = pass.Retries + 1
	case t.record.Hold == nil:
		t.setHold(&offsets.Hold{Load: true, Reason: fmt.Sprintf("its load is not exact: the table has no key and was written meanwhile, "+
			"so a row may be in the topic twice or not at all. Run %s while nothing writes to the table; or give it a unique index "+
			"and a new `topic` under table-settings, and run %s", fault.Command("snapshot", t.Name()), fault.Command("offsets reset", t.Name()))})
	}
}
