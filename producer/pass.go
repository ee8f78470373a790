package producer

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// mostRetries bounds the passes that follow an inexact one, as each leaves all of
// the table's rows in its topic for good.
const mostRetries = 2

// beginPass records a pass with the first rows of a table without a key.
func (s *session) beginPass(t *table) {
	switch {
	case t.feed.keyed():
		t.Pass = nil
	case t.Load.Rows == 0 && len(t.Load.Filled) == 0:
		t.Pass = &offsets.Pass{Generation: t.Generation, Position: s.positionOf(t), Retries: t.Load.Retries}
		t.loading.writtenAt = time.Time{}
	}
}

// passUnderWay returns the pass that a table's load makes, or nil.
func (t *table) passUnderWay() *offsets.Pass {
	if t.Pass == nil || t.Pass.Whole || t.Load == nil || len(t.Load.Filled) > 0 {
		return nil
	}
	return t.Pass
}

// timePass notes when a pass had read its last row. Without that, every change up
// to the fence counts against it, so a failure is no reason to stop.
func (s *session) timePass(ctx context.Context, t *table) {
	clock, tells := s.src.(source.CommitClock)
	if pass := t.passUnderWay(); pass != nil && tells {
		pass.Ended, _ = clock.Now(ctx)
	}
}

// noteOverlap is told of each change that is published.
func (s *session) noteOverlap(t *table, change *source.Change) {
	pass := t.Pass
	if pass == nil || pass.Exact {
		return
	}
	afterEnd := !pass.Ended.IsZero() && change.CommitTime.After(pass.Ended)
	afterFence := t.Settled != nil && t.Settled.Position.Before(change.Position)
	if afterEnd || afterFence {
		t.loading.writtenAt = time.Now()
	} else if !pass.Overlapped {
		pass.Overlapped, s.touched[t] = true, true
	}
}

// judgePass waits until the stream has passed a fence after a pass, since capture
// lags. An overlapped pass is made again once the table is left alone.
func (s *session) judgePass(t *table) {
	pass := t.Pass
	if pass == nil || pass.Exact || t.Load != nil {
		return
	}
	if !pass.Whole {
		t.Pass, s.touched[t] = nil, true // its load was called off
		return
	}
	if t.feed == nil || t.Settled == nil || s.positionOf(t).Before(t.Settled.Position) {
		return
	}
	// Rows that lag are followed by every change that is retained, and so would overlap again.
	mayRetry := pass.Retries < mostRetries && !s.db.RowsLag
	switch {
	case !pass.Overlapped:
		pass.Exact, s.touched[t] = true, true
	case mayRetry && time.Since(t.loading.writtenAt) > s.cfg.patience():
		s.announce(slog.LevelWarn, t, "the table has no key and was written during its load, so it is loaded again")
		s.republish(t)
		t.Load.Retries = pass.Retries + 1
	case t.Hold == nil:
		s.setHold(t, &offsets.Hold{Load: true, Reason: fmt.Sprintf("its load is not exact: the table has no key and was written meanwhile, "+
			"so a row may be in the topic twice or not at all. Run %s while nothing writes to the table; or give it a unique index "+
			"and a new `topic` under table-settings, and run %s", command("snapshot", t.Name), command("offsets reset", t.Name))})
	}
}
