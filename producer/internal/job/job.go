// Package job runs a session's slow reads in the background, so that the planner
// can look for their results without waiting, and says when to try again.
package job

import (
	"context"
	"sync"
	"time"
)

// Group is the background work of one session.
type Group struct {
	running sync.WaitGroup
	wake    chan struct{}
}

// NewGroup returns a group without jobs.
func NewGroup() *Group { return &Group{wake: make(chan struct{}, 1)} }

// Go runs work for which its caller will wait, so its end wakes no one.
func (g *Group) Go(work func()) { g.running.Go(work) }

// Wait returns once all work has ended.
func (g *Group) Wait() { g.running.Wait() }

// Woken receives when there is something for an idle planner.
func (g *Group) Woken() <-chan struct{} { return g.wake }

// WakePlanner makes Woken receive. Any goroutine may call it.
func (g *Group) WakePlanner() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

// Call is a job with one result.
type Call[T any] struct {
	cancel context.CancelFunc
	// result and err are set before done is closed.
	done   chan struct{}
	result T
	err    error
}

// StartCall runs call in the background.
func StartCall[T any](ctx context.Context, g *Group, call func(context.Context) (T, error)) *Call[T] {
	ctx, cancel := context.WithCancel(ctx)
	c := &Call[T]{cancel: cancel, done: make(chan struct{})}
	g.Go(func() {
		defer g.WakePlanner()
		defer close(c.done)
		defer cancel()
		c.result, c.err = call(ctx)
	})
	return c
}

// Done reports whether Result would return at once.
func (c *Call[T]) Done() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// WaitAtMost returns when the call is done, or the time is up.
func (c *Call[T]) WaitAtMost(timeout time.Duration) {
	select {
	case <-c.done:
	case <-time.After(timeout):
	}
}

// Result waits for the call.
func (c *Call[T]) Result() (T, error) {
	<-c.done
	return c.result, c.err
}

// Stop cancels the call. It does nothing for nil.
func (c *Call[T]) Stop() {
	if c != nil {
		c.cancel()
	}
}

// Stream is a job that hands over its results one by one.
type Stream[T any] struct {
	cancel context.CancelFunc
	// err is set before results is closed.
	results chan T
	err     error
}

// StartStream runs produce in the background, at most one result ahead of Take.
func StartStream[T any](ctx context.Context, g *Group, produce func(ctx context.Context, yield func(T) error) error) *Stream[T] {
	return StartStreamAhead(ctx, g, 1, produce)
}

// StartStreamAhead is StartStream for small results, of which several may wait.
func StartStreamAhead[T any](ctx context.Context, g *Group, ahead int, produce func(ctx context.Context, yield func(T) error) error) *Stream[T] {
	ctx, cancel := context.WithCancel(ctx)
	s := &Stream[T]{cancel: cancel, results: make(chan T, ahead)}
	g.Go(func() {
		defer g.WakePlanner()
		defer close(s.results)
		s.err = produce(ctx, func(result T) error {
			select {
			case s.results <- result:
				g.WakePlanner()
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	return s
}

// Status says what Take found.
type Status int

const (
	// Pending means that the next result is not there yet.
	Pending Status = iota
	// Taken means that Take returned a result.
	Taken
	// Ended means that no more results will come. Err says whether that is a failure.
	Ended
)

// Take returns the next result without waiting.
func (s *Stream[T]) Take() (result T, status Status) {
	select {
	case result, open := <-s.results:
		if !open {
			return result, Ended
		}
		return result, Taken
	default:
		return result, Pending
	}
}

// Err may be called once Take has returned Ended.
func (s *Stream[T]) Err() error { return s.err }

// Stop cancels the stream.
func (s *Stream[T]) Stop() { s.cancel() }
