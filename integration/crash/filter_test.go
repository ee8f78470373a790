package crash_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/ledger"
)

const (
	firstFilter  = ledger.LowNote + " OR id < 500"
	secondFilter = "NOT " + ledger.LowNote + " AND id >= 200 OR id >= 1500"
	reloaded     = "id BETWEEN 1000 AND 2500"
)

func matchesFirst(row ledger.Row) bool  { return row.HasLowNote() || row.ID < 500 }
func matchesSecond(row ledger.Row) bool { return !row.HasLowNote() && row.ID >= 200 || row.ID >= 1500 }

// One table gets another filter and a reload of some rows, while two others keep theirs.
func TestCrashKillsThroughAChangedFilterAndAReloadLeaveTheFilteredTable(t *testing.T) {
	r := rig.NewCrash(t, harness.SlowCapture())
	r.Set("chunk-rows", "10")
	r.Set("snapshot-workers", "2")
	r.Must(r.Workload.Fill(t.Context()))
	r.CaptureWorkload()
	r.KeepWriting()

	filterBulk(r, firstFilter)
	started := crashThroughFirstLoad(r)
	generation := crashThroughChangedFilter(r)
	lostFrom, lostTo := crashThroughReload(r)
	r.WantKills(30)

	history := r.Finish(r.Stream(rig.CatchUpFlags()...))
	lowNote := []ledger.Filter{{Matches: ledger.Row.HasLowNote}}
	history.Filters = map[string][]ledger.Filter{
		ledger.Hot: lowNote, ledger.Warm: lowNote,
		ledger.Bulk: {{Matches: matchesFirst}, {Generation: generation, Matches: matchesSecond}},
	}
	history.Excused = func(table string, n int) bool {
		return n < started || table == ledger.Bulk && lostFrom <= n && n < lostTo
	}
	history.Verify(t)
}

func filterBulk(r *rig.Crash, where string) {
	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("table-settings:\n  %s: {where: %q}\n  %s: {where: %q}\n  %s: {where: %q}\n",
		ledger.Hot, ledger.LowNote, ledger.Warm, ledger.LowNote, ledger.Bulk, where)))
}

// crashThroughChangedFilter returns the first generation of the second filter.
func crashThroughChangedFilter(r *rig.Crash) (generation int64) {
	generation = bulkRecord(r).Int("generation") + 1
	filterBulk(r, secondFilter)
	killDuring(r, "the load of what differs", 7, func(table harness.JSON) bool { return table.Has("load.except") && isLoading(table) })
	killAtCommit(r, "the sweep", func() bool { return isSweeping(bulkRecord(r)) }, rig.CatchUpFlags()...)
	killDuring(r, "the sweep", 2, isSweeping)
	r.PublishAll()
	return generation
}

// crashThroughReload returns the range of transactions of which some changes were taken away.
func crashThroughReload(r *rig.Crash) (from, to int) {
	from = len(r.Workload.Ledger())
	r.PublishAll()
	r.Must(r.Workload.Write(r.T.Context(), 400))
	r.Capture()
	r.Exec("DELETE cdc." + firstInstance + "_CT WHERE " + reloaded)
	to = len(r.Workload.Ledger()) + 1
	r.Queue("snapshot", ledger.Bulk, "--where", reloaded)
	generation := bulkRecord(r).Int("generation") + 1

	killDuring(r, "the reload", 7, func(table harness.JSON) bool { return table.Has("load.only") && isLoading(table) })
	killAtCommit(r, "the reload's sweep", func() bool { return isSweeping(bulkRecord(r)) }, rig.CatchUpFlags()...)
	killDuring(r, "the reload's sweep", 2, isSweeping)
	r.PublishAll()
	outsideTheLog := slices.DeleteFunc(r.Events(ledger.Bulk), func(e harness.Event) bool { return e.Transaction != nil || e.Generation() < generation })
	for _, e := range outsideTheLog {
		if id := e.Key.Int("id"); id < 1000 || id > 2500 {
			r.T.Fatalf("the reload has published %s", e)
		}
	}
	if !slices.ContainsFunc(outsideTheLog, func(e harness.Event) bool { return e.Op == "d" }) {
		r.T.Error("the reload had no stale key to delete")
	}
	return from, to
}
