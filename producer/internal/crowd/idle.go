// Package crowd lets the many pipelines of one process make do with little: those
// that are idle slow down, and only a few load tables or read a backlog at once.
package crowd

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// However idle a pipeline is, it slows down to no more than these intervals.
const (
	LongestPoll  = 1500 * time.Millisecond
	LongestCheck = time.Minute
)

// Idleness knows whether one pipeline is idle, and stretches its intervals while it is.
// It is safe for concurrent use.
type Idleness struct {
	after    time.Duration
	slowdown func() int
	// phase spreads the pipelines over an interval.
	phase    int64
	activeAt atomic.Pointer[time.Time]
}

// NewIdleness takes how long a pipeline must have had nothing to do, and how many times longer its intervals then get.
func NewIdleness(after time.Duration, slowdown func() int) *Idleness {
	i := &Idleness{after: after, slowdown: slowdown, phase: rand.Int64N(1 << 20)}
	i.Wake()
	return i
}

// Wake says that the pipeline has something to do.
func (i *Idleness) Wake() { i.activeAt.Store(new(time.Now())) }

// Factor returns how many times longer an interval is just now.
func (i *Idleness) Factor(interval, longest time.Duration) int64 {
	if time.Since(*i.activeAt.Load()) < i.after {
		return 1
	}
	return i.IdleFactor(interval, longest)
}

// IdleFactor returns what Factor will, once the pipeline is idle.
func (i *Idleness) IdleFactor(interval, longest time.Duration) int64 {
	return max(1, min(int64(i.slowdown()), int64(longest/interval)))
}

// Next returns when to repeat something that was last done at some time.
//
// An idle pipeline keeps to its own phase of the stretched interval, so that pipelines
// which started together do not stay together. Phases are a few steps apart, because
// waking a process costs more than a poll does.
func (i *Idleness) Next(last time.Time, interval, longest time.Duration) time.Time {
	const step = 50 * time.Millisecond
	factor := i.Factor(interval, longest)
	if factor == 1 {
		return last.Add(interval)
	}
	period := time.Duration(factor) * interval
	passed := (time.Duration(last.UnixNano()) + time.Duration(i.phase)*step) % period
	return last.Add(max(interval, period-passed))
}

// Ticks picks, of the ticks of a short interval, those at which work is due.
type Ticks struct {
	idleness *Idleness
	interval time.Duration
	// count is the number of the last tick. Work was promised by that numbered deadline.
	count, deadline int64
}

// Ticks is for work that was done just now, and that promised to be repeated after one interval.
func (i *Idleness) Ticks(interval time.Duration) *Ticks {
	return &Ticks{idleness: i, interval: interval, count: i.phase, deadline: i.phase + 1}
}

// Tick reports whether work is due, and if so how long it may be until it is due again.
func (t *Ticks) Tick() (due bool, within time.Duration) {
	t.count++
	factor := t.idleness.Factor(t.interval, LongestCheck)
	if t.count%factor != 0 && t.count < t.deadline {
		return false, 0
	}
	t.deadline = t.count + factor
	return true, time.Duration(factor) * t.interval
}
