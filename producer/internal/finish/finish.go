// Package finish says when a run with --until-caught-up is over: once every load is done,
// and every commit made before then is published and verified.
package finish

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/fence"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/track"
)

// Line is the fence that such a run has to pass.
type Line struct {
	plan  *tables.Plan
	fence *fence.Wait
	log   *track.Log

	// setAt is zero until the fence has been asked for, and at is valid once known is set.
	setAt time.Time
	known bool
	at    tables.Heads
	// refreshes is the plan's count at that moment. The tables must be verified once more afterwards.
	refreshes int
	// lastWait is the number of the last request for a fence that the run has to answer.
	lastWait int64
}

// New returns the finish line of one session.
func New(plan *tables.Plan, wait *fence.Wait, log *track.Log) *Line {
	return &Line{plan: plan, fence: wait, log: log}
}

const (
	awaitsCatalog = "the catalog is being read"
	awaitsCapture = "the capture job has not reached the latest commit; check that it is running"
)

// Awaited says what the run is still waiting for. It returns "" if only held and paused tables are left.
func (l *Line) Awaited(ctx context.Context, requestsPending bool) (string, error) {
	if l.plan.History().Diverged() {
		return "", nil
	}
	if work := l.unfinishedWork(); work != "" {
		return work, nil
	}
	if l.setAt.IsZero() && l.owesAnswer() {
		return awaitsCapture, nil
	}
	if !l.known {
		return awaitsCapture, l.pollFence(ctx)
	}
	if l.plan.Refreshes() == l.refreshes {
		return awaitsCatalog, nil
	}
	for _, t := range l.plan.Tables() {
		if l.isShort(t) {
			return fmt.Sprintf("table %q has not reached position %s", t.Name(), l.at.Of(t.Feed().Capture.ID).End), nil
		}
	}
	if l.plan.WantsRefresh() || requestsPending {
		return awaitsCatalog, nil
	}
	for _, t := range slices.Backward(l.plan.Tables()) {
		if t.Stream().State() == tables.Waiting && t.Hold() == nil {
			return fmt.Sprintf("the capture job has not reached the start of table %q; check that it is running", t.Name()), nil
		}
	}
	return "", nil
}

// owesAnswer reports whether a `ctcast wait` still lacks its fence, which the run's own must
// follow. Later requests are not awaited, or a series of them would keep the run going.
func (l *Line) owesAnswer() bool {
	if l.lastWait == 0 {
		l.lastWait = l.plan.Waits().Unanswered()
	}
	return l.plan.Pipeline().Waits.Answered < l.lastWait
}

func (l *Line) unfinishedWork() string {
	for _, t := range l.plan.Tables() {
		loading := t.Load().State() != tables.NoLoad
		switch {
		case t.Stream().State() == tables.Preparing && t.Record().TopicDelay != "":
			return fmt.Sprintf("table %q waits: %s", t.Name(), t.Record().TopicDelay)
		case t.Stream().State() == tables.Preparing:
			return awaitsCatalog // a refresh was given up before the table got its feed
		case t.Feed() == nil:
		case loading && !t.Load().Failed():
			// The fence must come after the last chunk.
			l.fence.Cancel()
			l.setAt, l.known = time.Time{}, false
			return fmt.Sprintf("table %q is still loading", t.Name())
		case loading:
		case t.Doubt().Kind() != "":
			return fmt.Sprintf("table %q is being verified; check that the capture job is running", t.Name())
		case t.Pass().Unproven() && t.Hold() == nil:
			return fmt.Sprintf("table %q has no key, and capture has not passed its load; check that the capture job is running", t.Name())
		}
	}
	return ""
}

func (l *Line) pollFence(ctx context.Context) (err error) {
	const patience = 10 * time.Second
	if l.setAt.IsZero() {
		l.setAt = time.Now()
	}
	if time.Since(l.setAt) > patience && !l.plan.PerTable() {
		l.log.WarnOnce("", "waiting for capture to reach the latest commit; "+l.plan.Database().Advice.Fence)
	}
	l.at, l.known, err = l.fence.Poll(ctx, slices.Values(l.plan.Tables()))
	if l.known {
		l.refreshes = l.plan.Refreshes()
		l.plan.RefreshSoon()
	}
	return err
}

// isShort reports whether a table can still get closer to the fence.
func (l *Line) isShort(t *tables.Table) bool {
	// A load that is left by now is held, and with it the changes that wait for it.
	if t.Feed() == nil || t.Stream().State() == tables.AwaitingLoad || t.Sequence().WaitsForLoad() {
		return false
	}
	goal := l.at.Of(t.Feed().Capture.ID)
	if l.plan.PerTable() {
		if beganAfterFence := goal.End.IsZero() && goal.Fault == nil; beganAfterFence {
			l.known = false
			return true
		}
		// An idle table's gap shows only in its bound.
		if !t.Sequence().ConfirmedSince(l.setAt) {
			return true
		}
	}
	return t.Position().Before(goal.End) || t.Settling().AwaitsFence()
}

// Holds describes each table that keeps a finished run from being complete.
func (l *Line) Holds() (holds []string) {
	for _, t := range l.plan.Tables() {
		switch record := t.Record(); {
		case record.IsPaused():
			holds = append(holds, fmt.Sprintf("table %q is paused; %s continues it", t.Name(), fault.Command("resume", t.Name())))
		case record.IsHeld():
			holds = append(holds, fmt.Sprintf("table %q is held: %s", t.Name(), t.Hold().Reason))
		}
	}
	return holds
}
