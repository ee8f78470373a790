package producer

import (
	"context"
	"math/rand/v2"
	"time"
)

// backoff is a pause that doubles each time. It is jittered so that two copies
// that collide do not collide again.
type backoff struct{ next time.Duration }

func (b *backoff) reset() { b.next = 0 }

func (b *backoff) wait(ctx context.Context) error {
	const first, longest = 100 * time.Millisecond, 5 * time.Second
	b.next = min(max(first, 2*b.next), longest)
	select {
	case <-time.After(b.next/2 + rand.N(b.next/2)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
