package gap_test

import (
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// cleanUpPast makes sure that cleanup takes every change made so far.
func cleanUpPast(r *rig.Rig, instance string) {
	r.T.Helper()
	r.Exec("WAITFOR DELAY '00:00:00.010'; UPDATE dbo.other SET n = n + 1")
	r.Capture()
	r.CleanUp(instance)
}

func recreateTopic(r *rig.Rig, table string) {
	r.T.Helper()
	r.DeleteTopic(r.Topic(table))
	r.Await("the topic to be created again", func() bool {
		_, err := r.Admin.CreateTopic(r.T.Context(), 3, -1, nil, r.Topic(table))
		return err == nil
	})
}

func TestGapHoldsOneTableOrLoadsItAgainAsThePolicySays(t *testing.T) {
	const writes = "UPDATE dbo.items SET n = 2 WHERE id < 10; DELETE dbo.items WHERE id BETWEEN 10 AND 20"
	for name, c := range map[string]struct {
		cause func(*rig.Rig)
		says  string
	}{
		"CDC enabled again under the same name": {func(r *rig.Rig) { r.LoseChanges("dbo.items", writes) }, "disabled and enabled again"},
		"cleanup": {func(r *rig.Rig) {
			r.Exec(writes)
			cleanUpPast(r, "dbo_items")
		}, "cleanup"},
		"old instance dropped too early": {func(r *rig.Rig) {
			r.Exec(writes)
			r.AddInstance("dbo.items", "items_v2")
			r.DisableCDC("dbo.items", "dbo_items")
		}, `"dbo_items" was dropped`},
		"topic deleted":   {func(r *rig.Rig) { r.DeleteTopic(r.Topic("dbo.items")) }, "was deleted"},
		"topic recreated": {func(r *rig.Rig) { recreateTopic(r, "dbo.items") }, "created again"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			r.CreateWithRows("dbo.items", 30)
			r.CreateWithRows("dbo.other", 1)
			r.CatchUp()
			r.Exec("UPDATE dbo.items SET n = 1 WHERE id = 30")
			c.cause(r)
			published := len(r.Events("dbo.items"))
			r.Exec("UPDATE dbo.items SET n = 3 WHERE id = 29; INSERT dbo.other VALUES (2, 2)")

			r.RunUntilHeld("dbo.items", c.says, "ctcast snapshot dbo.items", "offsets set")
			r.WantMirror("dbo.other")
			if now := len(r.Events("dbo.items")); now != published {
				t.Fatalf("%d events were published across the gap", now-published)
			}
			r.CatchUp("--on-gap", "snapshot")
			r.WantMirror("dbo.items")
			r.WantNoRowLoadedTwice("dbo.other")
		})
	}
}

func TestGapUnderARunningPipelineIsRepairedByItself(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 30)
	r.Stream("--on-gap", "snapshot")
	r.AwaitCaughtUp()
	for i, cause := range []func(){
		func() { r.LoseChanges("dbo.items", "DELETE dbo.items WHERE id BETWEEN 10 AND 20") },
		func() { r.DeleteTopic(r.Topic("dbo.items")) },
	} {
		generation := r.TableState("dbo.items").Int("generation")
		cause()
		r.Exec("UPDATE dbo.items SET n = 1 WHERE id = @p1", i+1)
		r.AwaitTable("dbo.items", "a new generation", func(record harness.JSON) bool { return record.Int("generation") > generation })
		r.AwaitCaughtUp()
		r.WantMirror("dbo.items")
	}
}

func TestGapIsNotRaisedByCleanupOfAnIdleTable(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.idle", 1)
	r.CreateWithRows("dbo.other", 1)
	running := r.Stream()
	for range 3 {
		r.Exec("WAITFOR DELAY '00:00:00.010'; UPDATE dbo.other SET n = n + 1")
		r.AwaitCaughtUp()
		r.CleanUp("dbo_idle")
	}
	r.WantNoWarning(running.Stop().Stderr)
	r.Exec("UPDATE dbo.idle SET n = 1")
	r.WantNoWarning(r.CatchUp().Stderr)
	r.WantOps("dbo.idle", "r=1 u=1")
}

func TestGapDeselectedTableResumesWhereItLeftOffUnlessCleanupPassedIt(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 2)
	r.CreateWithRows("dbo.other", 1)
	r.CatchUp()
	r.Exec("UPDATE dbo.items SET n = 1; UPDATE dbo.other SET n = 1")
	r.CatchUp("--tables", "dbo.other")
	r.WantOps("dbo.items", "r=2")
	r.WantText(r.MustRun("offsets", "show", "dbo.items").Stdout, "deselected")
	r.CatchUp()
	r.WantOps("dbo.items", "r=2 u=2")
	r.WantOps("dbo.other", "r=1 u=1")

	r.Exec("DELETE dbo.items")
	cleanUpPast(r, "dbo_items")
	r.CatchUp("--tables", "dbo.other")
	r.RunUntilHeld("dbo.items", "cleanup")
}

func backUp(r *rig.Rig, file string) {
	r.T.Helper()
	r.Capture()
	r.Exec(fmt.Sprintf("BACKUP DATABASE %s TO DISK = '%s'", r.Database, file))
}

// onMaster runs statements that end the database's connections; %s is its name.
func onMaster(r *rig.Rig, format string) {
	r.T.Helper()
	r.DB.SetMaxIdleConns(0)
	_, err := r.Connect("master").ExecContext(r.T.Context(), fmt.Sprintf(format, r.Database))
	r.Must(err)
}

func TestGapRestoreHoldsEveryTableEvenAfterItsLSNsOvertake(t *testing.T) {
	for name, quirks := range map[string]sqlsim.Quirks{"new fork": {}, "same fork": {KeepForkOnRestore: true}} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, harness.Simulator(sqlsim.Options{Quirks: quirks}))
			r.CreateWithRows("dbo.items", 5)
			r.CreateWithRows("dbo.other", 1)
			backUp(r, "old.bak")
			r.CatchUp()
			r.Exec("INSERT dbo.items VALUES (6, 0); DELETE dbo.items WHERE id = 1; UPDATE dbo.items SET n = 1 WHERE id = 2; UPDATE dbo.other SET n = 1")
			r.CatchUp()
			reached := r.MaxLSN()

			onMaster(r, "RESTORE DATABASE %s FROM DISK = 'old.bak' WITH REPLACE, KEEP_CDC")
			r.RunUntilHeld("dbo.items", "restored", "ctcast snapshot dbo.items")
			for r.MaxLSN() <= reached {
				r.Exec("UPDATE dbo.items SET n = n + 10 WHERE id = 3")
				r.Capture()
			}
			r.RunUntilHeld("dbo.items", "restored")
			r.WantOps("dbo.items", "r=5 c=1 u=1 d=1")

			r.Queue("snapshot", "dbo.items")
			r.RunUntilHeld("dbo.other", "restored")
			r.WantMirror("dbo.items")
			r.CatchUp("--on-gap", "snapshot")
			r.WantMirror("dbo.other")
		})
	}
}

func TestGapIsNotRaisedByANewForkWithTheSameHistory(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 2)
	r.CatchUp()
	r.Exec("UPDATE dbo.items SET n = 1 WHERE id = 1")
	backUp(r, "current.bak")
	onMaster(r, "RESTORE DATABASE %s FROM DISK = 'current.bak' WITH REPLACE, KEEP_CDC")
	r.Exec("UPDATE dbo.items SET n = 2 WHERE id = 2")
	r.CatchUp()
	r.WantOps("dbo.items", "r=2 u=2")
}

func TestGapNewForkMendsRowsThatWereLoadedFromALostHistory(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 2)
	backUp(r, "old.bak")
	r.StopCapture()
	r.Exec("INSERT dbo.items VALUES (3, 0)")
	running := r.Start("run")
	r.AwaitEvents("dbo.items", 3)
	running.Stop()
	onMaster(r, "RESTORE DATABASE %s FROM DISK = 'old.bak' WITH REPLACE, KEEP_CDC")
	r.StartCapture()
	r.CatchUp()
	r.WantMirror("dbo.items")
}

func TestGapRestoreUnderARunningPipelineIsRepairedByItself(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 5)
	backUp(r, "old.bak")
	r.Stream("--on-gap", "snapshot")
	r.Exec("INSERT dbo.items VALUES (6, 0); DELETE dbo.items WHERE id = 1")
	r.AwaitCaughtUp()
	onMaster(r, "RESTORE DATABASE %s FROM DISK = 'old.bak' WITH REPLACE, KEEP_CDC")
	r.AwaitTable("dbo.items", "a new generation", func(record harness.JSON) bool { return record.Int("generation") > 1 })
	r.Exec("UPDATE dbo.items SET n = 1 WHERE id = 2")
	r.AwaitCaughtUp()
	r.WantMirror("dbo.items")
}

func TestGapRestoreWithoutCDCIsRefusedAndThenNeedsASnapshot(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 5)
	backUp(r, "old.bak")
	r.Exec("INSERT dbo.items VALUES (6, 0)")
	r.CatchUp()
	// Only a restore under the backup's own name would keep CDC unasked.
	onMaster(r, "RESTORE DATABASE elsewhere FROM DISK = 'old.bak'; BACKUP DATABASE elsewhere TO DISK = 'plain.bak'; "+
		"RESTORE DATABASE %s FROM DISK = 'plain.bak' WITH REPLACE")
	r.Start("run").WantExit(1, "KEEP_CDC", "sp_cdc_enable_db", "ctcast snapshot")

	r.EnableCDC("dbo.items")
	r.RunUntilHeld("dbo.items", "ctcast snapshot dbo.items")
	r.Queue("snapshot", "dbo.items")
	r.CatchUp()
	r.WantMirror("dbo.items")
}

func TestGapIsNotRaisedByAReadOnlyCopyThatLags(t *testing.T) {
	r := rig.New(t, harness.Simulator(sqlsim.Options{Quirks: sqlsim.Quirks{KeepForkOnRestore: true}}))
	r.CreateWithRows("dbo.items", 1)
	backUp(r, "lagging.bak")
	r.CatchUp()
	r.Exec("UPDATE dbo.items SET n = 1")
	r.CatchUp()
	r.Exec("UPDATE dbo.items SET n = 2")
	backUp(r, "current.bak")
	onMaster(r, "RESTORE DATABASE %s FROM DISK = 'lagging.bak' WITH REPLACE, KEEP_CDC; ALTER DATABASE %[1]s SET READ_ONLY")

	running := r.Start("run", "--on-gap", "snapshot")
	running.AwaitOutput("must catch up")
	if record := r.TableState("dbo.items"); record.Has("hold") {
		t.Fatalf("the table is held: %s", record.Text("hold.reason"))
	}
	onMaster(r, "RESTORE DATABASE %s FROM DISK = 'current.bak' WITH REPLACE, KEEP_CDC")
	r.AwaitCaughtUp()
	r.WantEvents("dbo.items", "r {id=1 n=0}", "u {id=1 n=0} {id=1 n=1}", "u {id=1 n=1} {id=1 n=2}")
}

func TestGapHoldEndsByItselfWhenTheRightHistoryIsBack(t *testing.T) {
	r := rig.New(t, harness.Simulator(sqlsim.Options{Quirks: sqlsim.Quirks{KeepForkOnRestore: true}}))
	r.CreateWithRows("dbo.items", 1)
	backUp(r, "old.bak")
	r.Stream()
	r.AwaitCaughtUp()
	r.Exec("UPDATE dbo.items SET n = 1")
	r.AwaitCaughtUp()
	backUp(r, "current.bak")
	onMaster(r, "RESTORE DATABASE %s FROM DISK = 'old.bak' WITH REPLACE, KEEP_CDC")
	r.WantText(r.AwaitHold("dbo.items"), "restored")
	onMaster(r, "RESTORE DATABASE %s FROM DISK = 'current.bak' WITH REPLACE, KEEP_CDC")
	r.Exec("UPDATE dbo.items SET n = 2")
	r.AwaitTable("dbo.items", "the end of the hold", func(record harness.JSON) bool { return !record.Has("hold") })
	r.AwaitCaughtUp()
	r.WantOps("dbo.items", "r=1 u=2")
}

func TestGapRestoreHoldsATableThatWasDeselectedMeanwhile(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 2)
	r.CreateWithRows("dbo.other", 1)
	backUp(r, "old.bak")
	r.Exec("INSERT dbo.items VALUES (3, 0)")
	r.CatchUp()
	onMaster(r, "RESTORE DATABASE %s FROM DISK = 'old.bak' WITH REPLACE, KEEP_CDC")
	r.CatchUp("--tables", "dbo.other", "--on-gap", "snapshot")
	r.RunUntilHeld("dbo.items", "restored")
	r.CatchUp("--on-gap", "snapshot")
	r.WantMirror("dbo.items")
}

func TestGuardCleanupPastASetPositionIsAGap(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 1)
	r.CreateWithRows("dbo.other", 1)
	r.CatchUp()
	r.Queue("offsets", "set", "dbo.items", "--to", "now")
	r.CatchUp("--tables", "dbo.other")
	r.Exec("INSERT dbo.items VALUES (2, 2)")
	cleanUpPast(r, "dbo_items")
	r.Exec("UPDATE dbo.other SET n = 9")
	r.RunUntilHeld("dbo.items", "Changes may be missing")
	r.CatchUp("--on-gap", "snapshot")
	r.WantMirror("dbo.items")
}

func TestGuardCleanupPastAWaitingTableIsAGapWithoutALoad(t *testing.T) {
	r := rig.New(t)
	r.Set("snapshot", "never")
	r.CreateWithRows("dbo.other", 1)
	running := r.Stream()
	r.StopCapture()
	r.CreateWithRows("dbo.items", 0)
	r.AwaitTable("dbo.items", "its wait", func(record harness.JSON) bool { return record.Has("unstarted") })
	running.Stop()
	r.StartCapture()
	r.Exec("INSERT dbo.items VALUES (1, 1)")
	cleanUpPast(r, "dbo_items")
	r.Exec("UPDATE dbo.other SET n = 9")
	r.RunUntilHeld("dbo.items", "Changes may be missing")
}

func TestGuardRestoreUnderATableThatWaitsForItsLoadIsRepaired(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 2)
	r.CreateWithRows("dbo.other", 1)
	r.CatchUp()
	backUp(r, "before.bak")
	r.Exec("INSERT dbo.items VALUES (3, 3)")
	r.CatchUp()
	r.Queue("snapshot", "dbo.items")
	r.CatchUp("--tables", "dbo.other")
	onMaster(r, "RESTORE DATABASE %s FROM DISK = 'before.bak' WITH REPLACE, KEEP_CDC")
	r.CatchUp("--on-gap", "snapshot", "--catch-up-timeout", "30s")
	r.WantMirror("dbo.items")
}

func TestGapAnotherDatabaseUnderARunningPipelineIsNotTakenForARestoredCopy(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 5)
	other := rig.On(t, r.Tenant(r.Database+"_other", "other"))
	other.CreateWithRows("dbo.items", 9)
	other.Capture()
	backUp(other, "other.bak")
	p := r.Stream("--on-gap", "snapshot")
	onMaster(r, "RESTORE DATABASE %s FROM DISK = 'other.bak' WITH REPLACE, KEEP_CDC")
	p.WantExit(1, "another database has taken the name")
	rig.WantExit(t, r.Run("run"), 2, "belongs to another database")
	r.WantOps("dbo.items", "r=5")
}
