package integration_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

// auditTarget returns the URL of an empty target, and a rig whose copy is open if that speaks SQL.
func auditTarget(t *testing.T, env *harness.Env, kind string) (string, *replayRig) {
	r := &replayRig{Env: env, t: t, kind: kind}
	switch kind {
	case toSQLite:
		path := filepath.Join(t.TempDir(), "copy.db")
		r.copy = r.open("sqlite", path+"?_pragma=busy_timeout(60000)")
		r.must(r.copy.PingContext(t.Context())) // which creates the file
		return "sqlite:" + path, r
	case toPostgres:
		address := harness.Postgres(t)
		r.copy = r.open("pgx", address)
		return address, r
	case toSQLServer:
		return r.createCopyDatabase(), r
	default:
		return "delta:" + t.TempDir(), r
	}
}

func TestAuditFindsAndRepairsDifferencesInEveryKindOfTarget(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{toSQLite, toPostgres, toSQLServer, toDelta} {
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
			r.create("t", "id int PRIMARY KEY, n int, note varchar(9)")
			env.Exec(`INSERT dbo.t SELECT value, 0, 'a' FROM GENERATE_SERIES(1, 5)`)
			env.CatchUp()
			audit(t, env, 3, "dbo.t")["dbo.t"].want(t, "incomplete")
			r.replay()

			// The topic is right for the keys that are spoilt in the target alone.
			skipChanges(env, `INSERT dbo.t VALUES (6, 0, 'a'); DELETE dbo.t WHERE id = 2; UPDATE dbo.t SET n = 1 WHERE id = 3`, "dbo.t")
			wrong := []string{"missing id=6", "extra id=2", "different id=3 [n]"}
			if r.copy != nil {
				r.onCopy("UPDATE %s SET note = 'A' WHERE id = 4", "copy_t")
				r.onCopy("DELETE FROM %s WHERE id = 5", "copy_t")
				r.onCopy("INSERT INTO %s (id) VALUES (7)", "copy_t")
				wrong = append(wrong, "different id=4 [note]", "missing id=5", "extra id=7")
			}
			env.Stream()
			env.AwaitCaughtUp()
			audit(t, env, 3, "dbo.t", "--repair")["dbo.t"].want(t, "differs", wrong...)
			if behind := audit(t, env, 3, "dbo.t", "--lag-timeout", "300ms")["dbo.t"]; behind.Status != "incomplete" {
				t.Errorf("with the repair not yet replayed: %+v", behind)
			}

			env.Start("replay")
			keepWriting(t, env, workload, `UPDATE dbo.t SET n = n + 1 WHERE id = 1`)
			env.Await("an audit that met changes in flight", func() bool {
				return audit(t, env, 0, "dbo.t", ledger.Hot)[ledger.Hot].InFlight > 0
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
	for _, kind := range []string{toSQLite, toDelta} {
		address, _ := auditTarget(t, env, kind)
		env.MustRun("replay", "--until-end", "--history", "--to", address)
		found := audit(t, env, 3, "--against", address, "--repair")["dbo.t"]
		if found.want(t, "incomplete"); !strings.Contains(found.Reason, "--history") || found.Queued != 0 {
			t.Errorf("%s: %+v", kind, found)
		}
	}
}

func TestAuditLeavesOutWhatACopyGeneratesItself(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	address, r := auditTarget(t, env, toSQLServer)
	r.create("t", "id int PRIMARY KEY, n int, version rowversion")
	env.Exec(`INSERT dbo.t (id, n) VALUES (1, 0), (2, 0); UPDATE dbo.t SET n = 1`)
	env.CatchUp()
	r.onCopy("CREATE TABLE %s (id int PRIMARY KEY, n int, version rowversion)", "t")
	r.replay("--to", address)
	r.onCopy("UPDATE %s SET n = 5 WHERE id = 2", "t")
	audit(t, env, 3, "--against", address)["dbo.t"].want(t, "differs", "different id=2 [n]")
}

func TestAuditRaisesNoAlarmForAnyTypeInTopicsOrTargets(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Set("partitions", "1")
	env.Exec("CREATE TYPE dbo.amount FROM decimal(9,2)\nGO\nCREATE TYPE dbo.label FROM nvarchar(30)")
	var columns []string
	var cases []typeCase
	rows := 0
	for _, c := range everyType() {
		// PostgreSQL's text has no NUL.
		c.samples = slices.DeleteFunc(c.samples, func(s typeSample) bool { return strings.Contains(s.want, "\x00") })
		columns, cases = append(columns, fmt.Sprintf("c%d %s NULL", len(cases), c.sqlType)), append(cases, c)
		rows = max(rows, len(c.samples)+1)
	}
	env.Exec(fmt.Sprintf("CREATE TABLE dbo.wide (id int PRIMARY KEY, version rowversion, %s); INSERT dbo.wide (id) SELECT value FROM GENERATE_SERIES(0, %d)",
		strings.Join(columns, ", "), rows-1))
	for i, c := range cases {
		for id, sample := range c.samples {
			env.Exec(fmt.Sprintf("UPDATE dbo.wide SET c%d = %s WHERE id = %d", i, sample.sql, id))
		}
	}
	env.EnableCDC("dbo.wide")
	env.CatchUp()
	if found := audit(t, env, 0)["dbo.wide"]; found.Rows != rows {
		t.Errorf("got %+v, want %d rows", found, rows)
	}
	for _, kind := range []string{toSQLite, toSQLServer, toDelta, toPostgres} {
		address, _ := auditTarget(t, env, kind)
		env.MustRun("replay", "--until-end", "--to", address)
		audit(t, env, 0, "--against", address)
	}
}
