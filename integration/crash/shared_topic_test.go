package crash_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/ledger"
)

// The same three tables of two databases are in one topic, with the same keys. One
// pipeline is killed while it loads, streams and sweeps, and the other writes all the while.
func TestCrashKillsLeaveEachTableOfASharedTopicWhole(t *testing.T) {
	killed, steady := rig.NewCrash(t), rig.NewCrash(t)
	for _, r := range []*rig.Crash{killed, steady} {
		r.Set("config", r.WriteFile("ctcast.yaml", "table-settings: "+r.ShareTopic(killed.Name+".shared", ledger.Tables()...)))
		r.Set("chunk-rows", "10")
	}
	steady.CaptureWorkload()
	running := steady.Stream(rig.CatchUpFlags()...)
	steady.AwaitCaughtUp()
	steady.Must(steady.Workload.Fill(t.Context()))
	steady.KeepWriting()
	killed.Must(killed.Workload.Fill(t.Context()))
	killed.CaptureWorkload()
	killed.KeepWriting()

	started := crashThroughFirstLoad(killed)
	killed.KillRepeatedly(10, func() {})
	gapFrom, gapTo := crashThroughRepair(killed, firstInstance)
	killed.WantKills(30)

	history := killed.Finish(killed.Stream(rig.CatchUpFlags()...))
	history.Excused = func(table string, n int) bool {
		return n < started || table == ledger.Bulk && gapFrom <= n && n < gapTo
	}
	history.Verify(t)
	swept := func(e harness.Event) bool { return e.Op == "d" && e.Transaction == nil }
	if !slices.ContainsFunc(history.Logs[ledger.Bulk], swept) {
		t.Error("the repair had no stale key to delete")
	}
	steady.Finish(running).Verify(t)
	steady.WantNoText(running.Stderr(), "table is held")

	for _, r := range []*rig.Crash{killed, steady} {
		path := filepath.Join(t.TempDir(), "copy.db")
		r.MustRun("replay", "--until-end", "--to", "sqlite:"+path)
		replayed := &rig.Replay{Rig: r.Rig, Kind: rig.ToSQLite}
		replayed.Copy = replayed.Open("sqlite", path)
		for _, table := range ledger.Tables() {
			replayed.WantEqual(strings.TrimPrefix(table, "dbo."))
		}
	}
}
