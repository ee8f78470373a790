package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/producer"
)

// keep runs one pipeline of the share, and retries it, until it is taken away.
func (s *share) keep(ctx context.Context, slot *slot) {
	slot.Log.Info("pipeline assigned to this process")
	defer slot.Log.Info("pipeline released")
	owned := slot.Own()
	defer owned.Release()
	record := &slot.record
	record.fault = nil
	if time.Since(slot.gaveUp) > forgetFailureAfter {
		record.failures = 0
	}
	for {
		failed := s.try(ctx, slot, owned)
		if !failed || ctx.Err() != nil {
			break
		}
		pause := record.pause()
		replaced := errors.Is(record.fault, producer.ErrReplaced)
		if replaced {
			slot.Log.Warn("another process took the pipeline; this one takes it back if the group still assigns it here. "+
				"If this repeats, a process runs with another --group", "after", pause)
			record.fault = nil
		} else {
			slot.Log.Error("pipeline failed; it will be tried again, here or by another process", "error", record.fault, "after", pause)
		}
		if backoff.Sleep(ctx, pause) != nil {
			break
		}
		if !replaced && record.failures >= maxTries {
			s.change(func() { slot.gaveUp = time.Now() })
		}
		if !s.stillOurs(ctx) {
			break
		}
	}
	if s.process.Err() != nil {
		slot.fault = record.fault
	}
}

// try runs the pipeline once, and reports whether it failed while it was assigned here.
func (s *share) try(ctx context.Context, slot *slot, owned Owned) (failed bool) {
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { s.watchForStall(watching, slot, owned) })
	failed = slot.record.try(ctx, slot.Pipeline, owned, func() { s.locked(func() { slot.gaveUp = time.Time{} }) })
	stop()
	watcher.Wait()
	s.locked(func() {
		slot.stalled = false
		failed = failed && !slot.lingering
	})
	return failed
}

// watchForStall asks the group to let another process try the pipeline, once its source
// has been unreachable for the share's timeout, and again after each further timeout.
func (s *share) watchForStall(ctx context.Context, slot *slot, owned Owned) {
	const checksPerTimeout = 10
	stalledChecks := 0
	for backoff.Sleep(ctx, s.timeout/checksPerTimeout) == nil {
		stalledChecks++
		switch {
		case !owned.Stalled():
			stalledChecks = 0
			s.locked(func() {
				if slot.stalled {
					slot.stalled = false
					slot.gaveUp = time.Time{}
				}
			})
		case stalledChecks%checksPerTimeout == 0:
			s.change(func() {
				// A lingering pipeline is being tried elsewhere, and asking again would disturb that.
				slot.stalled = true
				if !slot.lingering {
					slot.gaveUp = time.Now()
				}
			})
		}
	}
}
