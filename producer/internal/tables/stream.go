package tables

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/source"
)

// StreamState says what becomes of a table's changes.
type StreamState string

// The states of a stream. Only the last three have a feed.
const (
	// Deselected tables are not among --tables. They keep their position.
	Deselected StreamState = "deselected"
	// Paused tables wait for an operator to resume them. They keep their position.
	Paused StreamState = "paused"
	// Held tables have stopped for a stated reason. Each refresh tries them again.
	Held StreamState = "held"
	// Waiting tables start once capture has reached their starting position.
	Waiting StreamState = "waiting"
	// Preparing tables have started, and get their feed from the refresh under way or the next.
	Preparing StreamState = "preparing"
	// AwaitingLoad tables leave their changes unread while their load makes one long read.
	AwaitingLoad StreamState = "awaiting-load"
	// CatchingUp tables are behind the watermark, and are read in a lane of their own.
	CatchingUp StreamState = "catching-up"
	// Streaming tables are read with the watermark, or along their own sequence.
	Streaming StreamState = "streaming"
)

// Stream is the part of a table's life that concerns its changes.
type Stream struct{ t *Table }

// Stream returns that part of the table's life.
func (t *Table) Stream() Stream { return Stream{t} }

type streamFacts struct {
	feed *feed.Feed
	// feedIsStale asks for a new feed at the next refresh.
	feedIsStale bool
	awaitsLoad  bool
	// handover is the position at which a newer capture takes over, or capture will begin.
	handover source.Position
	// waits counts the refreshes at which capture had not reached the table's start.
	waits int
	// confirmedAt is when Sequences last found the table's position safe. It is zero until they do.
	confirmedAt time.Time
	// routeNeeded is set from a message that cannot be sent yet until the next feed.
	routeNeeded *feed.RouteNeeded
}

// State returns the stream's present state.
func (s Stream) State() StreamState {
	t := s.t
	switch {
	case t.record.Deselected:
		return Deselected
	case t.record.Paused:
		return Paused
	case t.stream.feed == nil && s.hasHold():
		return Held
	case t.record.Unstarted:
		return Waiting
	case t.stream.feed == nil:
		return Preparing
	case t.stream.awaitsLoad, t.Routes().sendsOldRows():
		return AwaitingLoad
	case s.isBehind():
		return CatchingUp
	}
	return Streaming
}

// hasHold is also true of a table that is being tried again. That one keeps its
// hold, although it has a feed, until it has shown that it can advance.
func (s Stream) hasHold() bool { return s.t.record.Hold != nil && !s.t.record.Hold.Load }

func (s Stream) isBehind() bool { return s.t.Position().Before(s.t.plan.pipeline.Watermark) }

// expect makes the next Flush fail unless the stream is in one of some states.
func (s Stream) expect(transition string, allowed ...StreamState) {
	if state := s.State(); !slices.Contains(allowed, state) {
		s.t.require(false, fmt.Sprintf("%s while its stream is %s", transition, state))
	}
}

// InStep reports whether rows that are read from the table now have every change
// up to its position, and so may be published at that position.
func (s Stream) InStep() bool {
	// With stale rows, whatever is read now would have to be read again.
	return s.isAtSafePosition() && s.t.record.Doubt != offsets.DoubtStale
}

// isAtSafePosition reports whether the table follows the watermark or, in a sequence of
// its own, has had its position confirmed by the source in this session.
func (s Stream) isAtSafePosition() bool {
	if s.t.plan.opts.PerTable {
		return !s.t.stream.confirmedAt.IsZero()
	}
	return s.t.record.Position == nil
}

// Hold stops the table where it stands, until a refresh finds that it can go on.
// Any state but Deselected and Paused becomes Held, or Preparing if the cause is a feed.RouteNeeded.
func (s Stream) Hold(cause error) {
	t := s.t
	s.Stop()
	if need, onlyWaits := errors.AsType[*feed.RouteNeeded](cause); onlyWaits {
		t.Routes().await(need)
		return
	}
	hold := offsets.Hold{Reason: s.HoldReason(cause), Gap: isGap(cause)}
	if s.hasMissed(cause) && t.record.Missed != cause.Error() {
		t.edit().Missed = cause.Error()
	}
	if hold.Gap && t.plan.opts.SnapshotOnGap && t.record.Hold == nil {
		t.plan.RefreshSoon()
	}
	t.setHold(&hold)
}

// HoldReason returns what a hold would tell the operator.
func (s Stream) HoldReason(cause error) string {
	if !isGap(cause) || errors.Is(cause, fault.ErrTopicGap) {
		return cause.Error()
	}
	onward := "earliest"
	if s.hasMissed(cause) {
		onward = s.t.Position().String()
	}
	if s.t.IsOutbox() {
		return cause.Error() + ". " + s.t.Routes().gapRemedy(onward)
	}
	return fmt.Sprintf("%s. Changes may be missing: run %s to load the table again, or %s to go on without them",
		cause.Error(), fault.Command("snapshot", s.t.Name()), fault.Command("offsets set --to "+onward, s.t.Name()))
}

func isGap(cause error) bool {
	return errors.Is(cause, source.ErrGap) || errors.Is(cause, source.ErrDiverged)
}

// hasMissed reports a gap that must be stored, because the source may not show it again.
func (s Stream) hasMissed(cause error) bool {
	return errors.Is(cause, source.ErrMissed) && s.t.record.Generation > 0
}

// Stop takes the table's feed away, and with it ends its reads. The table keeps its
// position, and is Preparing until it gets a new feed or a hold.
func (s Stream) Stop() {
	t := s.t
	if t.stream.feed != nil || t.record.Position == nil {
		s.leaveWatermark()
	}
	s.setFeed(nil)
	t.stream.confirmedAt = time.Time{}
	t.Load().EndAttempt()
}

// setFeed also restarts a doubt, since every change of a definition brings a new feed.
func (s Stream) setFeed(f *feed.Feed) {
	s.t.stream.feed = f
	s.t.Doubt().restart()
}

// leaveWatermark keeps the table where it stands while the watermark moves on.
func (s Stream) leaveWatermark() {
	t, pipeline := s.t, &s.t.plan.pipeline
	if t.record.Position == nil {
		t.moveTo(pipeline.Watermark, CountsOf(pipeline.Counts, t.ID()))
	}
	t.plan.grouping++
}

// joinMainLane moves a table that is no longer behind into the main lane. One that is
// ahead keeps its own position until the watermark reaches it.
func (s Stream) joinMainLane() {
	t, plan := s.t, s.t.plan
	if plan.opts.PerTable || t.record.Position == nil || s.State() != Streaming {
		return
	}
	if t.Position() == plan.pipeline.Watermark {
		record := t.edit()
		if record.Counts != nil && plan.pipeline.Counts != nil {
			maps.Copy(plan.edit().Counts.ByTopic, record.Counts.ByTopic)
		}
		record.Position, record.Counts = nil, nil
	}
	plan.grouping++
}

// release ends a hold on the table's changes, but not one on its load.
func (s Stream) release() {
	if s.hasHold() {
		s.t.setHold(nil)
	}
}

// updateSelection moves a table to or from Deselected.
func (s Stream) updateSelection() {
	t := s.t
	// A table that was reset and is gone has nothing left to wait for.
	resetAndGone := t.origin == nil && t.record.Unstarted && t.record.Capture.ID == ""
	deselected := !t.selected || resetAndGone
	if deselected == t.record.Deselected {
		return
	}
	t.edit().Deselected = deselected
	if deselected {
		s.Stop()
		t.Announce(slog.LevelInfo, "table is no longer selected, and keeps its position")
	} else {
		t.Announce(slog.LevelInfo, "table is selected again")
	}
}
