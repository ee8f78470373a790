package producer

import (
	"context"
	"errors"
	"time"

	"github.com/ctcast/ctcast/source"
)

// plan takes turns until the session ends. A turn that the source fails leaves
// the planned state as it was, so the session goes on.
func (s *session) plan(ctx context.Context) error {
	var pause backoff
	failures := 0
	for {
		s.cfg.Monitor.step()
		busy, err := s.turn(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			if failures > quietFailures {
				s.log.Info("the source answers again")
			}
			failures = 0
			s.cfg.Monitor.turned()
			pause.reset()
			if !busy {
				s.idle(ctx)
			}
			continue
		case errors.Is(err, source.ErrDiverged):
			s.diverge(err)
			continue
		case !passes(err):
			return err
		}
		s.regroup()
		s.refreshSoon()
		// A changed catalog is no fault, unless reading it again does not help.
		if failures++; failures <= quietFailures && errors.Is(err, source.ErrCatalogChanged) {
			continue
		}
		s.cfg.Monitor.sourceFailed(err)
		failures = max(failures, quietFailures+1)
		if failures%warnEvery == quietFailures+1 {
			s.log.Warn("cannot read the source; trying again", "error", err)
		}
		if err := s.checkProgress(err); err != nil {
			return err
		}
		if err := pause.wait(ctx); err != nil {
			return err
		}
	}
}

const (
	quietFailures = 3
	// warnEvery repeats the warning about once a minute.
	warnEvery = 16
)

// turn gives each kind of work one batch, so that none can starve another.
func (s *session) turn(ctx context.Context) (busy bool, err error) {
	if err := s.requests.collect(); err != nil {
		return false, fromKafka(err)
	}
	if s.requests.needsRefresh() || !time.Now().Before(s.refreshAt) {
		err := s.refresh(ctx)
		if errors.Is(err, source.ErrBusy) && s.bound {
			// Open DDL on one table locks the catalog. Every read checks its own table.
			s.warnOnce("", "the catalog is locked, probably by an open schema change; new tables and columns wait for that to end, and so does the stream if a capture instance is created meanwhile: "+err.Error())
			s.refreshAt = time.Now().Add(s.cfg.RefreshInterval)
		} else if err != nil {
			return false, err
		}
		// A new table's record is committed before its first rows. Were they aborted
		// together, what is left of the rows would make its topic look like another's.
		if err := s.saveState(ctx); err != nil {
			return false, err
		}
	}
	steps := []func(context.Context) (bool, error){s.repair, s.streamFollowers, s.streamLaggards, s.load, s.heartbeat}
	if s.diverged != nil {
		steps = steps[:1] // which refuses
	}
	for _, step := range steps {
		more, err := step(ctx)
		if err != nil {
			return false, err
		}
		busy = busy || more
	}
	if err := s.resolveDoubts(ctx); err != nil {
		return false, err
	}
	if err := s.settle(ctx); err != nil {
		return false, err
	}
	if s.cfg.Purge && s.diverged == nil {
		s.purge(ctx)
	}
	if err := s.saveState(ctx); err != nil {
		return false, err
	}
	if s.cfg.UntilCaughtUp {
		err = s.checkCaughtUp(ctx)
	}
	return busy, err
}

func (s *session) refreshSoon() { s.refreshAt = time.Time{} }

// idle waits until the next poll is due, or a job has a result.
func (s *session) idle(ctx context.Context) {
	until := s.refreshAt
	for _, due := range []time.Time{s.main.pollAt, s.loads.notBefore} {
		if time.Until(due) > 0 && due.Before(until) {
			until = due
		}
	}
	select {
	case <-time.After(min(time.Until(until), s.cfg.PollInterval)):
	case <-s.wake:
	case <-ctx.Done():
	}
}
