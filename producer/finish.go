package producer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ctcast/ctcast/source"
)

// finishLine is the fence that Config.UntilCaughtUp waits for.
type finishLine struct {
	fence fenceWait
	began time.Time
	// at is known once reached is set.
	at      horizon
	reached bool
	// reachedAt dates that, as the tables must be verified again afterwards.
	reachedAt time.Time
}

// checkCaughtUp returns errCaughtUp or ErrIncomplete when the run is over.
func (s *session) checkCaughtUp(ctx context.Context) error {
	waitingFor, err := s.awaited(ctx)
	if err != nil {
		return err
	}
	if waitingFor != "" {
		return s.checkProgress(errors.New(waitingFor))
	}
	if err := s.commitState(ctx); err != nil {
		return err
	}
	var problems []string
	for _, t := range s.tables {
		if t.Hold != nil && !t.Deselected {
			problems = append(problems, fmt.Sprintf("table %q is held: %s", t.Name, t.Hold.Reason))
		}
	}
	if len(problems) > 0 {
		return source.Errorf(ErrIncomplete, "%s", strings.Join(problems, "\n"))
	}
	s.log.Info("caught up", s.watermarkAttr())
	return errCaughtUp
}

// awaited says what the run is still waiting for, if anything.
func (s *session) awaited(ctx context.Context) (string, error) {
	if s.diverged != nil {
		return "", nil
	}
	line, unstarted := &s.finish, ""
	for _, t := range s.tables {
		switch {
		case t.Deselected:
		case t.Unstarted && t.Hold == nil:
			unstarted = fmt.Sprintf("the capture job has not reached the start of table %q; check that it is running", t.Name)
		case t.feed != nil && t.Doubt != "" && t.Load == nil:
			return fmt.Sprintf("table %q is being verified; check that the capture job is running", t.Name), nil
		case t.feed != nil && t.Load == nil && t.Pass.Unproven() && t.Hold == nil:
			return fmt.Sprintf("table %q has no key, and capture has not passed its load; check that the capture job is running", t.Name), nil
		case t.feed != nil && t.Load != nil && (t.Hold == nil || !t.loadFailed):
			// The fence must come after the last chunk.
			line.fence.cancel()
			*line = finishLine{}
			return fmt.Sprintf("table %q is still loading", t.Name), nil
		}
	}
	if !line.reached {
		return "the capture job has not passed the present; check that it is running", s.awaitFence(ctx)
	}
	if !s.refreshedAt.After(line.reachedAt) {
		return "the catalog is being read", nil
	}
	for _, t := range s.tables {
		// A load that is left by now is held, and with it the changes of a table that may lag them.
		if t.feed == nil || t.standsStill() || s.db.RowsLag && t.Load != nil {
			continue
		}
		goal := line.at.of(t.Capture.ID)
		if s.sequences != nil && goal.End.IsZero() && goal.Fault == nil {
			line.reached = false // it began to flow after the fence
		}
		// An idle table's gap shows only in its bound.
		unchecked := s.sequences != nil && (!line.reached || t.boundAt.Before(line.began))
		if s.positionOf(t).Before(goal.End) || t.awaitsSettling() || unchecked {
			return fmt.Sprintf("table %q has not reached position %s", t.Name, goal.End), nil
		}
	}
	if s.refreshAt.IsZero() || len(s.requests.pending) > 0 {
		return "the catalog is being read", nil
	}
	return unstarted, nil
}

func (s *session) awaitFence(ctx context.Context) (err error) {
	const patience = 10 * time.Second
	line := &s.finish
	if line.began.IsZero() {
		line.began = time.Now()
	}
	if time.Since(line.began) > patience && s.oneLog != nil {
		s.warnOnce("", "waiting for capture to pass the present; "+s.db.Advice.Fence)
	}
	line.at, line.reached, err = line.fence.poll(ctx, s)
	if line.reached {
		line.reachedAt = time.Now()
		s.refreshSoon()
	}
	return err
}
