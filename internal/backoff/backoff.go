// Package backoff pauses between the tries of an operation.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Sleep waits for a duration. It returns ctx's error as soon as ctx ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Pause returns how long to wait after some failures in a row. Its limit is first
// after one failure, and doubles with each further one, up to longest. The pause
// is a random time in the upper half of that limit, so that two processes which
// have collided do not collide again.
func Pause(first, longest time.Duration, failures int) time.Duration {
	limit := first
	for n := 1; n < failures && limit < longest; n++ {
		limit *= 2
	}
	limit = min(limit, longest)
	return limit - rand.N(limit/2+1)
}

// Backoff counts the failures for a loop that has no count of its own.
type Backoff struct {
	// First and Longest are as in Pause.
	First, Longest time.Duration

	failures int
}

// Wait counts a failure, and sleeps for the Pause that follows it.
func (b *Backoff) Wait(ctx context.Context) error {
	b.failures++
	return Sleep(ctx, Pause(b.First, b.Longest, b.failures))
}

// Reset forgets the failures, so that the next pause is a first one.
func (b *Backoff) Reset() { b.failures = 0 }
