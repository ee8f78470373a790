package cli

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// startGate lets only a few pipelines start at once, as a thousand logins would time out.
type startGate struct {
	starting chan struct{}
	// finished counts the starts that have ended by themselves.
	finished atomic.Int64
}

func newStartGate() *startGate {
	const atOnce = 16
	return &startGate{starting: make(chan struct{}, atOnce)}
}

// enter waits for a turn, or for ctx to end. The caller calls done, once or more, when its start has ended.
//
// A start loses its turn if none ends for a while, so that a server that hangs does not hold up the others.
// While some do end, the servers are only slow, and more starts would make them slower.
func (g *startGate) enter(ctx context.Context) (done func()) {
	const patience = 5 * time.Second
	select {
	case g.starting <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	ended := make(chan struct{})
	go func() {
		defer func() { <-g.starting }()
		for seen := int64(-1); seen != g.finished.Load(); {
			seen = g.finished.Load()
			select {
			case <-ended:
				g.finished.Add(1)
				return
			case <-time.After(patience):
			}
		}
	}()
	return sync.OnceFunc(func() { close(ended) })
}
