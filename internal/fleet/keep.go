package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ctcast/ctcast/producer"
)

// keep runs a pipeline of the share until it is taken away.
func (s *share) keep(ctx context.Context, slot *slot) {
	slot.Log.Info("pipeline assigned to this copy")
	defer slot.Log.Info("pipeline released")
	owned := slot.Own()
	defer owned.Release()
	record := &slot.record
	if record.fault = nil; time.Since(slot.gaveUp) > forgiveAfter {
		record.failures = 0
	}
	for s.try(ctx, slot, owned) && ctx.Err() == nil {
		pause, replaced := record.pause(), errors.Is(record.fault, producer.ErrReplaced)
		if replaced {
			slot.Log.Warn("another copy took the pipeline; this one takes it back if the group still assigns it here. "+
				"If this repeats, a copy runs with another --group", "after", pause)
			record.fault = nil
		} else {
			slot.Log.Error("pipeline failed; it will be tried again, here or by another copy", "error", record.fault, "after", pause)
		}
		if !sleep(ctx, pause) {
			break
		}
		if !replaced && record.failures >= fairTries {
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

// try reports whether the pipeline failed while it was this copy's to run.
func (s *share) try(ctx context.Context, slot *slot, owned Owned) (failed bool) {
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { s.watchForStall(watching, slot, owned) })
	failed = slot.record.try(ctx, slot.Pipeline, owned, func() { s.locked(func() { slot.gaveUp = time.Time{} }) })
	stop()
	watcher.Wait()
	s.locked(func() { slot.stalled, failed = false, failed && !slot.lingering })
	return failed
}

// watchForStall asks, for as long as the source is out of reach, that another copy try.
func (s *share) watchForStall(ctx context.Context, slot *slot, owned Owned) {
	const looks = 10
	stalledLooks := 0
	for sleep(ctx, s.patience/looks) {
		switch stalledLooks++; {
		case !owned.Stalled():
			stalledLooks = 0
			s.locked(func() {
				if slot.stalled {
					slot.stalled, slot.gaveUp = false, time.Time{}
				}
			})
		case stalledLooks%looks == 0:
			s.change(func() {
				// A copy that is having its try keeps its turn.
				if slot.stalled = true; !slot.lingering {
					slot.gaveUp = time.Now()
				}
			})
		}
	}
}
