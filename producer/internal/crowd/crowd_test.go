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

func TestPermitsGoToThoseWhoAskedFirst(t *testing.T) {
	one, woken := NewPermits(1), ""
	claim := func(name string) *Permit { return &Permit{Of: one, Granted: func() { woken += name }} }
	a, b, c, d := claim("a"), claim("b"), claim("c"), claim("d")
	took, keeps := a.TryTake(), a.TryTake()
	b.Return()
	if !took || !keeps || b.TryTake() || c.TryTake() || d.TryTake() || b.TryTake() || !b.Awaited() {
		t.Fatal("a should have the permit, and the others wait")
	}
	c.Return()
	for _, holder := range []*Permit{a, b, d, a} {
		if !holder.Held() || holder.Awaited() {
			t.Fatalf("the wrong one has the permit after %q were woken", woken)
		}
		holder.Return()
		if woken == "b" && a.TryTake() {
			t.Fatal("a has jumped the queue")
		}
	}
	if woken != "bda" || !c.TryTake() || !new(Permit).TryTake() {
		t.Fatalf("%q were woken; then the permit should be free, and a pipeline without a fleet need none", woken)
	}
}

func TestAPermitIsOverdueOnlyIfOthersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one := NewPermits(1)
		holder, other := &Permit{Of: one}, &Permit{Of: one}
		holder.TryTake()
		time.Sleep(time.Second)
		alone := holder.Overdue(time.Second)
		other.TryTake()
		if alone || !holder.Overdue(time.Second) || holder.Overdue(2*time.Second) || other.Overdue(0) {
			t.Error("only the holder should be overdue, after its time and once the other waits")
		}
	})
}
