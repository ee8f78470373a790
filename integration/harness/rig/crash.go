package rig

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

// workloadBatchRows is small, so that the workload has many larger transactions.
const workloadBatchRows = 40

// Crash is the ledger's workload on real Kafka, and a way to stop ctcast at
// chosen points of its conversation with the broker.
type Crash struct {
	*Rig
	Seed     uint64
	random   *rand.Rand
	Workload *ledger.Workload
	// stopWriting ends the writes that KeepWriting began.
	stopWriting func() error
	// kills counts all kills, and killsInside those that left a transaction open.
	kills, killsInside int
}

// NewCrash creates the workload's tables, empty and without CDC.
func NewCrash(t *testing.T, options ...harness.Option) *Crash {
	t.Helper()
	seed := uint64(1)
	if text := os.Getenv("CTCAST_TEST_SEED"); text != "" {
		var err error
		seed, err = strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatalf("CTCAST_TEST_SEED: %v", err)
		}
	}
	t.Logf("seed %d", seed)
	r := &Crash{Rig: On(t, harness.New(t, append(options, harness.RealKafka())...)), Seed: seed, random: rand.New(rand.NewPCG(seed, 1))}
	var err error
	r.Workload, err = ledger.Create(t.Context(), r.DB, seed, workloadBatchRows)
	r.Must(err)
	r.Set("batch-rows", strconv.Itoa(workloadBatchRows))
	// Only the end of a Kafka transaction can tear one of the source's, so there are to be many.
	r.Set("batches-per-commit", "2")
	r.Set("partitions", "4")
	return r
}

// NewStreamingCrash returns a rig whose workload is running, and whose pipeline must
// publish every change of it. No copy of ctcast runs yet.
func NewStreamingCrash(t *testing.T) *Crash {
	t.Helper()
	r := NewCrash(t)
	r.CaptureWorkload()
	r.Set("snapshot", "never")
	r.Stream().Stop()
	r.Must(r.Workload.Fill(t.Context()))
	r.KeepWriting()
	return r
}

// CaptureWorkload enables CDC for the workload's tables.
func (r *Crash) CaptureWorkload() {
	r.T.Helper()
	for _, table := range ledger.Tables() {
		r.EnableCDC(table)
	}
}

// KeepWriting runs the workload until Finish.
func (r *Crash) KeepWriting() {
	r.stopWriting = r.Workload.Start(r.T.Context(), 20*time.Millisecond)
	r.T.Cleanup(func() { _ = r.stopWriting() }) // Finish reports the error
}

// Finish ends the writes, lets a running copy publish them all and stop, and
// returns what happened.
func (r *Crash) Finish(running *harness.Process) ledger.History {
	r.T.Helper()
	r.Must(r.stopWriting())
	r.AwaitCaughtUp()
	running.Stop()
	history := ledger.Observe(r.T, r.Env, r.Workload, workloadBatchRows)
	records := 0
	for _, log := range history.Logs {
		records += len(log)
	}
	r.T.Logf("%d source transactions, %d records", len(history.Ledger), records)
	return history
}

// CatchUpFlags returns flags for the stretches without faults, so that a slow machine
// does not fall ever further behind the workload.
func CatchUpFlags() []string { return []string{"--batch-rows", "2000", "--chunk-rows", "300"} }

// PublishAll runs a copy until it has published every commit made so far.
func (r *Crash) PublishAll() {
	r.T.Helper()
	running := r.Stream(CatchUpFlags()...)
	r.AwaitCaughtUp()
	running.Stop()
}

// GatedCopy is a `ctcast run` whose Kafka requests each wait for the test.
type GatedCopy struct {
	*harness.Process
	Rig      *Crash
	requests chan GatedRequest
	// Open lets every request through, now and later, except one that HoldAt returned.
	Open func()
}

// GatedRequest is a Kafka request that waits until the test sends its fate.
type GatedRequest struct {
	Key  kmsg.Key
	Fate chan<- harness.Fate
}

// StartGated starts `ctcast run` behind a proxy that keeps each Kafka request back.
func (r *Crash) StartGated(flags ...string) *GatedCopy {
	r.T.Helper()
	opened := make(chan struct{})
	c := &GatedCopy{Rig: r, requests: make(chan GatedRequest), Open: sync.OnceFunc(func() { close(opened) })}
	proxy := r.ProxyKafka()
	proxy.OnRequest(func(key kmsg.Key) harness.Fate {
		fate := make(chan harness.Fate, 1)
		select {
		case c.requests <- GatedRequest{key, fate}:
		case <-opened:
			return harness.Deliver
		case <-r.T.Context().Done():
		}
		select {
		case decided := <-fate:
			return decided
		case <-r.T.Context().Done():
			return harness.LoseRequest
		}
	})
	c.Process = r.Start(append([]string{"run", "--brokers", proxy.URL}, flags...)...)
	return c
}

// HoldAt delivers requests until it comes to a wanted one, and returns that undecided.
func (c *GatedCopy) HoldAt(what string, wanted func(kmsg.Key) bool) GatedRequest {
	c.Rig.T.Helper()
	var request GatedRequest
	c.Rig.Await(what, func() bool {
		for turn := time.After(time.Second); ; {
			select {
			case request = <-c.requests:
				if wanted(request.Key) {
					return true
				}
				request.Fate <- harness.Deliver
			case <-turn:
				return false
			}
		}
	})
	return request
}

// HoldCommit delivers requests up to the next commit, and returns that undecided.
func (c *GatedCopy) HoldCommit() GatedRequest {
	c.Rig.T.Helper()
	return c.HoldAt("a commit", func(key kmsg.Key) bool { return key == kmsg.EndTxn })
}

// HoldSecondWrite holds the first request that adds to an open transaction, or ends it.
func (c *GatedCopy) HoldSecondWrite() GatedRequest {
	c.Rig.T.Helper()
	writes := 0
	return c.HoldAt("a write to an open transaction", func(key kmsg.Key) bool {
		if key == kmsg.Produce {
			writes++
		}
		return key == kmsg.EndTxn || key == kmsg.Produce && writes > 1 && c.Rig.TransactionOpen()
	})
}

// PassCommits delivers requests until n commits have passed.
func (c *GatedCopy) PassCommits(n int) {
	c.Rig.T.Helper()
	for range n {
		c.HoldCommit().Fate <- harness.Deliver
	}
}

// KillAndCount kills the copy, and counts whether it left a Kafka transaction open. The
// copy must have fenced its predecessor, or the transaction could be that one's.
func (c *GatedCopy) KillAndCount() {
	c.Rig.T.Helper()
	c.Kill()
	c.Rig.kills++
	if c.Rig.TransactionOpen() {
		c.Rig.killsInside++
	}
}

// KillRepeatedly starts and kills n copies, each at a seeded moment. Seven of
// every ten moments are inside a transaction by construction.
func (r *Crash) KillRepeatedly(n int, afterEach func()) {
	r.T.Helper()
	moments := []func(*GatedCopy){
		killWhileWriting, killBeforeCommit, killDuringCommit, killWhileStarting, killWhileWriting,
		killAtAnyTime, killBeforeCommit, killDuringCommit, killWhileWriting, killAtAnyTime,
	}
	for range n {
		moments[r.kills%len(moments)](r.StartGated())
		afterEach()
	}
}

// WarmUp lets a copy claim the pipeline, and then commit up to three batches.
func (c *GatedCopy) WarmUp() { c.PassCommits(1 + c.Rig.random.IntN(4)) }

func killWhileStarting(c *GatedCopy) {
	left := c.Rig.random.IntN(30)
	held := c.HoldAt("a request", func(key kmsg.Key) bool {
		left--
		return left < 0 || key == kmsg.EndTxn
	})
	c.Kill()
	c.Rig.kills++
	held.Fate <- harness.Deliver
}

func killWhileWriting(c *GatedCopy) {
	c.WarmUp()
	held := c.HoldSecondWrite()
	c.KillAndCount()
	held.Fate <- harness.LoseRequest
}

func killBeforeCommit(c *GatedCopy) {
	c.WarmUp()
	held := c.HoldCommit()
	c.KillAndCount()
	held.Fate <- harness.LoseRequest
}

// killDuringCommit lets the commit arrive after its sender has died.
func killDuringCommit(c *GatedCopy) {
	c.WarmUp()
	held := c.HoldCommit()
	c.KillAndCount()
	held.Fate <- harness.Deliver
}

func killAtAnyTime(c *GatedCopy) {
	c.WarmUp()
	c.Open()
	time.Sleep(time.Duration(c.Rig.random.Int64N(int64(40 * time.Millisecond))))
	c.KillAndCount()
}

// WantKills checks that there were at least n kills, and most of them inside a Kafka
// transaction.
func (r *Crash) WantKills(n int) {
	r.T.Helper()
	r.T.Logf("%d kills, %d inside an open Kafka transaction", r.kills, r.killsInside)
	if r.kills < n || r.killsInside <= r.kills/2 {
		r.T.Errorf("want %d kills, most of them inside a transaction", n)
	}
}
