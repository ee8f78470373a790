package tables

import (
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// Lane is a set of tables that are read together. The main lane has the Streaming
// tables, and in a log it moves the watermark. The other brings the CatchingUp tables up
// to the watermark, so that the rest need not wait for them.
//
// A lane is valid until a table joins or leaves one. What was read ahead for it must
// then be dropped.
type Lane struct {
	plan     *Plan
	main     bool
	grouping int
	members  []*Table
	// withPosition are the members that have a position of their own.
	withPosition []*Table
}

// MainLane returns the lane of the Streaming tables.
func (p *Plan) MainLane() *Lane {
	for _, t := range p.tables {
		t.require(t.stream.feed != nil || t.record.Position != nil, "the watermark would pass its changes unread")
	}
	return p.lane(Streaming)
}

// CatchUpLane returns the lane of the CatchingUp tables.
func (p *Plan) CatchUpLane() *Lane { return p.lane(CatchingUp) }

func (p *Plan) lane(state StreamState) *Lane {
	l := &Lane{plan: p, main: state == Streaming, grouping: p.grouping}
	for _, t := range p.tables {
		if t.Stream().State() != state {
			continue
		}
		l.members = append(l.members, t)
		if t.record.Position != nil {
			l.withPosition = append(l.withPosition, t)
		}
	}
	return l
}

// Valid reports whether the lane still has the right members. A nil lane has not.
func (l *Lane) Valid() bool { return l != nil && l.grouping == l.plan.grouping }

// Members returns the lane's tables. The slice must not be changed.
func (l *Lane) Members() []*Table { return l.members }

// NextPoll returns the request for the lane's next window, with a cursor for each member.
func (l *Lane) NextPoll() source.Poll {
	pipeline := &l.plan.pipeline
	poll := source.Poll{After: pipeline.Watermark, Mark: pipeline.Mark, Cursors: make([]source.Cursor, len(l.members))}
	for i, t := range l.members {
		poll.Cursors[i] = t.Cursor()
		if poll.Cursors[i].After.Before(poll.After) {
			poll.After = poll.Cursors[i].After
		}
	}
	if !l.main {
		// Windows end with a commit. If the watermark is inside one, these tables get
		// ahead of it, and it picks them up as it passes.
		poll.Until = pipeline.Watermark.EndOfCommit()
	}
	for _, t := range l.plan.nearHandover {
		handover := t.stream.handover
		comesFirst := poll.After.Before(handover) && (poll.Until.IsZero() || handover.Before(poll.Until))
		if comesFirst && l.stopsFor(t) {
			poll.Until = handover
		}
	}
	return poll
}

// stopsFor reports whether the lane must stop at a table's handover, for a refresh.
func (l *Lane) stopsFor(t *Table) bool {
	if t.record.Unstarted {
		return l.main
	}
	return t.stream.feed != nil && t.Stream().isBehind() != l.main
}

// Cut is a place inside a source transaction at which a batch ended, and the
// number of that transaction's events before it.
type Cut struct {
	At     source.Position
	Counts *offsets.Counts
}

// Cuts returns those of the lane's positions that are inside a transaction. The
// watermark's comes first, so that a table's own counts can override it.
func (l *Lane) Cuts() []Cut {
	var cuts []Cut
	if pipeline := &l.plan.pipeline; l.main && pipeline.Counts != nil {
		cuts = append(cuts, Cut{pipeline.Watermark, pipeline.Counts})
	}
	for _, t := range l.withPosition {
		if t.record.Counts != nil {
			cuts = append(cuts, Cut{t.Position(), t.record.Counts})
		}
	}
	return cuts
}

// CountsOf narrows counts to what one table needs.
func CountsOf(counts *offsets.Counts, id string) *offsets.Counts {
	if counts == nil {
		return nil
	}
	return &offsets.Counts{Total: counts.Total, ByTopic: map[string]int64{id: counts.ByTopic[id]}}
}

// Failure is a table that cannot be published beyond a position.
type Failure struct {
	Table  *Table
	At     source.Position
	Counts *offsets.Counts
	Cause  error
}

// Advance moves the lane's tables to the end of a batch, but holds each one that
// failed where it did. A CatchingUp table that reaches the watermark becomes Streaming.
func (l *Lane) Advance(end source.Position, counts *offsets.Counts, failures []Failure) {
	if !l.Valid() {
		l.plan.violate("a lane advanced after its tables had changed")
	}
	for _, f := range failures {
		if f.At != f.Table.Position() {
			f.Table.moveTo(f.At, f.Counts)
		}
		f.Table.Stream().Hold(f.Cause)
	}
	if l.main {
		pipeline := l.plan.edit()
		pipeline.Watermark, pipeline.Counts = end, counts
	}
	for _, t := range l.withPosition {
		if t.stream.feed == nil || end.Before(t.Position()) {
			continue
		}
		t.moveTo(end, CountsOf(counts, t.ID()))
		t.Stream().release()
		t.Stream().joinMainLane()
	}
	for _, t := range l.plan.nearHandover {
		canSwitch := t.stream.feed != nil && !t.Position().Before(t.stream.handover)
		canStart := t.record.Unstarted && !end.Before(t.stream.handover)
		if (canSwitch || canStart) && !t.Position().InsideCommit() {
			l.plan.RefreshSoon()
		}
	}
}
