package crowd

import (
	"testing"
	"testing/synctest"
	"time"
)

func tenfold() *Idleness { return NewIdleness(10*time.Second, func() int { return 10 }) }

func TestIntervalsStretchOnlyWhileIdleAndOnlyUpToTheirLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := tenfold()
		want := func(interval time.Duration, factor int64) {
			t.Helper()
			if got := i.Factor(interval, time.Second); got != factor {
				t.Errorf("%v gets %d times longer, want %d", interval, got, factor)
			}
		}
		want(100*time.Millisecond, 1)
		time.Sleep(10 * time.Second)
		want(10*time.Millisecond, 10)
		want(300*time.Millisecond, 3)
		want(5*time.Second, 1)
		i.Wake()
		want(10*time.Millisecond, 1)
	})
}

func TestIdlePipelinesPollOnceASecondAndNotAllAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const poll = 100 * time.Millisecond
		all := make([]*Idleness, 200)
		for n := range all {
			all[n] = tenfold()
			all[n].phase = int64(n)
		}
		time.Sleep(time.Minute)
		together := map[time.Time]int{}
		for _, i := range all {
			first := i.Next(time.Now(), poll, time.Second)
			second := i.Next(first, poll, time.Second)
			if third := i.Next(second, poll, time.Second); time.Until(first) > time.Second || third.Sub(second) != time.Second {
				t.Fatalf("polls at %v, %v and %v", first, second, third)
			}
			together[second]++
		}
		if len(together) != 20 {
			t.Errorf("the polls fall on %d moments: %v", len(together), together)
		}
	})
}

func TestAReportIsNeverLaterThanTheLastOnePromised(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const interval = 10 * time.Second
		for phase := range int64(6) {
			i := tenfold()
			i.phase = phase
			ticks, promised, reports := i.Ticks(interval), time.Now().Add(interval), 0
			for tick := range 120 {
				time.Sleep(interval)
				woken := tick == 60
				if woken {
					i.Wake()
				}
				due, within := ticks.Tick()
				if !due && (woken || !time.Now().Before(promised)) {
					t.Fatalf("no report at tick %d", tick)
				}
				if due {
					promised = time.Now().Add(within)
					reports++
				}
			}
			if reports > 24 {
				t.Errorf("%d reports in 20 minutes", reports)
			}
		}
	})
}

func TestAPermitIsKeptUntilItIsReturned(t *testing.T) {
	one := make(Permits, 1)
	first, second := &Permit{Of: one}, &Permit{Of: one}
	took, keeps := first.TryTake(), first.TryTake()
	second.Return()
	if !took || !keeps || second.TryTake() || !second.Awaited() {
		t.Fatal("the first should have the permit, and the second not")
	}
	first.Return()
	if !second.TryTake() || first.TryTake() || !new(Permit).TryTake() {
		t.Fatal("the second should have the permit, and a pipeline without a fleet need none")
	}
}
