package replay_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/ledger"
)

func TestAuditFindsThreeWrongRowsAmong200000AndRepairsJustThose(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Exec(`CREATE TABLE dbo.prices (id int PRIMARY KEY, price decimal(38,10), note varchar(20));
INSERT dbo.prices SELECT value, 1234567890123456789012345678.0123456789, 'private' FROM GENERATE_SERIES(1, 200000)`)
	env.EnableCDC("dbo.prices")
	env.CatchUp()
	rig.SkipChanges(env, `INSERT dbo.prices VALUES (200001, 1, 'private');
DELETE dbo.prices WHERE id = 77777;
UPDATE dbo.prices SET price = 1234567890123456789012345678.0123456788 WHERE id = 123456`, "dbo.prices")
	env.Stream()
	env.AwaitCaughtUp()

	found := rig.Audit(t, env, 3, "--repair")["dbo.prices"]
	found.Want(t, "differs", "missing id=200001", "extra id=77777", "different id=123456 [price]")
	if found.Rows != 200_000 || found.Repaired != 3 {
		t.Errorf("read %d rows and repaired %d, want 200000 and 3", found.Rows, found.Repaired)
	}
	// The load, two rows, a delete and its tombstone.
	if records := len(env.Records(env.Topic("dbo.prices"))); records != 200_004 {
		t.Errorf("the topic has %d records, want 200004", records)
	}
}

func TestAuditNumbersItsTablesAndEndsWithATotal(t *testing.T) {
	r := rig.New(t)
	r.CreateIDTables("dbo.a", "dbo.b")
	r.Create("dbo.heap", "n int")
	r.InsertIDs("dbo.a", 1, 1500)
	r.CatchUp()
	rig.SkipChanges(r.Env, `INSERT dbo.b (id) VALUES (1), (2)`, "dbo.b")
	r.CatchUp()
	result := r.Start("audit").WantExit(3)
	const total = "\nTotal: 3 tables (1 equal, 1 with differences, 0 incomplete, 1 skipped), 1,502 rows, 2 wrong keys\n"
	if !strings.HasSuffix(result.Stdout, total) {
		t.Errorf("the report should end with %q:\n%s", total, result.Stdout)
	}
	r.WantText(result.Stderr, "table=dbo.b number=2/3")
}

func TestAuditTellsChangesInFlightFromDifferences(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.SlowCapture())
	workload := auditedWorkload(t, env)
	env.Exec(`CREATE TABLE dbo.counters (id int PRIMARY KEY, n int); INSERT dbo.counters VALUES (1, 0), (2, 0)`)
	env.EnableCDC("dbo.counters")
	env.CatchUp()
	rig.SkipChanges(env, `UPDATE dbo.counters SET n = 5 WHERE id = 2`, "dbo.counters")
	env.Stream()
	env.AwaitCaughtUp()
	keepWriting(t, env, workload, `UPDATE dbo.counters SET n = n + 1 WHERE id = 1`)

	inFlight := map[string]int{}
	env.Await("audits that met changes in flight", func() bool {
		tables := rig.Audit(t, env, 3)
		tables["dbo.counters"].Want(t, "differs", "different id=2 [n]")
		for _, name := range ledger.Tables() {
			tables[name].Want(t, "equal")
		}
		for name, table := range tables {
			inFlight[name] += table.InFlight
		}
		return inFlight[ledger.Hot] > 0 && inFlight["dbo.counters"] > 0
	})
}

func TestAuditComparesWhatIsPublishedAndShowsOnlyKeys(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.DatabaseName("audit-eu.v2"))
	env.Exec(`CREATE SCHEMA [order]
GO
CREATE TABLE [order].people (id int PRIMARY KEY, handle varchar(20) NOT NULL UNIQUE, seen datetime2(7), tax_id varchar(20), bio nvarchar(max), score int);
CREATE TABLE dbo.heap (n int);
INSERT [order].people VALUES (1, 'ada', '2026-01-02T03:04:05.1234567', 'secret-1', N'a' + CAST(0x00D8 AS nvarchar(1)), 1),
	(2, 'bob', '2026-01-02T03:04:05.1234567', 'secret-2', NULL, 2), (3, 'cy d', NULL, 'secret-3', NULL, 3);
INSERT dbo.heap VALUES (1)`)
	env.EnableCDC("order.people")
	env.EnableCDC("dbo.heap")
	settings := []string{"--time-precision", "micros", "--invalid-text", "replace", "--config", env.WriteFile("ctcast.yaml",
		"table-settings:\n  order.people:\n    key: [handle]\n    columns: [handle, seen, bio, score]\n")}
	env.CatchUp(settings...)
	env.Exec(`ALTER TABLE [order].people ALTER COLUMN score bigint`)
	env.CatchUp(settings...)

	tables := rig.Audit(t, env, 0)
	tables["order.people"].Want(t, "equal")
	if heap := tables["dbo.heap"]; heap.Status != "skipped" || !strings.Contains(heap.Reason, "no key") {
		t.Errorf("the table without a key: %+v", heap)
	}
	rig.Audit(t, env, 3, "dbo.heap")

	rig.SkipChanges(env, `UPDATE [order].people SET tax_id = 'secret-4', seen = '2026-01-02T03:04:05.1234569' WHERE id = 1;
UPDATE [order].people SET handle = 'BOB' WHERE id = 2;
UPDATE [order].people SET bio = 'secret-5', score = NULL WHERE id = 3`, "order.people")
	env.CatchUp(settings...)
	result := env.Run("audit", "order.people", "--log-level", "debug")
	const want = `order.people: 1 missing, 1 extra, 1 different, among 3 rows
  missing    handle=BOB
  extra      handle=bob
  different  handle="cy d"  in bio, score
  Note: columns ["id" "tax_id"] are not published, and were not compared

Total: 1 table (0 equal, 1 with differences, 0 incomplete, 0 skipped), 3 rows, 3 wrong keys
`
	if result.Code != 3 || result.Stdout != want || strings.Contains(result.Stderr, "secret") {
		t.Errorf("exit %d\n%s%s\nwant\n%s", result.Code, result.Stdout, result.Stderr, want)
	}

	if queued := rig.Audit(t, env, 3, "--repair", "--lag-timeout", "300ms")["order.people"]; queued.Queued != 3 || queued.Repaired != 0 {
		t.Errorf("without a pipeline: %+v", queued)
	}
	env.CatchUp(settings...)
	rig.Audit(t, env, 0)["order.people"].Want(t, "equal")
}

func TestAuditRepairsMoreKeysThanItListsOrOneRequestTakes(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Exec(`CREATE TABLE dbo.t (a int, b varchar(5), n int, PRIMARY KEY (b, a)); INSERT dbo.t SELECT value, 'x', 0 FROM GENERATE_SERIES(1, 600)`)
	env.EnableCDC("dbo.t")
	env.CatchUp()
	rig.SkipChanges(env, `DELETE dbo.t WHERE a <= 200; UPDATE dbo.t SET n = 1 WHERE a <= 500`, "dbo.t")
	env.Stream()
	env.AwaitCaughtUp()
	found := rig.Audit(t, env, 3, "--repair", "--max-keys", "2")["dbo.t"]
	if found.Extra != 200 || found.Different != 300 || found.Repaired != 500 || len(found.Differences) != 2 {
		t.Errorf("got %+v", found)
	}
	rig.Audit(t, env, 0)["dbo.t"].Want(t, "equal")
	rows := harness.Rebuild(env.Log(env.Topic("dbo.t")))
	if len(rows) != 400 || rows["{a=500 b=x}"].Int("n") != 1 {
		t.Errorf("the topic has %d rows, and %v", len(rows), rows["{a=500 b=x}"])
	}
}

func TestAuditFollowsAddedAndDroppedColumnsAndARename(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Exec(`CREATE TABLE dbo.t (id int PRIMARY KEY, gone int, kept int); INSERT dbo.t VALUES (1, 1, 1), (2, 2, 2)`)
	env.EnableCDC("dbo.t")
	lake := "delta:" + t.TempDir()
	for _, change := range []string{
		`UPDATE dbo.t SET kept = 3 WHERE id = 1`,
		`ALTER TABLE dbo.t DROP COLUMN gone`,
		`ALTER TABLE dbo.t ADD added int NULL; EXEC('UPDATE dbo.t SET added = 4 WHERE id = 1')`,
		`EXEC sp_rename 'dbo.t', 'u'`,
	} {
		env.Exec(change)
		env.CatchUp("--manage-capture")
		env.MustRun("replay", "--until-end", "--to", lake)
		rig.Audit(t, env, 0)
		rig.Audit(t, env, 0, "--against", lake)
	}
}

func TestAuditSaysWhenItCannotTell(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Exec(`CREATE TABLE dbo.t (id int PRIMARY KEY); INSERT dbo.t VALUES (1)`)
	env.EnableCDC("dbo.t")
	env.CatchUp()
	env.Exec(`INSERT dbo.t VALUES (2)`)

	behind := rig.Audit(t, env, 3, "--lag-timeout", "200ms", "--repair")["dbo.t"]
	behind.Want(t, "incomplete", "missing id=2")
	if !strings.Contains(behind.Reason, "ctcast run") || behind.Queued > 0 {
		t.Errorf("with a stopped pipeline: %+v", behind)
	}
	env.StopCapture()
	if stalled := rig.Audit(t, env, 3, "--catch-up-timeout", "200ms")["dbo.t"]; !strings.Contains(stalled.Reason, "capture job") {
		t.Errorf("with a stopped capture job: %+v", stalled)
	}

	other := harness.New(t)
	other.Exec(`CREATE TABLE dbo.t (id int PRIMARY KEY)`)
	other.EnableCDC("dbo.t")
	for _, command := range []string{"audit", "purge"} {
		env.Start(command, "--source", other.SourceURL).WantExit(2, "belongs to database")
		env.Start(command, "dbo.absent").WantExit(2, "dbo.absent")
	}
	env.Start("audit", "--against", "mysql://db").WantExit(2)
}

// auditedWorkload returns the ledger's tables, filled and captured.
func auditedWorkload(t *testing.T, env *harness.Env) *ledger.Workload {
	t.Helper()
	workload, err := ledger.Create(t.Context(), env.DB, 7, 50)
	if err == nil {
		err = workload.Fill(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, table := range ledger.Tables() {
		env.EnableCDC(table)
	}
	return workload
}

// keepWriting repeats a statement and a workload's transactions until the test ends.
func keepWriting(t *testing.T, env *harness.Env, workload *ledger.Workload, statement string) {
	const pause = 5 * time.Millisecond
	stop, done := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			select {
			case <-stop:
				done <- nil
				return
			case <-time.After(pause):
			}
			if err := errors.Join(env.TryExec(statement), workload.Write(t.Context(), 1)); err != nil && t.Context().Err() == nil {
				done <- err
				return
			}
		}
	}()
	t.Cleanup(func() {
		close(stop)
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func TestAuditTakesNoUnavailableValueForEqual(t *testing.T) {
	r := rig.New(t)
	r.Create("dbo.docs", "id int PRIMARY KEY, body varchar(8000)")
	r.CatchUp("--max-message-bytes", "2000")
	r.Exec("INSERT dbo.docs VALUES (1, 'short'), (2, REPLICATE('x', 8000))")
	r.CatchUp("--on-oversize", "omit")
	rig.Audit(t, r.Env, 3)["dbo.docs"].Want(t, "differs", "different id=2 [body]")

	r.Exec("UPDATE dbo.docs SET body = 'short' WHERE id = 2")
	r.CatchUp("--on-oversize", "omit")
	rig.Audit(t, r.Env, 0)["dbo.docs"].Want(t, "equal")
}
