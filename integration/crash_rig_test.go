package integration_test

import (
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

// crashBatchRows is small, so that the workload has many larger transactions.
const crashBatchRows = 40

// crashRig is the ledger's workload on real Kafka, and a way to stop ctcast at
// chosen points of its conversation with the broker.
type crashRig struct {
	*harness.Env
	t        *testing.T
	random   *rand.Rand
	workload *ledger.Workload
	// stopWriting ends the writes that keepWriting began.
	stopWriting func() error
	// kills counts all kills, and killsInside those that left a transaction open.
	kills, killsInside int
}

// newCrashRig creates the workload's tables, empty and without CDC.
func newCrashRig(t *testing.T, options ...harness.Option) *crashRig {
	t.Helper()
	seed := uint64(1)
	if text := os.Getenv("CTCAST_TEST_SEED"); text != "" {
		var err error
		if seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatalf("CTCAST_TEST_SEED: %v", err)
		}
	}
	t.Logf("seed %d", seed)
	r := &crashRig{Env: harness.New(t, append(options, harness.RealKafka())...), t: t, random: rand.New(rand.NewPCG(seed, 1))}
	var err error
	r.workload, err = ledger.Create(t.Context(), r.DB, seed, crashBatchRows)
	r.must(err)
	r.Set("batch-rows", strconv.Itoa(crashBatchRows))
	// Only the end of a Kafka transaction can tear one of the source's, so there are to be many.
	r.Set("batches-per-commit", "2")
	r.Set("partitions", "4")
	return r
}

// newStreamingRig returns a pipeline that owes every change of the workload,
// which is running. No copy of ctcast is.
func newStreamingRig(t *testing.T) *crashRig {
	t.Helper()
	r := newCrashRig(t)
	r.enableCDC()
	r.Set("snapshot", "never")
	r.Stream().Stop()
	r.must(r.workload.Fill(t.Context()))
	r.keepWriting()
	return r
}

func (r *crashRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *crashRig) enableCDC() {
	r.t.Helper()
	for _, table := range ledger.Tables() {
		r.EnableCDC(table)
	}
}

func (r *crashRig) keepWriting() {
	r.stopWriting = r.workload.Start(r.t.Context(), 20*time.Millisecond)
	r.t.Cleanup(func() { _ = r.stopWriting() }) // settle reports the error
}

// settle ends the writes, lets a running copy publish them all and stop, and
// returns what happened.
func (r *crashRig) settle(running *harness.Process) ledger.History {
	r.t.Helper()
	r.must(r.stopWriting())
	r.AwaitCaughtUp()
	running.Stop()
	history := ledger.Observe(r.t, r.Env, r.workload, crashBatchRows)
	records := 0
	for _, log := range history.Logs {
		records += len(log)
	}
	r.t.Logf("%d source transactions, %d records", len(history.Ledger), records)
	return history
}

// hurry returns flags for the stretches without faults, so that a slow machine
// does not fall ever further behind the workload.
func hurry() []string { return []string{"--batch-rows", "2000", "--chunk-rows", "300"} }

// catchUp runs a copy until it has published every commit made so far.
func (r *crashRig) catchUp() {
	r.t.Helper()
	running := r.Stream(hurry()...)
	r.AwaitCaughtUp()
	running.Stop()
}

// gatedCopy is a `ctcast run` whose Kafka requests each wait for the test.
type gatedCopy struct {
	*harness.Process
	rig      *crashRig
	requests chan gatedRequest
	// open lets every request through, now and later, except one that holdAt returned.
	open func()
}

type gatedRequest struct {
	key  kmsg.Key
	fate chan<- harness.Fate
}

func (r *crashRig) startGated(flags ...string) *gatedCopy {
	r.t.Helper()
	opened := make(chan struct{})
	c := &gatedCopy{rig: r, requests: make(chan gatedRequest), open: sync.OnceFunc(func() { close(opened) })}
	proxy := r.ProxyKafka()
	proxy.OnRequest(func(key kmsg.Key) harness.Fate {
		fate := make(chan harness.Fate, 1)
		select {
		case c.requests <- gatedRequest{key, fate}:
		case <-opened:
			return harness.Deliver
		case <-r.t.Context().Done():
		}
		select {
		case decided := <-fate:
			return decided
		case <-r.t.Context().Done():
			return harness.LoseRequest
		}
	})
	c.Process = r.Start(append([]string{"run", "--brokers", proxy.URL}, flags...)...)
	return c
}

// holdAt delivers requests until it comes to a wanted one, and returns that undecided.
func (c *gatedCopy) holdAt(what string, wanted func(kmsg.Key) bool) gatedRequest {
	c.rig.t.Helper()
	var request gatedRequest
	c.rig.Await(what, func() bool {
		for turn := time.After(time.Second); ; {
			select {
			case request = <-c.requests:
				if wanted(request.key) {
					return true
				}
				request.fate <- harness.Deliver
			case <-turn:
				return false
			}
		}
	})
	return request
}

func (c *gatedCopy) holdCommit() gatedRequest {
	c.rig.t.Helper()
	return c.holdAt("a commit", func(key kmsg.Key) bool { return key == kmsg.EndTxn })
}

// holdSecondWrite holds the first request that adds to an open transaction, or ends it.
func (c *gatedCopy) holdSecondWrite() gatedRequest {
	c.rig.t.Helper()
	writes := 0
	return c.holdAt("a write to an open transaction", func(key kmsg.Key) bool {
		if key == kmsg.Produce {
			writes++
		}
		return key == kmsg.EndTxn || key == kmsg.Produce && writes > 1 && c.rig.TransactionOpen()
	})
}

func (c *gatedCopy) passCommits(n int) {
	c.rig.t.Helper()
	for range n {
		c.holdCommit().fate <- harness.Deliver
	}
}

// kill kills the copy, and asks Kafka whether it left a transaction open. That
// must be its own, so it must have fenced its predecessor.
func (c *gatedCopy) kill() {
	c.rig.t.Helper()
	c.Kill()
	c.rig.kills++
	if c.rig.TransactionOpen() {
		c.rig.killsInside++
	}
}

// killRepeatedly starts and kills n copies, each at a seeded moment. Seven of
// every ten moments are inside a transaction by construction.
func (r *crashRig) killRepeatedly(n int, afterEach func()) {
	r.t.Helper()
	moments := []func(*gatedCopy){
		killWhileWriting, killBeforeCommit, killDuringCommit, killWhileStarting, killWhileWriting,
		killAtAnyTime, killBeforeCommit, killDuringCommit, killWhileWriting, killAtAnyTime,
	}
	for range n {
		moments[r.kills%len(moments)](r.startGated())
		afterEach()
	}
}

// warmUp lets a copy claim the pipeline, and then commit up to three batches.
func (c *gatedCopy) warmUp() { c.passCommits(1 + c.rig.random.IntN(4)) }

func killWhileStarting(c *gatedCopy) {
	left := c.rig.random.IntN(30)
	held := c.holdAt("a request", func(key kmsg.Key) bool {
		left--
		return left < 0 || key == kmsg.EndTxn
	})
	c.Kill()
	c.rig.kills++
	held.fate <- harness.Deliver
}

func killWhileWriting(c *gatedCopy) {
	c.warmUp()
	held := c.holdSecondWrite()
	c.kill()
	held.fate <- harness.LoseRequest
}

func killBeforeCommit(c *gatedCopy) {
	c.warmUp()
	held := c.holdCommit()
	c.kill()
	held.fate <- harness.LoseRequest
}

// killDuringCommit lets the commit arrive after its sender has died.
func killDuringCommit(c *gatedCopy) {
	c.warmUp()
	held := c.holdCommit()
	c.kill()
	held.fate <- harness.Deliver
}

func killAtAnyTime(c *gatedCopy) {
	c.warmUp()
	c.open()
	time.Sleep(time.Duration(c.rig.random.Int64N(int64(40 * time.Millisecond))))
	c.kill()
}

func (r *crashRig) wantKills(n int) {
	r.t.Helper()
	r.t.Logf("%d kills, %d inside an open Kafka transaction", r.kills, r.killsInside)
	if r.kills < n || r.killsInside <= r.kills/2 {
		r.t.Errorf("want %d kills, most of them inside a transaction", n)
	}
}
