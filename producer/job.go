package producer

import (
	"context"
	"sync/atomic"
	"time"
)

// job is a long read in the background, which hands its results over one by one.
type job[T any] struct {
	results chan T
	cancel  context.CancelFunc
	// err is set before results is closed.
	err  error
	over atomic.Bool
}

func startJob[T any](ctx context.Context, s *session, run func(ctx context.Context, yield func(T) error) error) *job[T] {
	ctx, cancel := context.WithCancel(ctx)
	j, ready := &job[T]{results: make(chan T, 1), cancel: cancel}, s.wake
	wake := func() {
		select {
		case ready <- struct{}{}:
		default:
		}
	}
	s.background.Go(func() {
		defer wake()
		defer close(j.results)
		defer j.over.Store(true)
		j.err = run(ctx, func(result T) error {
			select {
			case j.results <- result:
				wake()
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	return j
}

// take does not wait. After the last result it reports that the job has ended.
func (j *job[T]) take() (result T, ok, ended bool) {
	select {
	case result, ok = <-j.results:
		return result, ok, !ok
	default:
		return result, false, false
	}
}

// await is take after a wait of at most some time.
func (j *job[T]) await(patience time.Duration) (result T, ok, ended bool) {
	select {
	case result, ok = <-j.results:
		return result, ok, !ok
	case <-time.After(patience):
		return j.take()
	}
}

// running reports whether the job is still at work.
func (j *job[T]) running() bool { return !j.over.Load() && len(j.results) == 0 }

func (j *job[T]) stop() {
	if j != nil {
		j.cancel()
	}
}
