package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/producer"
)

// RunAll runs every pipeline in this process until ctx ends or all have finished, and
// returns those that were failing then. With job, the run is meant to end, so it gives
// up on a pipeline after a few tries.
func RunAll(ctx context.Context, list List, job bool) []Failure {
	a := &all{job: job, last: map[string]*runner{}, ended: make(chan struct{}, 1)}
	a.become(ctx, list.First)
	for ctx.Err() == nil && !a.finished(list) {
		select {
		case pipelines := <-list.Later:
			a.become(ctx, pipelines)
		case <-a.ended:
		case <-ctx.Done():
		}
	}
	a.running.Wait()
	var failures []Failure
	for _, r := range a.listed {
		r.release()
		if r.fault != nil {
			failures = append(failures, Failure{r.name, r.fault})
		}
	}
	return failures
}

// all is the pipelines of a process without a group.
type all struct {
	job    bool
	listed []*runner
	// last has the newest runner of each name, until that is unlisted and has stopped.
	last    map[string]*runner
	running sync.WaitGroup
	ended   chan struct{}
}

// runner keeps one pipeline. One that has ended stays in the metrics until it is released.
type runner struct {
	name     string
	unlisted bool
	stop     context.CancelFunc
	release  func()
	// fault is set before done is closed.
	done  chan struct{}
	fault error
}

func (r *runner) isDone() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// finished reports whether every pipeline has ended. An empty list may yet grow.
func (a *all) finished(list List) bool {
	if len(a.listed) == 0 {
		return list.Later == nil
	}
	return !slices.ContainsFunc(a.listed, func(r *runner) bool { return !r.isDone() })
}

// become starts the new pipelines and stops those that are gone, without waiting for either.
func (a *all) become(ctx context.Context, pipelines []Pipeline) {
	a.listed = nil
	wanted := make(map[string]bool, len(pipelines))
	for _, p := range pipelines {
		if previous := a.last[p.Name]; previous == nil || previous.unlisted {
			a.last[p.Name] = a.start(ctx, p, previous)
		}
		wanted[p.Name] = true
		a.listed = append(a.listed, a.last[p.Name])
	}
	for name, r := range a.last {
		switch {
		case wanted[name]:
		case !r.unlisted:
			r.unlisted = true
			r.stop()
			r.release()
		case r.isDone():
			delete(a.last, name)
		}
	}
}

// start lets a predecessor of the same name stop first, as the two would fence each other.
func (a *all) start(ctx context.Context, p Pipeline, predecessor *runner) *runner {
	ctx, stop := context.WithCancel(ctx)
	owned := p.Own()
	r := &runner{name: p.Name, stop: stop, release: owned.Release, done: make(chan struct{})}
	a.running.Go(func() {
		defer stop()
		if predecessor != nil {
			<-predecessor.done
		}
		r.fault = keepAlone(ctx, p, owned, a.job)
		close(r.done)
		select {
		case a.ended <- struct{}{}:
		default:
		}
	})
	return r
}

// keepAlone runs one pipeline without a group, retries it, and returns its last failure.
func keepAlone(ctx context.Context, p Pipeline, owned Owned, job bool) error {
	var record attempts
	for {
		failed := record.try(ctx, p, owned, func() {})
		if !failed || ctx.Err() != nil || p.Sole != nil && p.Sole() {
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
