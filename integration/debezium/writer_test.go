package debezium_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// writer is an application that writes beside a takeover. It gets only a few transactions
// ahead of the test, since a slow machine would otherwise be given ever more to do.
type writer struct {
	allowed atomic.Int32
	// stop fails the test if a transaction has failed.
	stop func()
}

func startWriter(t *testing.T, transact func(context.Context) error) *writer {
	t.Helper()
	w, stopped, result := &writer{}, make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(result)
		for {
			select {
			case <-stopped:
				return
			case <-time.After(100 * time.Millisecond):
			}
			if w.allowed.Add(-1) < 0 {
				continue
			}
			if err := transact(context.WithoutCancel(t.Context())); err != nil {
				result <- err
				return
			}
		}
	}()
	w.stop = sync.OnceFunc(func() {
		close(stopped)
		if err := <-result; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(w.stop)
	return w
}

// goOn has it write for about another second.
func (w *writer) goOn() { w.allowed.Store(10) }
