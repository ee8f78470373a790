package tables

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// LoadState says what a table's load does next. A load can be in any state whatever
// its stream's, but gets on only while the stream is AwaitingLoad, or Streaming and InStep.
type LoadState string

// The states of a load, in their usual order.
const (
	// NoLoad means that only the table's changes are published.
	NoLoad LoadState = "none"
	// Reading publishes every row of the table.
	Reading LoadState = "reading"
	// Checking makes sure that the database hid no row from the login meanwhile.
	Checking LoadState = "checking"
	// Backfilling publishes the rows that have a value in new columns. Checking follows it too.
	Backfilling LoadState = "backfilling"
	// Sweeping deletes the keys that the topic has and the table lacks.
	Sweeping LoadState = "sweeping"
	// Repairing publishes the present rows of some keys. It goes before reading and sweeping,
	// unless the stream awaits those.
	Repairing LoadState = "repairing"
	// BetweenStages is a load that has finished one stage, until MoveOn begins the next or ends it.
	BetweenStages LoadState = "between"
)

// Load is the part of a table's life that concerns its present rows.
type Load struct{ t *Table }

// Load returns that part of the table's life.
func (t *Table) Load() Load { return Load{t} }

type loadFacts struct {
	ticket int
	// cancelReads is nil unless an attempt is under way.
	cancelReads func()
	// failed says that this session has tried the load, and has had to hold it.
	failed bool
	// writtenAt is when a change was last published that came after an inexact pass.
	writtenAt time.Time
}

func wholeTable(sweep bool) *offsets.Load {
	return &offsets.Load{Ranges: []source.Range{{}}, Sweep: sweep}
}

// State returns the load's present state.
func (l Load) State() LoadState {
	load := l.t.record.Load
	keyless := l.t.stream.feed != nil && !l.t.stream.feed.IdentifiesRows()
	switch {
	case load == nil:
		return NoLoad
	case load.Unchecked:
		return Checking
	case len(load.Repair) > 0 && !l.t.stream.awaitsLoad:
		return Repairing
	case len(load.Ranges) > 0 && len(load.Filled) > 0:
		return Backfilling
	case len(load.Ranges) > 0:
		return Reading
	case load.Sweep && len(load.Then) == 0 && !keyless:
		return Sweeping
	}
	return BetweenStages
}

// expect makes the next Flush fail unless the table has a feed, and its load is in one of some states.
func (l Load) expect(transition string, allowed ...LoadState) {
	l.t.Stream().expect(transition, Streaming, AwaitingLoad, CatchingUp)
	if state := l.State(); !slices.Contains(allowed, state) {
		l.t.require(false, fmt.Sprintf("%s while its load is %s", transition, state))
	}
}

// Record returns a copy of the load's record, which is zero in state NoLoad. Its
// slices must not be changed, and are valid until the load next changes.
func (l Load) Record() offsets.Load {
	if l.t.record.Load == nil {
		return offsets.Load{}
	}
	return *l.t.record.Load
}

// Ticket changes when the load ends or is replaced. The failures of an earlier load say nothing of a later one.
func (l Load) Ticket() int { return l.t.load.ticket }

// Failed reports whether the load is held although this session has tried it.
func (l Load) Failed() bool { return l.t.load.failed && l.t.record.Hold != nil }

// IsFirst reports whether the load gives a new topic its first rows.
func (l Load) IsFirst() bool {
	load := l.t.record.Load
	return load != nil && load.Generation == 1 && !load.Sweep && len(load.Filled) == 0
}

// HasRead reports whether a load, and not just a repair, has got anywhere.
func (l Load) HasRead() bool {
	load := l.Record()
	if len(load.Ranges) == 0 {
		return load.Unchecked || load.Sweep
	}
	return load.Rows > 0 || !slices.Equal(load.Ranges, []source.Range{{}})
}

// isWholeAndUnread reports whether the load is yet to read its first row, and will read them all.
func (l Load) isWholeAndUnread() bool {
	load := l.t.record.Load
	return load != nil && len(load.Ranges) > 0 && load.Rows == 0 && !load.Partial()
}

// replace gives the table another load, or with nil none.
func (l Load) replace(load *offsets.Load) {
	l.EndAttempt()
	l.t.edit().Load = load
	l.t.load.ticket++
	l.t.load.failed = false
}

// BeginAttempt takes the function that gives up the reads which are about to begin for
// the load. Whatever makes them useless, such as a hold or a new feed, calls it.
func (l Load) BeginAttempt(cancelReads func()) { l.t.load.cancelReads = cancelReads }

// EndAttempt gives up the reads that are under way for the load, and lets the stream go on if it awaited them.
func (l Load) EndAttempt() {
	if cancel := l.t.load.cancelReads; cancel != nil {
		l.t.load.cancelReads = nil
		cancel()
	}
	l.endStreamWait()
}

// MakeStreamWait makes a Streaming table AwaitingLoad, for a read that outlasts one batch.
func (l Load) MakeStreamWait() {
	l.t.Stream().expect("it began to await its load", Streaming)
	l.expect("it began to await its load", Reading, Backfilling, Sweeping)
	l.t.Stream().leaveWatermark()
	l.t.stream.awaitsLoad = true
}

func (l Load) endStreamWait() {
	if l.t.stream.awaitsLoad {
		l.t.stream.awaitsLoad = false
		l.t.plan.grouping++
		l.t.Stream().joinMainLane()
	}
}

// Restart reads the table again from its first row, in a new generation.
func (l Load) Restart(explanation string) {
	l.t.Announce(slog.LevelWarn, explanation)
	l.readFromStart()
}

func (l Load) readFromStart() {
	l.EndAttempt()
	l.t.newGeneration()
	load := l.t.edit().Load
	load.Ranges, load.Rows = []source.Range{{}}, 0
	load.Filtered, load.Unchecked = false, false
}

// MoveOn takes a load that is BetweenStages to Backfilling or Sweeping, or ends it. In other states it does nothing.
func (l Load) MoveOn() {
	switch {
	case l.State() != BetweenStages:
	case len(l.t.record.Load.Then) > 0:
		l.beginBackfill()
	case l.t.record.Load.SweepNext:
		l.beginSweep()
	default:
		l.LiftHold()
		l.replace(nil)
		if l.t.IsOutbox() {
			l.t.plan.grouping++ // its stream has waited for the whole load
			l.t.Stream().joinMainLane()
		}
	}
}

// FinishPartition records that one more partition is swept. After the last, the load moves on.
func (l Load) FinishPartition() {
	l.expect("a partition was swept", Sweeping)
	l.endStreamWait()
	record := l.t.edit()
	record.Load.Swept++
	if record.Load.Swept >= record.Partitions {
		record.Load.Sweep = false
		l.t.Announce(slog.LevelInfo, "topic is swept, and now has no key that the table lacks")
		l.MoveOn()
	}
}

// Hold says why the load does not get on. The table's changes still flow.
func (l Load) Hold(cause error) {
	l.t.setHold(&offsets.Hold{Load: true, Reason: "its load cannot go on: " + cause.Error()})
	l.t.load.failed = true
}

// LiftHold ends a hold on the load, but not one on the table's changes.
func (l Load) LiftHold() {
	if hold := l.t.record.Hold; hold != nil && hold.Load {
		l.t.setHold(nil)
	}
	l.t.load.failed = false
}

// NeedsBase reports whether a load of all rows is about to begin, and its place in the topic is not recorded.
func (l Load) NeedsBase() bool {
	record := &l.t.record
	if l.t.stream.feed == nil || !l.isWholeAndUnread() || record.Load.Generation == 0 {
		return false
	}
	return record.Base == nil || record.Base.Generation < record.Load.Generation
}

// SetBase records where each partition ends before the load's first row.
func (l Load) SetBase(ends []int64) {
	record := l.t.edit()
	record.Base = &offsets.Base{Generation: record.Load.Generation, Offsets: ends}
}
