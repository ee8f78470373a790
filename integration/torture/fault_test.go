package torture_test

import (
	"context"
	"math/rand/v2"
	"time"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 2 * time.Minute

// fault is one fault, from its preparation until it has ended. It must wait only
// through its own methods, which let the others go on.
type fault struct {
	*schedule
	kind
	random *rand.Rand
	// victim is the pipeline that it aims at.
	victim *pipeline
	table  *table
	member *member
	// extra comes on top of this fault, without waiting for progress, and does not count.
	extra *fault
	onTop bool
	// requestsEnd is an offset after that of its request to the pipeline.
	requestsEnd int64
	// at is when it struck.
	at     time.Time
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
}

func (f *fault) clashes(other *fault) bool {
	switch {
	case f.target != other.target, f.target == aTable:
		return false
	case f.target == aCopy:
		return !f.onTop
	}
	return f.target.shared() || f.victim == other.victim
}

// awaitWork waits until the victim has made progress since its last fault.
func (f *fault) awaitWork() {
	if f.onTop {
		f.sleep(0, time.Second)
		return
	}
	aims := f.random.IntN(3) > 0
	f.await("the pipeline to work", func() bool {
		return f.victim.watch.workingSince(f.struck[f.victim]) && (!aims || f.victim.watch.inTransaction())
	})
}

// strike returns at the moment for the fault to be applied.
func (f *fault) strike() {
	f.awaitWork()
	f.record()
}

func (f *fault) record() {
	f.at = time.Now()
	for _, p := range f.pipelines {
		if p == f.victim || f.target.shared() {
			f.struck[p] = f.at
		}
	}
	if f.onTop {
		f.schedule.onTop++
		f.log("comes on top")
		return
	}
	f.counted = append(f.counted, f)
	f.log("strikes")
	if f.extra != nil {
		f.extra.victim, f.extras = f.victim, append(f.extras, f.extra)
	}
}

// log gives the time as ctcast's own logs do.
func (f *fault) log(what string) {
	where := f.victim.Name
	if f.table != nil {
		where += " " + f.table.name
	}
	f.t.Logf("%s #%d %s: %s %s", time.Now().Format("15:04:05.000"), len(f.counted), where, f.name, what)
}

func (f *fault) await(what string, done func() bool) {
	for began := time.Now(); !done(); f.yield(struct{}{}) {
		if time.Since(began) > patience {
			f.log("is stuck")
			f.t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func (f *fault) between(least, most time.Duration) time.Duration {
	return least + time.Duration(f.random.Int64N(int64(most-least)))
}

func (f *fault) sleep(least, most time.Duration) {
	until := time.Now().Add(f.between(least, most))
	f.await("a pause to end", func() bool { return time.Now().After(until) })
}

// linger lets a fault last for a moment, or now and then past ctcast's timeouts.
func (f *fault) linger() {
	if f.random.IntN(4) == 0 {
		f.sleep(timeout, timeout+time.Second)
	} else {
		f.sleep(50*time.Millisecond, time.Second)
	}
}

// offload runs a call that may block.
func (f *fault) offload(what string, call func(context.Context) error) {
	result := make(chan error, 1)
	go func() { result <- call(f.t.Context()) }()
	f.await(what, func() bool { return len(result) > 0 })
	if err := <-result; err != nil {
		f.t.Fatalf("%s: %v", what, err)
	}
}
