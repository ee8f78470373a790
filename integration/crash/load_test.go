package crash_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/ledger"
)

const (
	firstInstance  = "dbo_bulky"
	secondInstance = "bulky_v2"
)

// One table goes through its whole life while two others keep flowing.
func TestCrashKillsThroughLoadSwitchAndRepairLeaveTheSourceTable(t *testing.T) {
	r := rig.NewCrash(t, harness.SlowCapture())
	r.Set("chunk-rows", "10")
	r.Set("snapshot-workers", "2")
	r.Must(r.Workload.Fill(t.Context()))
	r.CaptureWorkload()
	r.KeepWriting()

	started := crashThroughFirstLoad(r)
	crashThroughInstanceSwitch(r)
	gapFrom, gapTo := crashThroughRepair(r, secondInstance)
	r.WantKills(30)

	history := r.Finish(r.Stream(rig.CatchUpFlags()...))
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
func crashThroughFirstLoad(r *rig.Crash) (started int) {
	first := r.Stream("--snapshot-rate", "50")
	started = len(r.Workload.Ledger())
	first.Stop()
	killDuring(r, "the first load", 10, isLoading)
	r.PublishAll()
	return started
}

func crashThroughInstanceSwitch(r *rig.Crash) {
	ctx := r.T.Context()
	r.Exec("ALTER TABLE " + ledger.Bulk + " ADD extra int NULL")
	// No change table has these values: only a backfill can bring them.
	r.Must(r.Workload.Assign(ctx, ledger.Bulk, "extra = id", 0, 999))
	r.EnableCDC(ledger.Bulk, "@capture_instance = "+harness.QuoteText(secondInstance))
	r.Must(r.Workload.Assign(ctx, ledger.Bulk, "extra = -id", 950, 1049))

	r.KillRepeatedly(2, func() {})
	killAtCommit(r, "the switch", func() bool {
		return slices.ContainsFunc(r.UncommittedRecords(r.OffsetsTopic()), func(record *kgo.Record) bool {
			return bytes.Contains(record.Value, []byte(`"name":"`+secondInstance+`"`))
		})
	}, rig.CatchUpFlags()...)
	killAtCommit(r, "the backfill", func() bool { return isBackfilling(bulkRecord(r)) })
	killDuring(r, "the backfill", 6, isBackfilling)

	r.PublishAll()
	if name := bulkRecord(r).Text("capture.name"); name != secondInstance {
		r.T.Fatalf("the table is read from %q, want %q", name, secondInstance)
	}
	r.DisableCDC(ledger.Bulk, firstInstance)
}

// crashThroughRepair returns the range of transactions that the gap may have taken.
func crashThroughRepair(r *rig.Crash, instance string) (from, to int) {
	from = len(r.Workload.Ledger())
	r.PublishAll()
	r.Must(r.Workload.Write(r.T.Context(), 400))
	r.Capture()
	r.CleanUp(instance)

	running := r.Stream("--snapshot-rate", "50", "--batch-rows", "2000")
	r.AwaitTable(ledger.Bulk, "a hold for the gap", func(table harness.JSON) bool { return table.Has("hold.gap") })
	r.MustRun("snapshot", ledger.Bulk)
	// Until it has rejoined the others, its changes are published apart from theirs.
	r.AwaitTable(ledger.Bulk, "the repair to start, and the table to catch up", func(table harness.JSON) bool {
		return isLoading(table) && !table.Has("position")
	})
	to = len(r.Workload.Ledger())
	running.Stop()

	killDuring(r, "the repair's load", 7, isLoading)
	killAtCommit(r, "the sweep", func() bool { return isSweeping(bulkRecord(r)) }, rig.CatchUpFlags()...)
	killDuring(r, "the sweep", 2, isSweeping)
	return from, to
}

func isLoading(table harness.JSON) bool     { return table.Has("load.ranges") && !table.Has("load.filled") }
func isBackfilling(table harness.JSON) bool { return table.Has("load.filled") }
func isSweeping(table harness.JSON) bool    { return table.Has("load") && !table.Has("load.ranges") }

func bulkRecord(r *rig.Crash) harness.JSON { return r.SettledOffsets().Tables[ledger.Bulk] }

// killDuring kills n copies, and wants at least one to leave the stage unfinished.
func killDuring(r *rig.Crash, stage string, n int, inStage func(harness.JSON) bool) {
	r.T.Helper()
	during := 0
	r.KillRepeatedly(n, func() {
		if inStage(bulkRecord(r)) {
			during++
		}
	})
	r.T.Logf("%d of %d kills interrupted %s", during, n, stage)
	if during == 0 {
		r.T.Errorf("%s was over before the first kill", stage)
	}
}

// killAtCommit kills a copy before the first commit at which a stage is reached.
func killAtCommit(r *rig.Crash, stage string, reached func() bool, flags ...string) {
	r.T.Helper()
	doomed := r.StartGated(flags...)
	held := doomed.HoldAt("a commit in "+stage, func(key kmsg.Key) bool { return key == kmsg.EndTxn && reached() })
	doomed.KillAndCount()
	held.Fate <- harness.LoseRequest
}
