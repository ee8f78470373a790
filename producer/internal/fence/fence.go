// Package fence waits for the source's capture to reach the latest commit. A fence is a
// position that covers every commit made before it was asked for: a table whose stream
// has passed it has published all that happened until then.
package fence

import (
	"context"
	"iter"
	"maps"
	"time"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// Source finds fences. A stream.Order implements it.
type Source interface {
	Fence(ctx context.Context, captures []*source.Capture) (tables.Heads, error)
}

// Wait is one fence at a time, awaited in the background.
type Wait struct {
	source Source
	jobs   *job.Group
	call   *job.Call[tables.Heads]
}

// NewWait returns a wait that has not begun.
func NewWait(src Source, jobs *job.Group) *Wait { return &Wait{source: src, jobs: jobs} }

// Poll begins the wait if need be, for those of some tables that have a feed. Once
// it has returned a fence or an error, the next call begins another.
func (w *Wait) Poll(ctx context.Context, concerned iter.Seq[*tables.Table]) (at tables.Heads, known bool, _ error) {
	if w.call == nil {
		var captures []*source.Capture
		for t := range concerned {
			if f := t.Feed(); f != nil {
				captures = append(captures, &f.Capture)
			}
		}
		w.call = job.StartCall(ctx, w.jobs, func(ctx context.Context) (tables.Heads, error) { return w.source.Fence(ctx, captures) })
	}
	if !w.call.Done() {
		return at, false, nil
	}
	at, err := w.call.Result()
	w.call = nil
	return at, err == nil, err
}

// Cancel gives up the wait, so that the next Poll begins another.
func (w *Wait) Cancel() {
	w.call.Stop()
	w.call = nil
}

// Waiter is a part of a table's life that may need a fence: a tables.Doubt or a tables.Settling.
type Waiter interface {
	AwaitsFence() bool
	// Ticket changes whenever a fence that has been set is no longer of use.
	Ticket() int
	TakeFence(at source.Position, setAt time.Time)
}

// Shared gives one fence to all the tables that needed one when it was set.
type Shared struct {
	wait     *Wait
	plan     *tables.Plan
	waiterOf func(*tables.Table) Waiter

	setAt   time.Time
	tickets map[*tables.Table]int
}

// NewShared serves one kind of Waiter.
func NewShared(wait *Wait, plan *tables.Plan, waiterOf func(*tables.Table) Waiter) *Shared {
	return &Shared{wait: wait, plan: plan, waiterOf: waiterOf, tickets: map[*tables.Table]int{}}
}

// Step sets a fence if one is needed, and hands it out once it is known. It is a commit.Step.
func (s *Shared) Step(ctx context.Context, _ *commit.Batch) (busy bool, _ error) {
	maps.DeleteFunc(s.tickets, func(t *tables.Table, ticket int) bool {
		return !s.waiterOf(t).AwaitsFence() || s.waiterOf(t).Ticket() != ticket
	})
	if len(s.tickets) == 0 {
		s.collectWaiters()
	}
	if len(s.tickets) == 0 {
		return false, nil
	}
	at, known, err := s.wait.Poll(ctx, maps.Keys(s.tickets))
	if !known {
		return false, err
	}
	for t := range s.tickets {
		switch head := at.Of(t.Feed().Capture.ID); {
		case head.Fault != nil:
			t.Stream().Hold(head.Fault)
		case !head.End.IsZero():
			s.waiterOf(t).TakeFence(head.End, s.setAt)
		}
	}
	clear(s.tickets)
	return false, nil
}

func (s *Shared) collectWaiters() {
	s.wait.Cancel()
	s.setAt = time.Now()
	for _, t := range s.plan.Tables() {
		if waiter := s.waiterOf(t); waiter.AwaitsFence() {
			s.tickets[t] = waiter.Ticket()
		}
	}
}
