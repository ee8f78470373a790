// Package fleet keeps several pipelines running: all in this process, or shared
// among copies through a Kafka consumer group. The group only says who should
// run what. Transactional fencing alone keeps two copies from both publishing.
package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"
)

const (
	firstPause, longestPause = 250 * time.Millisecond, 30 * time.Second
	// steadyAfter is how long a pipeline must have run for its earlier failures not to count.
	steadyAfter = time.Minute
	// fairTries is how often a pipeline fails before it is handed on, or a job gives up on it.
	fairTries = 3
)

// Pipeline is something to keep running.
type Pipeline struct {
	Name string
	Log  *slog.Logger
	// Own is called when the pipeline falls to this process.
	Own func() Owned
	// ReportFailedStart, if set, is told of each try that did not take the pipeline over.
	ReportFailedStart func(ctx context.Context, cause error) error
}

// Owned is a pipeline that has fallen to this process, until Release.
type Owned struct {
	// Run makes one try. It calls started once it has taken the pipeline over,
	// and returns nil when ctx ends or its work is done.
	Run func(ctx context.Context, started func()) error
	// Stalled reports whether it runs but cannot reach its source.
	Stalled func() bool
	Release func()
}

// Failure is why a pipeline was not running at the end.
type Failure struct {
	Pipeline string
	Cause    error
}

func (f Failure) Error() string { return fmt.Sprintf("pipeline %s: %v", f.Pipeline, f.Cause) }
func (f Failure) Unwrap() error { return f.Cause }

// attempts is the record of one pipeline's tries.
type attempts struct {
	failures int
	// fault is the last failure, unless the pipeline has started since.
	fault error
}

// try runs a pipeline once, and reports whether it failed.
func (a *attempts) try(ctx context.Context, p Pipeline, owned Owned, started func()) (failed bool) {
	began := make(chan time.Time, 1)
	err := owned.Run(ctx, func() {
		select {
		case began <- time.Now():
			started()
		default:
		}
	})
	failedStart := err != nil && len(began) == 0 && ctx.Err() == nil
	if failedStart && p.ReportFailedStart != nil {
		if err := p.ReportFailedStart(ctx, err); err != nil {
			p.Log.Debug("could not report the failed start", "error", err)
		}
	}
	if len(began) > 0 {
		if a.fault = nil; time.Since(<-began) > steadyAfter {
			a.failures = 0
		}
	}
	if err != nil {
		a.failures, a.fault = a.failures+1, err
	}
	return err != nil
}

// pause doubles with each failure. It is jittered so that two copies that
// collide do not collide again.
func (a *attempts) pause() time.Duration {
	const mostDoublings = 10
	pause := min(firstPause<<min(a.failures-1, mostDoublings), longestPause)
	return (pause/2 + rand.N(pause/2)).Round(time.Millisecond)
}

// sleep reports whether ctx outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
