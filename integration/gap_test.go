package integration_test

import (
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// cleanUpPast makes sure that cleanup takes every change made so far.
func (r *lifeRig) cleanUpPast(instance string) {
	r.t.Helper()
	r.Exec("WAITFOR DELAY '00:00:00.010'; UPDATE dbo.other SET n = n + 1")
	r.Capture()
	r.CleanUp(instance)
}

func (r *lifeRig) recreateTopic(table string) {
	r.t.Helper()
	r.deleteTopic(r.Topic(table))
	r.Await("the topic to be created again", func() bool {
		_, err := r.Admin.CreateTopic(r.t.Context(), 3, -1, nil, r.Topic(table))
		return err == nil
	})
}

func (r *lifeRig) deleteTopic(topic string) {
	r.t.Helper()
	_, err := r.Admin.DeleteTopic(r.t.Context(), topic)
	r.must(err)
}

func TestGapHoldsOneTableOrLoadsItAgainAsThePolicySays(t *testing.T) {
	const writes = "UPDATE dbo.items SET n = 2 WHERE id < 10; DELETE dbo.items WHERE id BETWEEN 10 AND 20"
	for name, c := range map[string]struct {
		cause func(*lifeRig)
		says  string
	}{
		"CDC enabled again under the same name": {func(r *lifeRig) { r.loseChanges("dbo.items", writes) }, "disabled and enabled again"},
		"cleanup": {func(r *lifeRig) {
			r.Exec(writes)
			r.cleanUpPast("dbo_items")
		}, "cleanup"},
		"old instance dropped too early": {func(r *lifeRig) {
			r.Exec(writes)
			r.addInstance("dbo.items", "items_v2")
			r.DisableCDC("dbo.items", "dbo_items")
		}, `"dbo_items" was dropped`},
		"topic deleted":   {func(r *lifeRig) { r.deleteTopic(r.Topic("dbo.items")) }, "was deleted"},
		"topic recreated": {func(r *lifeRig) { r.recreateTopic("dbo.items") }, "created again"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newLifeRig(t)
			r.numbered("dbo.items", 30)
			r.numbered("dbo.other", 1)
			r.CatchUp()
			r.Exec("UPDATE dbo.items SET n = 1 WHERE id = 30")
			c.cause(r)
			published := len(r.Events("dbo.items"))
			r.Exec("UPDATE dbo.items SET n = 3 WHERE id = 29; INSERT dbo.other VALUES (2, 2)")

			r.runUntilHeld("dbo.items", c.says, "ctcast snapshot dbo.items", "offsets set")
			r.wantMirror("dbo.other")
			if now := len(r.Events("dbo.items")); now != published {
				t.Fatalf("%d events were published across the gap", now-published)
			}
			r.CatchUp("--on-gap", "snapshot")
			r.wantMirror("dbo.items")
			r.wantNoRowLoadedTwice("dbo.other")
		})
	}
}

func TestGapUnderARunningPipelineIsRepairedByItself(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.items", 30)
	r.Stream("--on-gap", "snapshot")
	r.AwaitCaughtUp()
	for i, cause := range []func(){
		func() { r.loseChanges("dbo.items", "DELETE dbo.items WHERE id BETWEEN 10 AND 20") },
		func() { r.deleteTopic(r.Topic("dbo.items")) },
	} {
		generation := r.record("dbo.items").Int("generation")
		cause()
		r.Exec("UPDATE dbo.items SET n = 1 WHERE id = @p1", i+1)
		r.AwaitTable("dbo.items", "a new generation", func(record harness.JSON) bool { return record.Int("generation") > generation })
		r.AwaitCaughtUp()
		r.wantMirror("dbo.items")
	}
}

func TestGapIsNotRaisedByCleanupOfAnIdleTable(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.idle", 1)
	r.numbered("dbo.other", 1)
	running := r.Stream()
	for range 3 {
		r.Exec("WAITFOR DELAY '00:00:00.010'; UPDATE dbo.other SET n = n + 1")
		r.AwaitCaughtUp()
		r.CleanUp("dbo_idle")
	}
	r.wantNoWarning(running.Stop().Stderr)
	r.Exec("UPDATE dbo.idle SET n = 1")
	r.wantNoWarning(r.CatchUp().Stderr)
	r.wantOps("dbo.idle", "r=1 u=1")
}

func TestGapDeselectedTableResumesWhereItLeftOffUnlessCleanupPassedIt(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.items", 2)
	r.numbered("dbo.other", 1)
	r.CatchUp()
	r.Exec("UPDATE dbo.items SET n = 1; UPDATE dbo.other SET n = 1")
	r.CatchUp("--tables", "dbo.other")
	r.wantOps("dbo.items", "r=2")
	r.wantText("offsets show", r.MustRun("offsets", "show", "dbo.items").Stdout, "deselected")
	r.CatchUp()
	r.wantOps("dbo.items", "r=2 u=2")
	r.wantOps("dbo.other", "r=1 u=1")

	r.Exec("DELETE dbo.items")
	r.cleanUpPast("dbo_items")
	r.CatchUp("--tables", "dbo.other")
	r.runUntilHeld("dbo.items", "cleanup")
}

func (r *lifeRig) backUp(file string) {
	r.t.Helper()
	r.Capture()
	r.Exec(fmt.Sprintf("BACKUP DATABASE %s TO DISK = '%s'", r.Database, file))
}

// onMaster runs statements that end the database's connections; %s is its name.
func (r *lifeRig) onMaster(format string) {
	r.t.Helper()
	r.DB.SetMaxIdleConns(0)
	_, err := r.Connect("master").ExecContext(r.t.Context(), fmt.Sprintf(format, r.Database))
	r.must(err)
}

func TestGapRestoreHoldsEveryTableEvenAfterItsLSNsOvertake(t *testing.T) {
	for name, quirks := range map[string]sqlsim.Quirks{"new fork": {}, "same fork": {KeepForkOnRestore: true}} {
		t.Run(name, func(t *testing.T) {
			r := newLifeRig(t, harness.Simulator(sqlsim.Options{Quirks: quirks}))
			r.numbered("dbo.items", 5)
			r.numbered("dbo.other", 1)
			r.backUp("old.bak")
			r.CatchUp()
			r.Exec("INSERT dbo.items VALUES (6, 0); DELETE dbo.items WHERE id = 1; UPDATE dbo.items SET n = 1 WHERE id = 2; UPDATE dbo.other SET n = 1")
			r.CatchUp()
			reached := r.MaxLSN()

			r.onMaster("RESTORE DATABASE %s FROM DISK = 'old.bak' WITH REPLACE, KEEP_CDC")
			r.runUntilHeld("dbo.items", "restored", "ctcast snapshot dbo.items")
			for r.MaxLSN() <= reached {
				r.Exec("UPDATE dbo.items SET n = n + 10 WHERE id = 3")
				r.Capture()
			}
			r.runUntilHeld("dbo.items", "restored")
			r.wantOps("dbo.items", "r=5 c=1 u=1 d=1")

			r.queue("snapshot", "dbo.items")
			r.runUntilHeld("dbo.other", "restored")
			r.wantMirror("dbo.items")
			r.CatchUp("--on-gap", "snapshot")
			r.wantMirror("dbo.other")
		})
	}
}

func TestGapRestoreUnderARunningPipelineIsRepairedByItself(t *testing.T) {
	r := newHookedLifeRig(t)
	r.numbered("dbo.items", 5)
	r.backUp("old.bak")
	r.Stream("--on-gap", "snapshot")
	r.Exec("INSERT dbo.items VALUES (6, 0); DELETE dbo.items WHERE id = 1")
	r.AwaitCaughtUp()
	r.onMaster("RESTORE DATABASE %s FROM DISK = 'old.bak' WITH REPLACE, KEEP_CDC")
	r.AwaitTable("dbo.items", "a new generation", func(record harness.JSON) bool { return record.Int("generation") > 1 })
	r.Exec("UPDATE dbo.items SET n = 1 WHERE id = 2")
	r.AwaitCaughtUp()
	r.wantMirror("dbo.items")
}

func TestGapRestoreWithoutCDCIsRefusedAndThenNeedsASnapshot(t *testing.T) {
	r := newHookedLifeRig(t)
	r.numbered("dbo.items", 5)
	r.backUp("old.bak")
	r.Exec("INSERT dbo.items VALUES (6, 0)")
	r.CatchUp()
	// Only a restore under the backup's own name would keep CDC unasked.
	r.onMaster("RESTORE DATABASE elsewhere FROM DISK = 'old.bak'; BACKUP DATABASE elsewhere TO DISK = 'plain.bak'; " +
		"RESTORE DATABASE %s FROM DISK = 'plain.bak' WITH REPLACE")
	r.Start("run").WantExit(1, "KEEP_CDC", "sp_cdc_enable_db", "ctcast snapshot")

	r.EnableCDC("dbo.items")
	r.runUntilHeld("dbo.items", "ctcast snapshot dbo.items")
	r.queue("snapshot", "dbo.items")
	r.CatchUp()
	r.wantMirror("dbo.items")
}

func TestGapIsNotRaisedByAReadOnlyCopyThatLags(t *testing.T) {
	r := newLifeRig(t, harness.Simulator(sqlsim.Options{Quirks: sqlsim.Quirks{KeepForkOnRestore: true}}))
	r.numbered("dbo.items", 1)
	r.backUp("lagging.bak")
	r.CatchUp()
	r.Exec("UPDATE dbo.items SET n = 1")
	r.CatchUp()
	r.Exec("UPDATE dbo.items SET n = 2")
	r.backUp("current.bak")
	r.onMaster("RESTORE DATABASE %s FROM DISK = 'lagging.bak' WITH REPLACE, KEEP_CDC; ALTER DATABASE %[1]s SET READ_ONLY")

	running := r.Start("run", "--on-gap", "snapshot")
	running.AwaitOutput("must catch up")
	if record := r.record("dbo.items"); record.Has("hold") {
		t.Fatalf("the table is held: %s", record.Text("hold.reason"))
	}
	r.onMaster("RESTORE DATABASE %s FROM DISK = 'current.bak' WITH REPLACE, KEEP_CDC")
	r.AwaitCaughtUp()
	r.WantEvents("dbo.items", "r {id=1 n=0}", "u {id=1 n=0} {id=1 n=1}", "u {id=1 n=1} {id=1 n=2}")
}

func TestGapHoldEndsByItselfWhenTheRightHistoryIsBack(t *testing.T) {
	r := newLifeRig(t, harness.Simulator(sqlsim.Options{Quirks: sqlsim.Quirks{KeepForkOnRestore: true}}))
	r.numbered("dbo.items", 1)
	r.backUp("old.bak")
	r.Stream()
	r.AwaitCaughtUp()
	r.Exec("UPDATE dbo.items SET n = 1")
	r.AwaitCaughtUp()
	r.backUp("current.bak")
	r.onMaster("RESTORE DATABASE %s FROM DISK = 'old.bak' WITH REPLACE, KEEP_CDC")
	r.wantText("the hold", r.AwaitHold("dbo.items"), "restored")
	r.onMaster("RESTORE DATABASE %s FROM DISK = 'current.bak' WITH REPLACE, KEEP_CDC")
	r.Exec("UPDATE dbo.items SET n = 2")
	r.AwaitTable("dbo.items", "the end of the hold", func(record harness.JSON) bool { return !record.Has("hold") })
	r.AwaitCaughtUp()
	r.wantOps("dbo.items", "r=1 u=2")
}

func TestGapRestoreHoldsATableThatWasDeselectedMeanwhile(t *testing.T) {
	r := newHookedLifeRig(t)
	r.numbered("dbo.items", 2)
	r.numbered("dbo.other", 1)
	r.backUp("old.bak")
	r.Exec("INSERT dbo.items VALUES (3, 0)")
	r.CatchUp()
	r.onMaster("RESTORE DATABASE %s FROM DISK = 'old.bak' WITH REPLACE, KEEP_CDC")
	r.CatchUp("--tables", "dbo.other", "--on-gap", "snapshot")
	r.runUntilHeld("dbo.items", "restored")
	r.CatchUp("--on-gap", "snapshot")
	r.wantMirror("dbo.items")
}
