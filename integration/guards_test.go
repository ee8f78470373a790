package integration_test

import (
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// asReader gives later processes a login that may only select.
func (r *lifeRig) asReader() {
	r.t.Helper()
	r.Exec("CREATE LOGIN reader WITH PASSWORD = 'Reader-Pass1'; CREATE USER reader; ALTER ROLE db_datareader ADD MEMBER reader")
	r.Set("source", r.SourceURLAs("reader", "Reader-Pass1"))
}

// failStatements fails those that contain a text, until the hook is cleared.
// It returns a wait for some of them.
func (r *lifeRig) failStatements(text string, number int) (await func(n int64)) {
	var failed atomic.Int64
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if !strings.Contains(s.Text, text) {
			return nil
		}
		failed.Add(1)
		return &sqlsim.Error{Number: number, Message: "Refused."}
	})
	return func(n int64) {
		r.t.Helper()
		r.Await("failures of "+text, func() bool { return failed.Load() >= n })
	}
}

func (r *lifeRig) wantTimes(logged, text string, want int) {
	r.t.Helper()
	if n := strings.Count(logged, text); n != want {
		r.t.Fatalf("%q was logged %d times, want %d", text, n, want)
	}
}

func TestGuardMaskedColumnHoldsItsTableUntilUnmaskedOrLeftOut(t *testing.T) {
	r := newHookedLifeRig(t)
	for _, table := range []string{"dbo.staff", "dbo.narrow"} {
		r.Exec("CREATE TABLE " + table + ` (id int PRIMARY KEY, n int, pay int MASKED WITH (FUNCTION = 'default()') NOT NULL)
			CREATE UNIQUE INDEX x ON ` + table + " (pay); INSERT " + table + " VALUES (1, 0, 70)")
		r.EnableCDC(table)
	}
	r.asReader()
	r.setTable("dbo.narrow", "columns: [id, n]")
	r.Stream()
	r.wantText("the hold", r.AwaitHold("dbo.staff"), `"pay"`, "GRANT UNMASK", "`exclude`")
	r.Exec("GRANT UNMASK TO reader")
	r.AwaitEvents("dbo.staff", 1)
	r.AwaitCaughtUp()

	r.Exec("REVOKE UNMASK FROM reader")
	r.wantText("the hold", r.AwaitHold("dbo.staff"), `"pay"`, "GRANT UNMASK")
	r.Exec("INSERT dbo.staff VALUES (2, 0, 80); INSERT dbo.narrow VALUES (2, 0, 80)")
	r.AwaitCaughtUp()
	r.WantEvents("dbo.staff", "r {id=1 n=0 pay=70}")
	r.WantEvents("dbo.narrow", "r {id=1 n=0}", "c {id=2 n=0}")
	audit := r.Run("audit", "dbo.staff")
	r.wantText("the audit", audit.Stdout+audit.Stderr, "GRANT UNMASK")

	r.Exec("GRANT UNMASK TO reader")
	r.AwaitEvents("dbo.staff", 2)
	r.wantMirror("dbo.staff")
}

func TestGuardRowLevelSecurityNeverTurnsASweepIntoDeletes(t *testing.T) {
	r := newHookedLifeRig(t)
	r.numbered("dbo.items", 10)
	r.Exec("CREATE ROLE exempt")
	r.asReader()
	r.Exec("GRANT VIEW DATABASE STATE TO reader")
	r.wantNoWarning(r.CatchUp().Stderr)
	r.loseChanges("dbo.items", "DELETE dbo.items WHERE id = 1")
	r.must(r.Sim.FilterRows(t.Context(), r.Database, "dbo.items", "id <= 3 OR USER_NAME() = 'dbo' OR IS_MEMBER('exempt') = 1"))
	running := r.Stream("--on-gap", "snapshot")
	running.AwaitOutput("the load saw fewer rows")
	r.AwaitTable("dbo.items", "a hold on its sweep", func(record harness.JSON) bool {
		return strings.Contains(record.Text("hold.reason"), "row-level security")
	})
	r.Exec("UPDATE dbo.items SET n = 1 WHERE id = 9")
	r.AwaitEvents("dbo.items", 13)
	r.wantOps("dbo.items", "r=12 u=1")

	r.Exec("ALTER ROLE exempt ADD MEMBER reader")
	r.request("snapshot", "dbo.items")
	r.AwaitTable("dbo.items", "the end of the sweep", func(record harness.JSON) bool { return !record.Has("load") && !record.Has("hold") })
	r.wantDeleted("dbo.items", "{id=1}")
	r.wantMirror("dbo.items")
}

func TestGuardRowLevelSecurityNeverTurnsARepairIntoDeletes(t *testing.T) {
	r := newHookedLifeRig(t)
	r.numbered("dbo.items", 10)
	r.asReader()
	r.Exec("GRANT VIEW DATABASE STATE TO reader")
	r.Stream()
	r.AwaitCaughtUp()
	r.must(r.Sim.FilterRows(t.Context(), r.Database, "dbo.items", "id <= 3 OR USER_NAME() = 'dbo'"))
	if result := r.Run("audit", "--repair"); result.Code == 0 || !strings.Contains(result.Stdout+result.Stderr, "row-level security") {
		t.Errorf("got %+v, want a refusal that names row-level security", result)
	}
	r.AwaitCaughtUp()
	r.wantOps("dbo.items", "r=10")
}

func TestGuardLoadThatKeepsFailingLeavesOtherTablesAlone(t *testing.T) {
	r := newHookedLifeRig(t)
	r.numbered("dbo.items", 3)
	r.numbered("dbo.other", 3)
	const serviceError = 40197
	await := r.failStatements("FROM [dbo].[items]", serviceError)
	running := r.Stream()
	await(3)
	r.AwaitEvents("dbo.other", 3)
	r.Exec("DELETE dbo.other WHERE id = 1")
	r.AwaitEvents("dbo.other", 4)
	r.Sim.Intercept(nil)
	r.AwaitCaughtUp()
	r.wantOps("dbo.items", "r=3")
	r.wantTimes(running.Stop().Stderr, "cannot read the source", 0)
}

func TestGuardRefusedLoginsAreRiddenOutOnceOneHasWorked(t *testing.T) {
	r := newHookedLifeRig(t)
	r.numbered("dbo.items", 0)
	r.asReader()
	running := r.Stream()
	r.AwaitCaughtUp()
	r.Exec("ALTER LOGIN reader WITH PASSWORD = 'Another-Pass1'")
	// A failed statement costs its connection, and this error is tried again at once.
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if s.Login == "reader" {
			return &sqlsim.Error{Number: 1205, Message: "Transaction was deadlocked."}
		}
		return nil
	})
	running.AwaitOutput("18456")
	r.Sim.Intercept(nil)
	r.Exec("INSERT dbo.items VALUES (1, 1)")
	r.Exec("ALTER LOGIN reader WITH PASSWORD = 'Reader-Pass1'")
	r.AwaitEvents("dbo.items", 1)
	running.Stop()
}

func TestGuardLockedCatalogLetsKnownTablesFlow(t *testing.T) {
	r := newHookedLifeRig(t)
	r.numbered("dbo.items", 0)
	running := r.Stream()
	r.AwaitCaughtUp()
	const lockTimeout = 1222
	await := r.failStatements("ct.supports_net_changes", lockTimeout)
	await(1)
	r.Exec("INSERT dbo.items VALUES (1, 1)")
	r.AwaitEvents("dbo.items", 1)
	await(3)

	// No position may pass the start of an unknown capture instance, so this must wait.
	r.numbered("dbo.later", 1)
	r.Exec("INSERT dbo.items VALUES (2, 2)")
	running.AwaitOutput("the capture instances have changed")
	r.Sim.Intercept(nil)
	r.AwaitEvents("dbo.later", 1)
	r.AwaitCaughtUp()
	r.wantOps("dbo.items", "c=2")
	r.wantTimes(running.Stop().Stderr, "the catalog is locked", 1)
}

func TestGuardLoadInOnePassOutwaitsTheSourceTimeout(t *testing.T) {
	r := newHookedLifeRig(t)
	// The simulator scans backwards, and these rows fill packets before it meets the lock.
	r.Exec("CREATE TABLE dbo.log (n int, filler char(8000)); INSERT dbo.log SELECT value, '' FROM GENERATE_SERIES(1, 40) ORDER BY value")
	r.EnableCDC("dbo.log")
	writer, err := r.DB.BeginTx(t.Context(), nil)
	r.must(err)
	_, err = writer.ExecContext(t.Context(), "UPDATE dbo.log SET filler = 'x' WHERE n = 1")
	r.must(err)
	r.Stream("--source-timeout", "1s", "--chunk-rows", "5")
	r.AwaitEvents("dbo.log", 5)
	_, err = writer.ExecContext(t.Context(), "WAITFOR DELAY '00:00:01.500'")
	r.must(err)
	r.must(writer.Rollback())
	r.AwaitCaughtUp()
	r.wantOps("dbo.log", "r=40")
}

func TestGuardHalfAnUpdateHoldsQuietlyAndItsRemedyWorks(t *testing.T) {
	r := newHookedLifeRig(t)
	r.numbered("dbo.items", 3)
	r.CatchUp()
	r.Exec("DELETE dbo.items WHERE id = 1; UPDATE dbo.items SET n = 1 WHERE id = 2; INSERT dbo.items VALUES (4, 4)")
	r.Capture()
	r.Exec("DELETE cdc.dbo_items_CT WHERE __$operation = 4")
	var reads atomic.Int64
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if readsChangePage(s, "dbo_items") {
			reads.Add(1)
		}
		return nil
	})
	running := r.Stream("--on-gap", "snapshot")
	reason := r.AwaitHold("dbo.items")
	r.Await("further tries", func() bool { return reads.Load() >= 3 })
	advice := regexp.MustCompile("offsets set --to ([^`]+)`").FindStringSubmatch(reason)
	if generation := r.record("dbo.items").Int("generation"); advice == nil || generation != 1 {
		t.Fatalf("the table is held in generation %d because %s", generation, reason)
	}
	r.wantTimes(running.Stderr(), "table is held", 1)
	r.request("offsets", "set", "dbo.items", "--to", advice[1])
	r.request("snapshot", "dbo.items")
	r.AwaitCaughtUp()
	r.wantMirror("dbo.items")
}

func TestGuardCleanupPastASetPositionIsAGap(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.items", 1)
	r.numbered("dbo.other", 1)
	r.CatchUp()
	r.queue("offsets", "set", "dbo.items", "--to", "now")
	r.CatchUp("--tables", "dbo.other")
	r.Exec("INSERT dbo.items VALUES (2, 2)")
	r.cleanUpPast("dbo_items")
	r.Exec("UPDATE dbo.other SET n = 9")
	r.runUntilHeld("dbo.items", "Changes may be missing")
	r.CatchUp("--on-gap", "snapshot")
	r.wantMirror("dbo.items")
}

func TestGuardCleanupPastAWaitingTableIsAGapWithoutALoad(t *testing.T) {
	r := newLifeRig(t)
	r.Set("snapshot", "never")
	r.numbered("dbo.other", 1)
	running := r.Stream()
	r.StopCapture()
	r.numbered("dbo.items", 0)
	r.AwaitTable("dbo.items", "its wait", func(record harness.JSON) bool { return record.Has("unstarted") })
	running.Stop()
	r.StartCapture()
	r.Exec("INSERT dbo.items VALUES (1, 1)")
	r.cleanUpPast("dbo_items")
	r.Exec("UPDATE dbo.other SET n = 9")
	r.runUntilHeld("dbo.items", "Changes may be missing")
}

func TestGuardRestoreUnderATableThatWaitsForItsLoadIsRepaired(t *testing.T) {
	r := newHookedLifeRig(t)
	r.numbered("dbo.items", 2)
	r.numbered("dbo.other", 1)
	r.CatchUp()
	r.backUp("before.bak")
	r.Exec("INSERT dbo.items VALUES (3, 3)")
	r.CatchUp()
	r.queue("snapshot", "dbo.items")
	r.CatchUp("--tables", "dbo.other")
	r.onMaster("RESTORE DATABASE %s FROM DISK = 'before.bak' WITH REPLACE, KEEP_CDC")
	r.CatchUp("--on-gap", "snapshot", "--catch-up-timeout", "30s")
	r.wantMirror("dbo.items")
}

func TestGuardUnreadNullsOfAColumnMadeNotNullAreUnavailable(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.items", 0)
	r.CatchUp()
	r.Exec("INSERT dbo.items VALUES (1, NULL); UPDATE dbo.items SET n = 0; ALTER TABLE dbo.items ALTER COLUMN n int NOT NULL")
	r.CatchUp()
	r.WantEvents("dbo.items", "c {id=1 n=NULL}", "u {id=1 n=NULL} {id=1 n=0}")
	for i, event := range r.Events("dbo.items") {
		if got, want := strings.Join(event.Unavailable, " "), []string{"after.n", "before.n"}[i]; got != want {
			t.Errorf("%s lists %q as unavailable, want %s", event, got, want)
		}
	}
}

func TestGuardAnyRefusalOfTheOptionalRightIsHarmless(t *testing.T) {
	for name, number := range map[string]int{"denied in the database": 262, "not in this edition": 40514} {
		t.Run(name, func(t *testing.T) {
			r := newHookedLifeRig(t)
			r.numbered("dbo.items", 1)
			await := r.failStatements("dm_cdc_log_scan_sessions", number)
			running := r.Stream()
			await(1)
			r.Exec("INSERT dbo.items VALUES (2, 2)")
			r.AwaitCaughtUp()
			r.wantMirror("dbo.items")
			running.Stop()
		})
	}
}
