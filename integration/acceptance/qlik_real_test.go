package acceptance

import (
	"fmt"
	"os"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// The variables that put a real Replicate task in the stand-in's place.
const (
	qlikTargetVariable = "CTCAST_TEST_QLIK"
	qlikSourceVariable = "CTCAST_TEST_QLIK_SOURCE"
	qlikTaskVariable   = "CTCAST_TEST_QLIK_TASK"
)

// realReplicate is a task from one PostgreSQL database, to which the tests write,
// to another, which ctcast reads.
type realReplicate struct {
	server
	target server
	env    *harness.Env
	// taskProgram adds a table to the task, and returns after its full load.
	taskProgram string
	beats       int
}

// heartbeat is a table that ctcast does not publish, whose rows show how far the task has come.
const heartbeat = "heartbeat"

func openQlik(t testing.TB, env *harness.Env) fixture {
	address := os.Getenv(qlikTargetVariable)
	if address == "" {
		return openReplicate(t, env)
	}
	r := &realReplicate{
		server: connectPostgres(t, required(t, qlikSourceVariable, qlikTargetVariable)), target: connectPostgres(t, address),
		env: env, taskProgram: required(t, qlikTaskVariable, qlikTargetVariable),
	}
	r.exec(`CREATE SCHEMA %[1]s; CREATE SCHEMA %[2]s; CREATE TABLE %[2]s.%[3]s (id integer PRIMARY KEY)`, env.Database, env.Name, heartbeat)
	enableBy(t, r.taskProgram, env.Name, heartbeat)
	env.Set("source", address)
	env.Set("source-kind", "qlik")
	env.Set("tables", env.Database+".*")
	return r
}

func (r *realReplicate) SQLName(table string) string { return r.env.Database + `."` + table + `"` }
func (r *realReplicate) Name(table string) string    { return r.env.Database + "." + table }
func (r *realReplicate) Enable(table string)         { enableBy(r.t, r.taskProgram, r.env.Database, table) }
func (r *realReplicate) OrdersCommits() bool         { return false }
func (r *realReplicate) Samples() []sample           { return new(replicate).Samples() }

func (r *realReplicate) Create(table string, columns []column) {
	r.exec(`CREATE TABLE %[1]s (%[2]s, PRIMARY KEY ("%[3]s")); ALTER TABLE %[1]s REPLICA IDENTITY FULL`,
		r.SQLName(table), definitions(columns), columns[0].name)
}

func (r *realReplicate) Capture() {
	r.beats++
	table := r.env.Name + "." + heartbeat
	r.exec(`INSERT INTO %s VALUES (%d)`, table, r.beats)
	arrived := fmt.Sprintf(`SELECT COUNT(*) FROM %[1]s JOIN %[1]s__ct USING (id) WHERE id = %d`, table, r.beats)
	r.env.Await("Replicate", func() bool { return r.target.number(arrived) > 0 })
}

func (r *realReplicate) Expire(table string) {
	r.target.exec("DELETE FROM %s", r.SQLName(table+"__ct"))
}

func (r *realReplicate) Retained(table string) int {
	return r.target.number("SELECT COUNT(*) FROM " + r.SQLName(table+"__ct"))
}
