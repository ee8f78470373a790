package backoff

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesDoubleUpToTheLongestAndAreJittered(t *testing.T) {
	limits := map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 3: 4 * time.Second, 4: 5 * time.Second, math.MaxInt: 5 * time.Second}
	for failures, limit := range limits {
		seen := map[time.Duration]bool{}
		for range 100 {
			pause := Pause(time.Second, 5*time.Second, failures)
			if pause < limit/2 || pause > limit {
				t.Fatalf("after %d failures the pause is %v, want %v to %v", failures, pause, limit/2, limit)
			}
			seen[pause] = true
		}
		if len(seen) == 1 {
			t.Errorf("after %d failures every pause is the same", failures)
		}
	}
}

func TestWaitsGrowUntilReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Backoff{First: time.Second, Longest: time.Hour}
		wait := func() time.Duration {
			began := time.Now()
			if err := b.Wait(t.Context()); err != nil {
				t.Fatal(err)
			}
			return time.Since(began)
		}
		wait()
		wait()
		if third := wait(); third < 2*time.Second {
			t.Errorf("the third wait took %v, want at least 2s", third)
		}
		b.Reset()
		if first := wait(); first > time.Second {
			t.Errorf("the wait after Reset took %v, want at most 1s", first)
		}
	})
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		err := Sleep(ctx, time.Hour)
		if slept := time.Since(began); !errors.Is(err, context.DeadlineExceeded) || slept != time.Second {
			t.Errorf("Sleep returned %v after %v, want the context's error after 1s", err, slept)
		}
	})
}
