package fleet

import (
	"context"
	"errors"
	"sync"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/producer"
)

// RunAll runs every pipeline in this process until ctx ends or all have finished, and
// returns those that were failing then. With job, the run is meant to end, so it gives
// up on a pipeline after a few tries.
func RunAll(ctx context.Context, pipelines []Pipeline, job bool) []Failure {
	faults := make([]error, len(pipelines))
	var running sync.WaitGroup
	for i, p := range pipelines {
		owned := p.Own()
		// A pipeline that has ended stays in the metrics until all have.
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

// keepAlone runs one pipeline without a group, retries it, and returns its last failure.
func keepAlone(ctx context.Context, p Pipeline, owned Owned, job bool) error {
	var record attempts
	for {
		failed := record.try(ctx, p, owned, func() {})
		if !failed || ctx.Err() != nil {
			break
		}
		// With no group to choose an owner, two processes would fence each other for ever.
		replaced := errors.Is(record.fault, producer.ErrReplaced)
		permanent := errors.Is(record.fault, producer.ErrConfig) || errors.Is(record.fault, producer.ErrIncomplete)
		jobGivesUp := job && (permanent || record.failures >= maxTries)
		if replaced || jobGivesUp {
			p.Log.Error("pipeline stopped; the others go on", "error", record.fault)
			break
		}
		pause := record.pause()
		p.Log.Error("pipeline failed; it will be tried again", "error", record.fault, "after", pause)
		if backoff.Sleep(ctx, pause) != nil {
			break
		}
	}
	return record.fault
}
