package acceptance

import (
	"database/sql"
	"os"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

func TestMain(m *testing.M) { os.Exit(harness.MainWithoutLeaks(m)) }

// fixture is a database of one kind, with whatever fills its change tables.
// Tables are named without a schema. A method that fails ends the test.
type fixture interface {
	// DB is the application's connection.
	DB() *sql.DB
	// SQLName spells a table for DB, and Name as ctcast reports it.
	SQLName(table string) string
	Name(table string) string
	// Create makes a table whose key is its first column. Rows written before
	// Enable reach no change table.
	Create(table string, columns []column)
	Enable(table string)
	// Capture returns once the change tables have every earlier commit, and
	// have been pruned as far as the system does that by itself.
	Capture()
	// Expire removes a table's captured changes as a careless operator or a
	// retention limit would, whether they were published or not.
	Expire(table string)
	// Retained counts the rows of a table's change table.
	Retained(table string) int
	Samples() []sample
	// OrdersCommits says whether the change tables record whole transactions.
	OrdersCommits() bool
}

// opener makes a fixture, and points the environment's ctcast at it.
type opener func(t testing.TB, env *harness.Env) fixture

// column has a type in the fixture's own SQL, or one of the three below.
type column struct{ name, sqlType string }

const (
	integer = "INTEGER"
	bigint  = "BIGINT"
	// text is Unicode text, for the fixture to respell if its VARCHAR is not.
	text = "VARCHAR(80)"
)

// sample is a value as it is written, and as harness.Row.Text must show it.
type sample struct{ sqlType, literal, want string }

// rig is ctcast on a fixture.
type rig struct {
	*harness.Env
	t      testing.TB
	system fixture
}

func newRig(t testing.TB, open opener, options ...harness.Option) *rig {
	t.Helper()
	env := harness.New(t, options...)
	return &rig{Env: env, t: t, system: open(t, env)}
}

// exec runs statements one by one. In them {name} stands for that table.
func (r *rig) exec(statements ...string) {
	r.t.Helper()
	for _, statement := range statements {
		head, rest, _ := strings.Cut(statement, "{")
		if table, tail, found := strings.Cut(rest, "}"); found {
			statement = head + r.system.SQLName(table) + tail
		}
		if _, err := r.system.DB().ExecContext(r.t.Context(), statement); err != nil {
			r.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// people makes a captured table with "id" and "name".
func (r *rig) people(table string) {
	r.t.Helper()
	r.system.Create(table, []column{{"id", integer}, {"name", text}})
	r.system.Enable(table)
}

// publish runs ctcast until it has caught up, and wants an exit code.
func (r *rig) publish(code int, flags ...string) harness.Result {
	r.t.Helper()
	r.system.Capture()
	return r.Start(append([]string{"run", "--until-caught-up"}, flags...)...).WantExit(code)
}

// record returns a table's record in the offsets topic.
func (r *rig) record(table string) harness.JSON {
	r.t.Helper()
	return r.Offsets().Tables[r.system.Name(table)]
}

func (r *rig) log(table string) []harness.Event {
	r.t.Helper()
	return r.Log(r.record(table).Text("topic"))
}

// wantLog needs topics of one partition, in which the order is that of the source.
func (r *rig) wantLog(table string, want ...string) {
	r.t.Helper()
	if got, want := strings.Join(harness.Strings(r.log(table)), "\n  "), strings.Join(want, "\n  "); got != want {
		r.t.Fatalf("the topic of %s has\n  %s\nwant\n  %s", table, got, want)
	}
}

func (r *rig) wantHold(table, cause string) {
	r.t.Helper()
	if reason := r.record(table).Text("hold.reason"); !strings.Contains(reason, cause) {
		r.t.Fatalf("%s is held for %q, want %q", table, reason, cause)
	}
}

func (r *rig) wantGap(table, cause string) {
	r.t.Helper()
	r.publish(3)
	if hold := r.record(table); !hold.Has("hold.gap") || !strings.Contains(hold.Text("hold.reason"), cause) {
		r.t.Fatalf("%s is held for %q, want a gap that mentions %q", table, hold.Text("hold.reason"), cause)
	}
}

func (r *rig) loadAgain(table string) {
	r.t.Helper()
	r.MustRun("snapshot", r.system.Name(table), "--wait", "0")
	r.publish(0)
}

// batchRows is small, so that pages and batches end inside transactions.
const batchRows = 10

// withoutSchema turns one of the ledger's names into one of a fixture's.
func withoutSchema(table string) string { return strings.TrimPrefix(table, "dbo.") }

// workload fills the ledger's tables before their changes are captured.
func (r *rig) workload(seed uint64) *ledger.Workload {
	r.t.Helper()
	for _, table := range ledger.Tables() {
		r.system.Create(withoutSchema(table), []column{{"id", integer}, {"slot", bigint}, {"stamp", bigint}, {"note", text}})
	}
	w := ledger.Adopt(r.system.DB(), seed, batchRows, func(table string) string { return r.system.SQLName(withoutSchema(table)) })
	r.must(w.Fill(r.t.Context()))
	for _, table := range ledger.Tables() {
		r.system.Enable(withoutSchema(table))
	}
	return w
}

// verify runs the checkers. A load stands for the first transactions.
func (r *rig) verify(w *ledger.Workload, loaded int) {
	r.t.Helper()
	history := ledger.ObserveLogs(r.t, w, func(table string) []harness.Event { return r.log(withoutSchema(table)) })
	history.Excused = func(_ string, n int) bool { return n < loaded }
	if r.system.OrdersCommits() {
		history.BatchRows = batchRows
	}
	history.Verify(r.t)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
