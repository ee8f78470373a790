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
	changedAt, generation := crashThroughChangedFilter(r)
	lostFrom, lostTo := crashThroughReload(r)
	r.WantKills(30)

	history := r.Finish(r.Stream(rig.CatchUpFlags()...))
	history.Filter(ledger.Hot, ledger.Row.HasLowNote, ledger.Row.HasLowNote)
	history.Filter(ledger.Warm, ledger.Row.HasLowNote, ledger.Row.HasLowNote)
	history.Filter(ledger.Bulk, func(row ledger.Row) bool { return matchesFirst(row) || matchesSecond(row) }, matchesSecond)
	// Once the filter has changed, the versions that only the first one matched are not due.
	history.Unwanted = func(step ledger.Step) bool { return step.Table == ledger.Bulk && !matchesSecond(step.Row) }
	history.Excused = func(table string, n int) bool {
		return n < started || table == ledger.Bulk && (n < changedAt || lostFrom <= n && n < lostTo)
	}
	history.Verify(t)
	wantEachEventInsideItsFilter(t, history.Logs[ledger.Bulk], generation)
}

func filterBulk(r *rig.Crash, where string) {
	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("table-settings:\n  %s: {where: %q}\n  %s: {where: %q}\n  %s: {where: %q}\n",
		ledger.Hot, ledger.LowNote, ledger.Warm, ledger.LowNote, ledger.Bulk, where)))
}

// crashThroughChangedFilter returns the first transaction and generation of the second filter.
func crashThroughChangedFilter(r *rig.Crash) (changedAt int, generation int64) {
	// The last commit may not have reached the ledger yet.
	changedAt, generation = len(r.Workload.Ledger())+1, bulkRecord(r).Int("generation")+1
	filterBulk(r, secondFilter)
	killDuring(r, "the load of what differs", 7, func(table harness.JSON) bool { return table.Has("load.except") && isLoading(table) })
	killAtCommit(r, "the sweep", func() bool { return isSweeping(bulkRecord(r)) }, rig.CatchUpFlags()...)
	killDuring(r, "the sweep", 2, isSweeping)
	r.PublishAll()
	return changedAt, generation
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
	outsideTheLog := slices.DeleteFunc(r.Events(ledger.Bulk), func(e harness.Event) bool { return e.Transaction != nil || generationOf(e) < generation })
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

func generationOf(e harness.Event) (generation int64) {
	_, _ = fmt.Sscanf(e.Position, "%8x", &generation) // the ledger's checkers refuse a position without one
	return generation
}

func wantEachEventInsideItsFilter(t *testing.T, log []harness.Event, secondGeneration int64) {
	for _, e := range log {
		matches := matchesFirst
		if generationOf(e) >= secondGeneration {
			matches = matchesSecond
		}
		for _, image := range []harness.Row{e.Before, e.After} {
			hasValues := image != nil && image["note"] != nil
			if hasValues && !matches(ledger.Row{ID: image.Int("id"), Note: image.Text("note")}) {
				t.Fatalf("%s has a row from outside its filter", e)
			}
		}
	}
}
