package tables

import (
	"log/slog"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// Doubt is a reason to think that a table's topic differs from the table, although
// every change is published.
//
// A doubt is resolved only once the table's stream has passed a fence that was set
// after its cause. Until then an earlier change may still come, and bring back a row
// or a value that the cause has removed.
type Doubt struct{ t *Table }

// Doubt returns that part of the table's life.
func (t *Table) Doubt() Doubt { return Doubt{t} }

type doubtFacts struct {
	ticket int
	// fence is zero until it is known. refreshes is the plan's count at that moment.
	fence     source.Position
	refreshes int
}

// Kind returns "" if there is no doubt.
func (d Doubt) Kind() offsets.Doubt { return d.t.record.Doubt }

// Ticket changes whenever a fence or a comparison that has begun can no longer resolve the doubt.
func (d Doubt) Ticket() int { return d.t.doubt.ticket }

func (d Doubt) restart() { d.t.doubt = doubtFacts{ticket: d.t.doubt.ticket + 1} }

func (d Doubt) set(kind offsets.Doubt) {
	if d.Kind() == "" {
		d.restart()
	}
	d.t.edit().Doubt = kind
}

// RaiseKey records that the key may not have been unique, unless there is a graver doubt.
func (d Doubt) RaiseKey() {
	if d.Kind() == "" && !d.t.IsOutbox() {
		d.set(offsets.DoubtKey)
	}
}

// Raise records offsets.DoubtRows or offsets.DoubtStale, unless there is a doubt that is as grave.
func (d Doubt) Raise(kind offsets.Doubt, cause string) {
	// An outbox's messages say what was inserted, whatever has become of its rows.
	if d.Kind() == kind || d.Kind() == offsets.DoubtStale || d.t.IsOutbox() {
		return
	}
	d.set(kind)
	if kind == offsets.DoubtRows {
		d.t.Announce(slog.LevelInfo, "the table will be compared with its topic, as "+cause)
		return
	}
	d.t.Settling().restart()
	d.t.Announce(slog.LevelWarn, "every row will be published again, as "+cause)
}

// RaiseAnew records offsets.DoubtRows for a cause that no fence or comparison so far can have covered.
func (d Doubt) RaiseAnew(cause string) {
	d.Raise(offsets.DoubtRows, cause)
	d.restart()
}

// AwaitsFence reports whether the doubt needs a fence next.
func (d Doubt) AwaitsFence() bool {
	return d.Kind() != "" && d.t.stream.feed != nil && d.t.doubt.fence.IsZero()
}

// TakeFence takes the position of a fence that was set under the present Ticket. It asks
// for a refresh, whose listing will show all that capture has made of the cause.
func (d Doubt) TakeFence(at source.Position, _ time.Time) {
	d.t.doubt.fence, d.t.doubt.refreshes = at, d.t.plan.refreshes
	d.t.plan.RefreshSoon()
}

// Resolve acts on a doubt whose fence the table has passed. It dismisses one about the
// key, and has stale rows published again. It reports whether the table must now be
// compared with its topic, which ends in Dismiss or Raise.
func (d Doubt) Resolve() (compare bool) {
	t, facts := d.t, &d.t.doubt
	if d.Kind() == "" || t.stream.feed == nil {
		return false
	}
	// Where rows lag, a load is followed by every change, and the stream waits for it.
	needsNoFence := t.plan.db.RowsLag && d.Kind() == offsets.DoubtStale
	passedFence := !facts.fence.IsZero() && !t.Position().Before(facts.fence) && t.plan.refreshes > facts.refreshes
	switch {
	case !needsNoFence && !passedFence:
	case d.Kind() == offsets.DoubtKey:
		t.edit().Doubt = ""
	case d.Kind() == offsets.DoubtRows:
		return t.record.Load == nil
	default:
		d.republish()
	}
	return false
}

// Dismiss ends a doubt after a comparison has found the table equal to its topic.
func (d Doubt) Dismiss() {
	d.t.require(d.Kind() == offsets.DoubtRows, "a comparison dismissed a doubt that it cannot resolve")
	d.t.edit().Doubt = ""
	d.t.Announce(slog.LevelInfo, "the table equals its topic")
}

// republish has the table loaded and swept while its changes go on.
func (d Doubt) republish() {
	t := d.t
	t.edit().Doubt = ""
	if t.plan.db.RowsLag {
		t.Stream().waitForReload()
		t.plan.RefreshSoon()
		return
	}
	t.Load().beginAnew(wholeTable(true))
}
