package fleet

import (
	"context"
	"errors"
	"sync"

	"github.com/ctcast/ctcast/producer"
)

// RunAll runs every pipeline until ctx ends or all are over, and returns those
// that were failing then. A job is a run that is meant to end: it gives up on a
// pipeline after a few tries.
func RunAll(ctx context.Context, pipelines []Pipeline, job bool) []Failure {
	faults := make([]error, len(pipelines))
	var running sync.WaitGroup
	for i, p := range pipelines {
		owned := p.Own()
		// One that has ended stays on show until all have.
		defer owned.Release()
		running.Go(func() { faults[i] = keepAlone(ctx, p, owned, job) })
	}
	running.Wait()
	var failures []Failure
	for i, fault := range faults {
		if fault != nil {
			failures = append(failures, Failure{pipelines[i].Name, fault})
		}
	}
	return failures
}

func keepAlone(ctx context.Context, p Pipeline, owned Owned, job bool) error {
	var record attempts
	for record.try(ctx, p, owned, func() {}) && ctx.Err() == nil {
		// Without a group to say whose it is, taking it back would never end.
		replaced := errors.Is(record.fault, producer.ErrReplaced)
		settled := errors.Is(record.fault, producer.ErrConfig) || errors.Is(record.fault, producer.ErrIncomplete)
		if replaced || job && (settled || record.failures >= fairTries) {
			p.Log.Error("pipeline stopped; the others go on", "error", record.fault)
			break
		}
		pause := record.pause()
		p.Log.Error("pipeline failed; it will be tried again", "error", record.fault, "after", pause)
		if !sleep(ctx, pause) {
			break
		}
	}
	return record.fault
}
