package replay_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/ledger"
)

// auditTarget returns the URL of an empty target, and a rig whose copy is open if that speaks SQL.
func auditTarget(t *testing.T, env *harness.Env, kind string) (string, *rig.Replay) {
	r := &rig.Replay{Rig: rig.On(t, env), Kind: kind}
	switch kind {
	case rig.ToSQLite:
		path := filepath.Join(t.TempDir(), "copy.db")
		r.Copy = r.Open("sqlite", path+"?_pragma=busy_timeout(60000)")
		r.Must(r.Copy.PingContext(t.Context())) // which creates the file
		return "sqlite:" + path, r
	case rig.ToPostgres:
		address := harness.Postgres(t)
		r.Copy = r.Open("pgx", address)
		return address, r
	case rig.ToSQLServer:
		return r.CreateCopyDatabase(), r
	default:
		return "delta:" + t.TempDir(), r
	}
}

func TestAuditFindsAndRepairsDifferencesInEveryKindOfTarget(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{rig.ToSQLite, rig.ToPostgres, rig.ToSQLServer, rig.ToDelta} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			address, r := auditTarget(t, env, kind)
			env.Set("against", address)
			env.Set("replay-to", address)
			env.Set("batch-interval", "20ms")
			env.Set("partitions", "2")
			env.Set("target-table", "copy_{table}")
			workload := auditedWorkload(t, env)
			r.Create("dbo.t", "id int PRIMARY KEY, n int, note varchar(9)")
			env.Exec(`INSERT dbo.t SELECT value, 0, 'a' FROM GENERATE_SERIES(1, 5)`)
			env.CatchUp()
			rig.Audit(t, env, 3, "dbo.t")["dbo.t"].Want(t, "incomplete")
			r.ReplayToEnd()

			// The topic is right for the keys that are spoilt in the target alone.
			rig.SkipChanges(env, `INSERT dbo.t VALUES (6, 0, 'a'); DELETE dbo.t WHERE id = 2; UPDATE dbo.t SET n = 1 WHERE id = 3`, "dbo.t")
			wrong := []string{"missing id=6", "extra id=2", "different id=3 [n]"}
			if r.Copy != nil {
				r.OnCopy("UPDATE %s SET note = 'A' WHERE id = 4", "copy_t")
				r.OnCopy("DELETE FROM %s WHERE id = 5", "copy_t")
				r.OnCopy("INSERT INTO %s (id) VALUES (7)", "copy_t")
				wrong = append(wrong, "different id=4 [note]", "missing id=5", "extra id=7")
			}
			env.Stream()
			env.AwaitCaughtUp()
			rig.Audit(t, env, 3, "dbo.t", "--repair")["dbo.t"].Want(t, "differs", wrong...)
			if behind := rig.Audit(t, env, 3, "dbo.t", "--lag-timeout", "300ms")["dbo.t"]; behind.Status != "incomplete" {
				t.Errorf("with the repair not yet replayed: %+v", behind)
			}

			env.Start("replay")
			keepWriting(t, env, workload, `UPDATE dbo.t SET n = n + 1 WHERE id = 1`)
			env.Await("an audit that met changes in flight", func() bool {
				return rig.Audit(t, env, 0, "dbo.t", ledger.Hot)[ledger.Hot].InFlight > 0
			})
		})
	}
}

func TestAuditRefusesAHistoryAndRepairsNothing(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Exec(`CREATE TABLE dbo.t (id int PRIMARY KEY, n int); INSERT dbo.t VALUES (1, 0)`)
	env.EnableCDC("dbo.t")
	env.CatchUp()
	for _, kind := range []string{rig.ToSQLite, rig.ToDelta} {
		address, _ := auditTarget(t, env, kind)
		env.MustRun("replay", "--until-end", "--history", "--to", address)
		found := rig.Audit(t, env, 3, "--against", address, "--repair")["dbo.t"]
		found.Want(t, "incomplete")
		if !strings.Contains(found.Reason, "--history") || found.Queued != 0 {
			t.Errorf("%s: %+v", kind, found)
		}
	}
}

func TestAuditLeavesOutWhatACopyGeneratesItself(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	address, r := auditTarget(t, env, rig.ToSQLServer)
	r.Create("dbo.t", "id int PRIMARY KEY, n int, version rowversion")
	env.Exec(`INSERT dbo.t (id, n) VALUES (1, 0), (2, 0); UPDATE dbo.t SET n = 1`)
	env.CatchUp()
	r.OnCopy("CREATE TABLE %s (id int PRIMARY KEY, n int, version rowversion)", "t")
	r.ReplayToEnd("--to", address)
	r.OnCopy("UPDATE %s SET n = 5 WHERE id = 2", "t")
	rig.Audit(t, env, 3, "--against", address)["dbo.t"].Want(t, "differs", "different id=2 [n]")
}

func TestAuditRaisesNoAlarmForAnyTypeInTopicsOrTargets(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Set("partitions", "1")
	env.Exec("CREATE TYPE dbo.amount FROM decimal(9,2)\nGO\nCREATE TYPE dbo.label FROM nvarchar(30)")
	var columns []string
	var cases []rig.TypeCase
	rows := 0
	for _, c := range rig.EveryType() {
		// PostgreSQL's text has no NUL.
		c.Samples = slices.DeleteFunc(c.Samples, func(s rig.TypeSample) bool { return strings.Contains(s.Want, "\x00") })
		columns, cases = append(columns, fmt.Sprintf("c%d %s NULL", len(cases), c.SQLType)), append(cases, c)
		rows = max(rows, len(c.Samples)+1)
	}
	env.Exec(fmt.Sprintf("CREATE TABLE dbo.wide (id int PRIMARY KEY, version rowversion, %s); INSERT dbo.wide (id) SELECT value FROM GENERATE_SERIES(0, %d)",
		strings.Join(columns, ", "), rows-1))
	for i, c := range cases {
		for id, sample := range c.Samples {
			env.Exec(fmt.Sprintf("UPDATE dbo.wide SET c%d = %s WHERE id = %d", i, sample.SQL, id))
		}
	}
	env.EnableCDC("dbo.wide")
	env.CatchUp()
	if found := rig.Audit(t, env, 0)["dbo.wide"]; found.Rows != rows {
		t.Errorf("got %+v, want %d rows", found, rows)
	}
	for _, kind := range []string{rig.ToSQLite, rig.ToSQLServer, rig.ToDelta, rig.ToPostgres} {
		address, _ := auditTarget(t, env, kind)
		env.MustRun("replay", "--until-end", "--to", address)
		rig.Audit(t, env, 0, "--against", address)
	}
}
