package integration_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

func TestCrashKillsLoseAndRepeatNothing(t *testing.T) {
	r := newStreamingRig(t)
	// The first transaction is so large that all kills could fall inside it.
	r.killRepeatedly(5, func() {})
	r.catchUp()
	r.killRepeatedly(25, func() {})
	r.wantKills(30)

	history := r.settle(r.Start("run"))
	history.Verify(t)
	wantEveryKindOfChange(t, history)
	aborted := 0
	for table, committed := range history.Logs {
		aborted += len(r.UncommittedRecords(r.Topic(table))) - len(committed)
	}
	if t.Logf("%d aborted records", aborted); aborted <= 0 {
		t.Error("no kill cost a record")
	}
}

// wantEveryKindOfChange keeps the checkers from passing for lack of material.
func wantEveryKindOfChange(t *testing.T, h ledger.History) {
	t.Helper()
	// An insert that inherits from a delete of its transaction is a deferred
	// update if it has that row's key and note, and a key change if it has its slot.
	deleted, epochs := map[string]bool{}, map[int16]bool{}
	trace := func(e harness.Event, row harness.Row, fields ...string) string {
		text := e.Transaction.Text("id")
		for _, field := range fields {
			text += " " + field + "=" + row.Text(field)
		}
		return text
	}
	for _, e := range h.Logs[ledger.Hot] {
		epochs[e.Record.ProducerEpoch] = true
		if e.Op == "d" {
			deleted[trace(e, e.Before, "id", "note")], deleted[trace(e, e.Before, "slot")] = true, true
		}
	}
	var updates, deferred, moved int
	for _, e := range h.Logs[ledger.Hot] {
		switch {
		case e.Op == "u":
			updates++
		case e.Op == "c" && deleted[trace(e, e.After, "slot")]:
			moved++
		case e.Op == "c" && deleted[trace(e, e.After, "id", "note")]:
			deferred++
		}
	}
	large := slices.ContainsFunc(h.Ledger[1:], func(steps ledger.Transaction) bool { return len(steps) > 2*h.BatchRows })
	t.Logf("%s: %d updates, %d deferred updates, %d key changes, %d Kafka transactions", ledger.Hot, updates, deferred, moved, len(epochs))
	if min(updates, deferred, moved) == 0 || !large {
		t.Errorf("the workload lacked a kind of change (large transactions: %v)", large)
	}
}

// crashPoints are the places at which a copy can be frozen inside a transaction.
func crashPoints() []func(*gatedCopy) gatedRequest {
	return []func(*gatedCopy) gatedRequest{(*gatedCopy).holdSecondWrite, (*gatedCopy).holdCommit}
}

func TestCrashFrozenCopyThatWasReplacedExits(t *testing.T) {
	r := newStreamingRig(t)
	replace := func(frozen *gatedCopy, beforeThaw func()) {
		t.Helper()
		successor := r.Stream()
		r.AwaitCaughtUp()
		owner := r.Offsets().Pipeline.Text("owner")
		beforeThaw()
		frozen.open()
		frozen.Thaw()
		frozen.WantExit(1, "taken over")
		r.AwaitCaughtUp()
		if r.Offsets().Pipeline.Text("owner") != owner {
			t.Fatal("the pipeline changed hands when the frozen copy woke")
		}
		successor.Stop()
	}

	// Inside a transaction, with a request that arrives after the successor's.
	for _, hold := range crashPoints() {
		frozen := r.startGated()
		frozen.warmUp()
		late := hold(frozen)
		frozen.Freeze()
		if !r.TransactionOpen() {
			t.Fatal("the copy was frozen outside a transaction")
		}
		replace(frozen, func() { late.fate <- harness.Deliver })
	}

	// Between two transactions, so that it wakes to begin a new one.
	frozen := r.startGated()
	frozen.warmUp()
	commit := frozen.holdCommit()
	frozen.Freeze()
	commit.fate <- harness.Deliver
	r.Await("the commit to land", func() bool { return !r.TransactionOpen() })
	replace(frozen, func() {})

	r.settle(r.Start("run")).Verify(t)
}

func TestCrashLostRepliesLoseAndRepeatNothing(t *testing.T) {
	r := newStreamingRig(t)
	r.Set("transaction-timeout", "5s") // which is when ctcast gives up on a commit
	running := r.startGated()
	// The first commit is the claim, so the stored owner is still another's.
	running.leaveCommitInDoubt(harness.LoseRequest)

	// The client may get over a single loss by asking again.
	for range 4 {
		for _, fate := range []harness.Fate{harness.LoseReply, harness.LoseRequest} {
			running.warmUp()
			running.holdCommit().fate <- fate
			running.passCommits(1)
			running.holdAt("a write", func(key kmsg.Key) bool { return key == kmsg.Produce }).fate <- fate
		}
	}

	for _, fate := range []harness.Fate{harness.LoseReply, harness.LoseRequest} {
		running.warmUp()
		running.leaveCommitInDoubt(fate)
	}

	running.open()
	r.settle(running.Process).Verify(t)
}

// leaveCommitInDoubt loses every try of the next commit, or every reply, until
// ctcast gives up and fences again. It cannot tell the two apart.
func (c *gatedCopy) leaveCommitInDoubt(fate harness.Fate) {
	c.rig.t.Helper()
	request := c.holdCommit()
	for request.key == kmsg.EndTxn {
		request.fate <- fate
		request = c.holdAt("ctcast to give up on the commit", func(key kmsg.Key) bool {
			return key == kmsg.EndTxn || key == kmsg.InitProducerID
		})
	}
	if fate == harness.LoseReply && c.rig.TransactionOpen() {
		c.rig.t.Error("the commit whose replies were lost did not land")
	}
	request.fate <- harness.Deliver
}

func TestCrashPausePastTheTransactionTimeoutLosesAndRepeatsNothing(t *testing.T) {
	r := newStreamingRig(t)
	r.Set("transaction-timeout", "3s")
	running := r.startGated()
	for _, hold := range crashPoints() {
		running.passCommits(3)
		late := hold(running)
		running.Freeze()
		r.Await("Kafka to abort the transaction", func() bool { return !r.TransactionOpen() })
		late.fate <- harness.Deliver
		running.Thaw()
		running.holdAt("ctcast to fence again", func(key kmsg.Key) bool { return key == kmsg.InitProducerID }).fate <- harness.Deliver
	}
	running.open()
	r.settle(running.Process).Verify(t)
}
