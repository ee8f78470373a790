package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// patience is how long a wait lasts before it is logged.
const patience = 10 * time.Second

// await polls until done, or until progress has not changed for LagTimeout.
func (t *tableAudit) await(ctx context.Context, what string, look func() (done bool, progress string, err error)) error {
	defer t.mention(what)()
	began := time.Now()
	seen, moved := "", began
	for {
		done, progress, err := look()
		if done || err != nil {
			return err
		}
		if progress != seen {
			seen, moved = progress, time.Now()
		}
		if time.Since(moved) > t.auditor.LagTimeout {
			return incompletef("waited %s for %s, without progress; check that it is running, or raise --lag-timeout", t.auditor.LagTimeout, what)
		}
		pause := min(50*time.Millisecond+time.Since(began)/10, 2*time.Second)
		if err := backoff.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// mention logs a wait unless it is soon over.
func (t *tableAudit) mention(what string) (over func() bool) {
	return time.AfterFunc(patience, func() { t.auditor.Logger.Info("waiting for "+what, "table", t.result.Table) }).Stop
}

// readState brings the pipeline's state and the table's record up to date.
func (t *tableAudit) readState(ctx context.Context) error {
	state, err := t.auditor.published.Read(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(state.Tables, func(other offsets.Table) bool { return other.ID() == t.record.ID() })
	if i < 0 {
		return incompletef("the pipeline no longer publishes to topic %s; audit again", t.record.Topic)
	}
	t.state, t.record = state, state.Tables[i]
	return nil
}

// checkNotHeld also fails for a paused table.
func (t *tableAudit) checkNotHeld() error {
	switch record := &t.record; {
	case record.IsPaused():
		return incompletef("the table is paused, so its topic may be out of date; `ctcast resume` continues it")
	case record.IsHeld():
		return incompletef("the table is held: %s", record.Hold.Reason)
	}
	return nil
}

// awaitLoad waits while rows are known to be on their way. It fails if the table is held.
func (t *tableAudit) awaitLoad(ctx context.Context) error {
	return t.await(ctx, "`ctcast run` to load the table", func() (bool, string, error) {
		if err := t.readState(ctx); err != nil {
			return false, "", err
		}
		r := &t.record
		if r.IsOutbox() {
			return true, "", nil
		}
		return r.Deselected || r.Load == nil && !r.Unstarted, fmt.Sprint(r.Load), t.checkNotHeld()
	})
}

// awaitPublished waits until the topic has every change committed before the call.
func (t *tableAudit) awaitPublished(ctx context.Context) error {
	fence, err := t.fence(ctx)
	if err != nil {
		return err
	}
	return t.await(ctx, "`ctcast run` to publish the newest changes", func() (bool, string, error) {
		if err := t.readState(ctx); err != nil {
			return false, "", err
		}
		if err := t.checkNotHeld(); err != nil {
			return false, "", err
		}
		at := t.state.PositionOf(&t.record)
		if t.record.Load != nil || t.record.Unstarted {
			return false, fmt.Sprint(t.record.Load), nil
		}
		idle, err := t.idleBetween(ctx, at, fence)
		return idle, at.String(), err
	})
}

func (t *tableAudit) fence(ctx context.Context) (at source.Position, err error) {
	defer t.mention("capture to reach the latest commit; on an idle database this can take five minutes, " +
		"and `ctcast check` names any right that would shorten it")()
	limited, cancel := context.WithTimeout(ctx, t.auditor.FenceTimeout)
	defer cancel()
	err = t.retry(limited, func() (err error) {
		at, err = t.askFence(limited)
		return err
	})
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return at, incompletef("the capture job has not reached the latest commit in %s; check that it is running, or raise --catch-up-timeout", t.auditor.FenceTimeout)
	}
	return at, err
}

func (t *tableAudit) askFence(ctx context.Context) (source.Position, error) {
	switch src := t.auditor.Source.(type) {
	case source.Log:
		return src.Fence(ctx)
	case source.Sequences:
		heads, err := src.Heads(ctx, []*source.Capture{&t.origin.capture})
		if err != nil {
			return source.Position{}, err
		}
		return heads[0].End, heads[0].Fault
	}
	return source.Position{}, fmt.Errorf("%T is neither a source.Log nor source.Sequences", t.auditor.Source)
}

// idleBetween asks the source whether the table has no change in a stretch of
// the log, in which case the pipeline need not even be running.
func (t *tableAudit) idleBetween(ctx context.Context, from, to source.Position) (bool, error) {
	log, shared := t.auditor.Source.(source.Log)
	for from.Before(to) {
		if !shared {
			return false, nil // the fence is a change of this very table
		}
		window, err := log.Poll(ctx, source.Poll{
			After: from, Until: to, Mark: t.state.Pipeline.Mark,
			Cursors: []source.Cursor{{Capture: &t.origin.capture, After: from}},
		})
		if source.Retriable(err) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		idle := len(window.Changed) > 0 && !window.Changed[0] && window.Faults[0] == nil
		if !idle {
			return false, nil
		}
		from = window.End
	}
	return true, nil
}
