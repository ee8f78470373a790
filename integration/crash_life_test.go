package integration_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

const (
	firstInstance  = "dbo_bulky"
	secondInstance = "bulky_v2"
)

// One table goes through its whole life while two others keep flowing.
func TestCrashKillsThroughLoadSwitchAndRepairLeaveTheSourceTable(t *testing.T) {
	r := newCrashRig(t, harness.SlowCapture())
	r.Set("chunk-rows", "10")
	r.Set("snapshot-workers", "2")
	r.must(r.workload.Fill(t.Context()))
	r.enableCDC()
	r.keepWriting()

	started := r.crashThroughFirstLoad()
	r.crashThroughInstanceSwitch()
	gapFrom, gapTo := r.crashThroughRepair()
	r.wantKills(30)

	history := r.settle(r.Stream(hurry()...))
	history.Excused = func(table string, n int) bool {
		return n < started || table == ledger.Bulk && gapFrom <= n && n < gapTo
	}
	history.Verify(t)
	staleKeyDeleted := func(e harness.Event) bool { return e.Op == "d" && e.Transaction == nil }
	if !slices.ContainsFunc(history.Logs[ledger.Bulk], staleKeyDeleted) {
		t.Error("the repair had no stale key to delete")
	}
}

// crashThroughFirstLoad returns the first transaction that must be streamed.
func (r *crashRig) crashThroughFirstLoad() (started int) {
	first := r.Stream("--snapshot-rate", "50")
	started = len(r.workload.Ledger())
	first.Stop()
	r.killDuring("the first load", 10, isLoading)
	r.catchUp()
	return started
}

func (r *crashRig) crashThroughInstanceSwitch() {
	ctx := r.t.Context()
	r.Exec("ALTER TABLE " + ledger.Bulk + " ADD extra int NULL")
	// No change table has these values: only a backfill can bring them.
	r.must(r.workload.Assign(ctx, ledger.Bulk, "extra = id", 0, 999))
	r.EnableCDC(ledger.Bulk, "@capture_instance = "+harness.QuoteText(secondInstance))
	r.must(r.workload.Assign(ctx, ledger.Bulk, "extra = -id", 950, 1049))

	r.killRepeatedly(2, func() {})
	r.killAtCommit("the switch", func() bool {
		return slices.ContainsFunc(r.UncommittedRecords(r.OffsetsTopic()), func(record *kgo.Record) bool {
			return bytes.Contains(record.Value, []byte(`"name":"`+secondInstance+`"`))
		})
	}, hurry()...)
	r.killAtCommit("the backfill", func() bool { return isBackfilling(r.bulkRecord()) })
	r.killDuring("the backfill", 6, isBackfilling)

	r.catchUp()
	if name := r.bulkRecord().Text("capture.name"); name != secondInstance {
		r.t.Fatalf("the table is read from %q, want %q", name, secondInstance)
	}
	r.DisableCDC(ledger.Bulk, firstInstance)
}

// crashThroughRepair returns the range of transactions that the gap may have taken.
func (r *crashRig) crashThroughRepair() (from, to int) {
	from = len(r.workload.Ledger())
	r.catchUp()
	r.must(r.workload.Write(r.t.Context(), 400))
	r.Capture()
	r.CleanUp(secondInstance)

	running := r.Stream("--snapshot-rate", "50", "--batch-rows", "2000")
	r.AwaitTable(ledger.Bulk, "a hold for the gap", func(table harness.JSON) bool { return table.Has("hold.gap") })
	r.MustRun("snapshot", ledger.Bulk)
	r.AwaitTable(ledger.Bulk, "the repair to start", isLoading)
	to = len(r.workload.Ledger())
	running.Stop()

	r.killDuring("the repair's load", 7, isLoading)
	r.killAtCommit("the sweep", func() bool { return isSweeping(r.bulkRecord()) }, hurry()...)
	r.killDuring("the sweep", 2, isSweeping)
	return from, to
}

func isLoading(table harness.JSON) bool     { return table.Has("load.ranges") && !table.Has("load.filled") }
func isBackfilling(table harness.JSON) bool { return table.Has("load.filled") }
func isSweeping(table harness.JSON) bool    { return table.Has("load") && !table.Has("load.ranges") }

func (r *crashRig) bulkRecord() harness.JSON { return r.SettledOffsets().Tables[ledger.Bulk] }

// killDuring kills n copies, and wants at least one to leave the stage unfinished.
func (r *crashRig) killDuring(stage string, n int, inStage func(harness.JSON) bool) {
	r.t.Helper()
	during := 0
	r.killRepeatedly(n, func() {
		if inStage(r.bulkRecord()) {
			during++
		}
	})
	r.t.Logf("%d of %d kills interrupted %s", during, n, stage)
	if during == 0 {
		r.t.Errorf("%s was over before the first kill", stage)
	}
}

// killAtCommit kills a copy before the first commit at which a stage is reached.
func (r *crashRig) killAtCommit(stage string, reached func() bool, flags ...string) {
	r.t.Helper()
	doomed := r.startGated(flags...)
	held := doomed.holdAt("a commit in "+stage, func(key kmsg.Key) bool { return key == kmsg.EndTxn && reached() })
	doomed.kill()
	held.fate <- harness.LoseRequest
}
