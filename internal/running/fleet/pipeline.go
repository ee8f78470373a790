// Package fleet keeps several pipelines running: all in this process, or shared
// among processes through a Kafka consumer group. The group only says who should
// run what. Transactional fencing is what keeps two processes from both publishing.
package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/ctcast/ctcast/internal/backoff"
)

const (
	firstPause, longestPause = 250 * time.Millisecond, 30 * time.Second
	// steadyAfter is how long a pipeline must have run for its earlier failures not to count.
	steadyAfter = time.Minute
	// maxTries is how often a pipeline fails before it is handed on, or a job gives up on it.
	maxTries = 3
)

// Pipeline is something to keep running.
type Pipeline struct {
	Name string
	Log  *slog.Logger
	// Own is called when the pipeline is assigned to this process.
	Own func() Owned
	// ReportFailedStart, if set, is called for each try that failed before it had started.
	ReportFailedStart func(ctx context.Context, cause error) error
	// Sole, if set, reports whether the process has no other work, and so should end if this fails.
	Sole func() bool
}

// List is the pipelines of a process. One with the name of an earlier one is the same.
type List struct {
	First []Pipeline
	// Later is nil if the list cannot change. Each list that it delivers replaces the last.
	Later <-chan []Pipeline
}

// Owned is a pipeline that is assigned to this process, until Release.
type Owned struct {
	// Run makes one try. It calls started once it has fenced any earlier producer,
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
		a.fault = nil
		if time.Since(<-began) > steadyAfter {
			a.failures = 0
		}
	}
	if err != nil {
		a.failures++
		a.fault = err
	}
	return err != nil
}

func (a *attempts) pause() time.Duration {
	return backoff.Pause(firstPause, longestPause, a.failures).Round(time.Millisecond)
}
