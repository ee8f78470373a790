package integration_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// commitLater inserts a row at a later time than any earlier commit, so that
// CleanUp, which goes by time, removes all of those.
func (r streamRig) commitLater(table string, id int) {
	r.t.Helper()
	r.Exec("WAITFOR DELAY '00:00:00.020';" + insertIDsSQL(table, id, id))
	r.Capture()
}

func TestStreamRaisesNoAlarmForATableThatWasIdlePastRetention(t *testing.T) {
	r := newStreamRig(t)
	r.createNumbered("dbo.idle", "dbo.busy")
	running := r.Stream()
	r.insertIDs("dbo.idle", 1, 1)
	r.commitLater("dbo.busy", 1)
	r.AwaitCaughtUp()
	r.CleanUp("dbo_idle")
	if left := harness.Value[int](r.Env, "SELECT COUNT(*) FROM cdc.dbo_idle_CT"); left != 0 {
		t.Fatalf("cleanup left %d rows", left)
	}
	log := running.Stop().Stderr
	log += r.CatchUp().Stderr
	r.insertIDs("dbo.idle", 2, 2)
	log += r.CatchUp("--snapshot", "initial").Stderr

	r.wantIDs("dbo.idle", 1, 2)
	r.wantFlowing("dbo.idle")
	r.wantNoText(log, "WARN")
}

func TestStreamHoldsOnlyTheCleanedTableUntilToldToSkip(t *testing.T) {
	r := newStreamRig(t)
	r.createNumbered("dbo.cleaned", "dbo.kept")
	r.CatchUp()
	saved := r.Offsets().Pipeline.Text("watermark")
	r.insertIDs("dbo.cleaned", 1, 100)
	r.insertIDs("dbo.kept", 1, 100)
	r.commitLater("dbo.kept", 101)
	r.CleanUp("dbo_cleaned")
	r.insertIDs("dbo.cleaned", 101, 101)

	// Waiting does not make the gap go away.
	for range 2 {
		r.wantText(r.catchUpWithHold("dbo.cleaned"), "cleanup", saved, "ctcast snapshot dbo.cleaned", "ctcast offsets set")
	}
	r.wantList("the held position", []string{r.Offsets().Tables["dbo.cleaned"].Text("position")}, saved)
	r.WantEvents("dbo.cleaned")
	r.wantIDs("dbo.kept", 1, 101)
	r.wantFlowing("dbo.kept")

	r.MustRun("offsets", "set", "dbo.cleaned", "--to", "earliest", "--wait", "1ms")
	r.CatchUp()
	r.wantIDs("dbo.cleaned", 101, 101)
	if requests := r.Records(r.Name + ".requests"); len(requests) != 1 {
		t.Errorf("the decision to skip is on record %d times", len(requests))
	}
}

func TestStreamNoticesCleanupBetweenTwoPages(t *testing.T) {
	r := newSimulatedStreamRig(t, sqlsim.Quirks{})
	r.createNumbered("dbo.orders")
	r.CatchUp()
	r.insertIDs("dbo.orders", 1, 100)
	r.commitLater("dbo.orders", 101)
	cleanUp := "EXEC sys.sp_cdc_cleanup_change_table @capture_instance = N'dbo_orders', @low_water_mark = 0x" + r.MaxLSN()
	var reads atomic.Int32
	r.Sim.Intercept(func(statement sqlsim.Statement) error {
		if readsChangePage(statement, "dbo_orders") && reads.Add(1) == 2 {
			return r.TryExec(cleanUp)
		}
		return nil
	})
	r.wantText(r.catchUpWithHold("dbo.orders", "--batch-rows", "30"), "cleanup", "ctcast snapshot dbo.orders")
	r.wantIDs("dbo.orders", 1, 30)
}

func TestStreamTakesAnUnknownLowEndAsNoProofOfSafety(t *testing.T) {
	t.Parallel()
	for _, lowEnd := range []string{"NULL", "0x00000000000000000000"} {
		t.Run(lowEnd, func(t *testing.T) {
			r := newSimulatedStreamRig(t, sqlsim.Quirks{})
			r.createNumbered("dbo.unknown", "dbo.known")
			r.CatchUp()
			r.insertIDs("dbo.unknown", 1, 2)
			r.insertIDs("dbo.known", 1, 2)
			r.Capture()
			r.Exec("UPDATE cdc.change_tables SET start_lsn = " + lowEnd + " WHERE capture_instance = N'dbo_unknown'")
			r.wantText(r.catchUpWithHold("dbo.unknown"), "start_lsn")
			r.WantEvents("dbo.unknown")
			r.wantIDs("dbo.known", 1, 2)
		})
	}
}

func TestStreamHoldsOnlyTheTableWhoseCaptureInstanceWasDropped(t *testing.T) {
	r := newStreamRig(t)
	r.createNumbered("dbo.dropped", "dbo.kept")
	r.Stream()
	r.DisableCDC("dbo.dropped", "all")
	r.insertIDs("dbo.kept", 1, 1)
	r.wantText(r.AwaitHold("dbo.dropped"), "CDC was disabled", "enable it again")
	r.AwaitCaughtUp()
	r.wantIDs("dbo.kept", 1, 1)
}

func TestStreamKnowsServerErrorsByNumberInAnyLanguage(t *testing.T) {
	r := newSimulatedStreamRig(t, sqlsim.Quirks{})
	r.createNumbered("dbo.orders")
	r.CatchUp()
	r.insertIDs("dbo.orders", 1, 50)
	faults := make(chan error, 3)
	faults <- &sqlsim.Error{Number: 313, Message: "Zu wenige Argumente."}
	faults <- &sqlsim.Error{Number: 1205, Message: "Als Opfer einer Verklemmung gewählt."}
	faults <- &sqlsim.Error{Number: 1222, Message: "Zu lange auf eine Sperre gewartet."}
	close(faults)
	var reads atomic.Int32
	r.Sim.Intercept(func(statement sqlsim.Statement) error {
		if readsChangePage(statement, "dbo_orders") && reads.Add(1) > 1 {
			return <-faults
		}
		return nil
	})
	// With one connection, the statement after each failure goes the same way.
	log := r.CatchUp("--batch-rows", "10", "--source-connections", "1").Stderr
	if len(faults) > 0 {
		t.Errorf("%d faults were never met", len(faults))
	}
	r.wantIDs("dbo.orders", 1, 50)
	r.wantNoText(log, "held")
}

func TestStreamReadsBackEveryByteOfAPosition(t *testing.T) {
	r := newStreamRig(t)
	r.createNumbered("dbo.orders")
	r.CatchUp()
	pipeline := r.Offsets().Pipeline
	for _, position := range []string{"002080ffc3a9fe0a2000", "ff80002020c0e0f80000/" + strings.Repeat("0020ff", 5)} {
		pipeline["watermark"] = position
		r.storePipeline(pipeline)
		r.wantText(r.MustRun("offsets", "show", "--json").Stdout, `"`+position+`"`)
	}
}
