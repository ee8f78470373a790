package stream_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// commitLater inserts a row at a later time than any earlier commit, so that
// CleanUp, which goes by time, removes all of those.
func commitLater(r *rig.Rig, table string, id int) {
	r.T.Helper()
	r.Exec("WAITFOR DELAY '00:00:00.020';" + rig.InsertIDsSQL(table, id, id))
	r.Capture()
}

func TestStreamRaisesNoAlarmForATableThatWasIdlePastRetention(t *testing.T) {
	r := rig.NewStreaming(t)
	r.CreateIDTables("dbo.idle", "dbo.busy")
	running := r.Stream()
	r.InsertIDs("dbo.idle", 1, 1)
	commitLater(r, "dbo.busy", 1)
	r.AwaitCaughtUp()
	r.CleanUp("dbo_idle")
	if left := harness.Value[int](r.Env, "SELECT COUNT(*) FROM cdc.dbo_idle_CT"); left != 0 {
		t.Fatalf("cleanup left %d rows", left)
	}
	log := running.Stop().Stderr
	log += r.CatchUp().Stderr
	r.InsertIDs("dbo.idle", 2, 2)
	log += r.CatchUp("--snapshot", "initial").Stderr

	r.WantIDs("dbo.idle", 1, 2)
	r.WantFlowing("dbo.idle")
	r.WantNoText(log, "WARN")
}

func TestStreamHoldsOnlyTheCleanedTableUntilToldToSkip(t *testing.T) {
	r := rig.NewStreaming(t)
	r.CreateIDTables("dbo.cleaned", "dbo.kept")
	r.CatchUp()
	saved := r.Offsets().Pipeline.Text("watermark")
	r.InsertIDs("dbo.cleaned", 1, 100)
	r.InsertIDs("dbo.kept", 1, 100)
	commitLater(r, "dbo.kept", 101)
	r.CleanUp("dbo_cleaned")
	r.InsertIDs("dbo.cleaned", 101, 101)

	// Waiting does not make the gap go away.
	for range 2 {
		r.WantText(r.CatchUpWithHold("dbo.cleaned"), "cleanup", harness.Shown(saved), "ctcast snapshot dbo.cleaned", "ctcast offsets set")
	}
	r.WantLines("the held position", []string{r.Offsets().Tables["dbo.cleaned"].Text("position")}, saved)
	r.WantEvents("dbo.cleaned")
	r.WantIDs("dbo.kept", 1, 101)
	r.WantFlowing("dbo.kept")

	r.MustRun("offsets", "set", "dbo.cleaned", "--to", "earliest", "--wait", "1ms")
	r.CatchUp()
	r.WantIDs("dbo.cleaned", 101, 101)
	if requests := r.Records(r.Name + ".requests"); len(requests) != 1 {
		t.Errorf("the decision to skip is on record %d times", len(requests))
	}
}

func TestStreamNoticesCleanupBetweenTwoPages(t *testing.T) {
	r := rig.NewStreamingWithQuirks(t, sqlsim.Quirks{})
	r.CreateIDTables("dbo.orders")
	r.CatchUp()
	r.InsertIDs("dbo.orders", 1, 100)
	commitLater(r, "dbo.orders", 101)
	cleanUp := "EXEC sys.sp_cdc_cleanup_change_table @capture_instance = N'dbo_orders', @low_water_mark = 0x" + r.MaxLSN()
	var reads atomic.Int32
	r.Sim.Intercept(func(statement sqlsim.Statement) error {
		if rig.ReadsChangePage(statement, "dbo_orders") && reads.Add(1) == 2 {
			return r.TryExec(cleanUp)
		}
		return nil
	})
	r.WantText(r.CatchUpWithHold("dbo.orders", "--batch-rows", "30"), "cleanup", "ctcast snapshot dbo.orders")
	r.WantIDs("dbo.orders", 1, 30)
}

func TestStreamTakesAnUnknownLowEndAsNoProofOfSafety(t *testing.T) {
	t.Parallel()
	for _, lowEnd := range []string{"NULL", "0x00000000000000000000"} {
		t.Run(lowEnd, func(t *testing.T) {
			r := rig.NewStreamingWithQuirks(t, sqlsim.Quirks{})
			r.CreateIDTables("dbo.unknown", "dbo.known")
			r.CatchUp()
			r.InsertIDs("dbo.unknown", 1, 2)
			r.InsertIDs("dbo.known", 1, 2)
			r.Capture()
			r.Exec("UPDATE cdc.change_tables SET start_lsn = " + lowEnd + " WHERE capture_instance = N'dbo_unknown'")
			r.WantText(r.CatchUpWithHold("dbo.unknown"), "start_lsn")
			r.WantEvents("dbo.unknown")
			r.WantIDs("dbo.known", 1, 2)
		})
	}
}

func TestStreamHoldsOnlyTheTableWhoseCaptureInstanceWasDropped(t *testing.T) {
	r := rig.NewStreaming(t)
	r.CreateIDTables("dbo.dropped", "dbo.kept")
	r.Stream()
	r.DisableCDC("dbo.dropped", "all")
	r.InsertIDs("dbo.kept", 1, 1)
	r.WantText(r.AwaitHold("dbo.dropped"), "CDC was disabled", "enable it again")
	r.AwaitCaughtUp()
	r.WantIDs("dbo.kept", 1, 1)
}

func TestStreamKnowsServerErrorsByNumberInAnyLanguage(t *testing.T) {
	r := rig.NewStreamingWithQuirks(t, sqlsim.Quirks{})
	r.CreateIDTables("dbo.orders")
	r.CatchUp()
	r.InsertIDs("dbo.orders", 1, 50)
	faults := make(chan error, 3)
	faults <- &sqlsim.Error{Number: 313, Message: "Zu wenige Argumente."}
	faults <- &sqlsim.Error{Number: 1205, Message: "Als Opfer einer Verklemmung gewählt."}
	faults <- &sqlsim.Error{Number: 1222, Message: "Zu lange auf eine Sperre gewartet."}
	close(faults)
	var reads atomic.Int32
	r.Sim.Intercept(func(statement sqlsim.Statement) error {
		if rig.ReadsChangePage(statement, "dbo_orders") && reads.Add(1) > 1 {
			return <-faults
		}
		return nil
	})
	// With one connection, the statement after each failure uses the session that failed.
	log := r.CatchUp("--batch-rows", "10", "--source-connections", "1").Stderr
	if len(faults) > 0 {
		t.Errorf("%d faults were never met", len(faults))
	}
	r.WantIDs("dbo.orders", 1, 50)
	r.WantNoText(log, "held")
}

func TestStreamReadsBackEveryByteOfAPosition(t *testing.T) {
	r := rig.NewStreaming(t)
	r.CreateIDTables("dbo.orders")
	r.CatchUp()
	pipeline := r.Offsets().Pipeline
	row := "/" + strings.Repeat("0020ff", 5)
	for stored, shown := range map[string]string{"002080ffc3a9fe0a2000": "002080ff:c3a9fe0a:2000", "ff80002020c0e0f80000" + row: "ff800020:20c0e0f8:0000" + row} {
		pipeline["watermark"] = stored
		r.StorePipeline(pipeline)
		r.WantText(r.MustRun("offsets", "show", "--json").Stdout, `"`+shown+`"`)
	}
}
