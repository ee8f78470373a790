package fleet

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctcast/ctcast/producer"
)

const patience = 10 * time.Second

// holding returns a share that has been given one pipeline, named p.
func holding(t *testing.T, run func(context.Context, func()) error) *share {
	t.Helper()
	s := newShare(t.Context(), []Pipeline{{
		Name: "p", Log: slog.New(slog.DiscardHandler),
		Own: func() Owned { return Owned{Run: run, Stalled: func() bool { return false }, Release: func() {}} },
	}}, patience)
	s.become([]string{"p"}, 1)
	t.Cleanup(func() { s.finish() })
	return s
}

func TestAReplacedPipelineComesBackOnlyOnAFreshAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int32
		s := holding(t, func(context.Context, func()) error { tries.Add(1); return producer.ErrReplaced })
		_, confirmStale := s.beginRequest()
		time.Sleep(time.Hour)
		confirmStale()
		if synctest.Wait(); tries.Load() != 1 {
			t.Fatalf("%d tries before the group answered", tries.Load())
		}
		_, confirm := s.beginRequest()
		confirm()
		if synctest.Wait(); tries.Load() != 2 {
			t.Fatalf("%d tries after the group answered", tries.Load())
		}
	})
}

func TestACopyOffersToHandOnWhatKeepsFailingUntilItStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := 0
		s := holding(t, func(ctx context.Context, started func()) error {
			if tries++; tries <= maxTries {
				return errors.New("down")
			}
			started()
			<-ctx.Done()
			return nil
		})
		for try := 1; try <= maxTries+1; try++ {
			time.Sleep(longestPause)
			changed, confirm := s.beginRequest()
			if _, gaveUp := s.offer().FailedAgo["p"]; gaveUp != (try == maxTries) || changed != gaveUp {
				t.Errorf("after try %d: gave up %v, and tells the group %v", try, gaveUp, changed)
			}
			confirm()
		}
	})
}

func TestAPipelineIsHeldWhileItStopsButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := holding(t, func(context.Context, func()) error { time.Sleep(3 * patience); return nil })
		s.become(nil, 2)
		p := []string{"p"}
		time.Sleep(time.Second)
		for _, want := range [][2][]string{{p, p}, {nil, nil}, {nil, nil}, {p, nil}} {
			if got := s.offer(); !reflect.DeepEqual([2][]string{got.Pipelines, got.Holds}, want) {
				t.Errorf("offers %v and holds %v, want %v", got.Pipelines, got.Holds, want)
			}
			time.Sleep(patience)
		}
	})
}
