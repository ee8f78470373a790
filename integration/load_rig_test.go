package integration_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// lifeRig follows small tables through loads, schema changes and repairs.
type lifeRig struct {
	*harness.Env
	t *testing.T
}

// newLifeRig also makes the test parallel.
func newLifeRig(t *testing.T, options ...harness.Option) *lifeRig {
	t.Helper()
	t.Parallel()
	r := &lifeRig{Env: harness.New(t, options...), t: t}
	r.Set("partitions", "2")
	r.Set("wait", "2m")
	return r
}

// newHookedLifeRig is for tests that step in between the product's statements.
func newHookedLifeRig(t *testing.T) *lifeRig {
	t.Helper()
	return newLifeRig(t, harness.Simulator(sqlsim.Options{}))
}

func (r *lifeRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// numbered creates a captured table (id, n) with the ids 1 to rows, and n = 0.
func (r *lifeRig) numbered(table string, rows int) {
	r.t.Helper()
	r.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, n int NULL)")
	if rows > 0 {
		r.Exec(fmt.Sprintf("INSERT %s SELECT value, 0 FROM GENERATE_SERIES(1, %d)", table, rows))
	}
	r.EnableCDC(table)
}

func (r *lifeRig) addInstance(table, name string, parameters ...string) {
	r.t.Helper()
	r.EnableCDC(table, append(parameters, "@capture_instance = "+harness.QuoteText(name))...)
}

// loseChanges runs statements while a table has no CDC, and enables it again.
func (r *lifeRig) loseChanges(table, statements string) {
	r.t.Helper()
	r.DisableCDC(table, "all")
	r.Exec(statements)
	r.EnableCDC(table)
	r.Capture()
}

// setTable gives later processes one table's settings, as YAML between braces.
func (r *lifeRig) setTable(table, settings string) {
	r.t.Helper()
	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("table-settings:\n  %s: {%s}\n", table, settings)))
}

// queue sends a request while no pipeline runs.
func (r *lifeRig) queue(args ...string) {
	r.t.Helper()
	r.wantText("the answer", r.MustRun(append(args, "--wait", "1ms")...).Stdout, "queued")
}

// request sends a request to a running pipeline.
func (r *lifeRig) request(args ...string) {
	r.t.Helper()
	r.wantText("the answer", r.MustRun(args...).Stdout, "carried out")
}

// runUntilHeld wants a run to end with exit code 3 and a hold on the table
// whose reason has each of the texts.
func (r *lifeRig) runUntilHeld(table string, texts ...string) {
	r.t.Helper()
	r.Capture()
	r.Start("run", "--until-caught-up").WantExit(3, table)
	r.wantText("the hold on "+table, r.record(table).Text("hold.reason"), texts...)
}

func (r *lifeRig) record(table string) harness.JSON { return r.SettledOffsets().Tables[table] }

func (r *lifeRig) awaitNote(table, text string) string {
	r.t.Helper()
	return r.AwaitTable(table, "a note with "+text, func(record harness.JSON) bool {
		return strings.Contains(record.Text("notes"), text)
	}).Text("notes")
}

func (r *lifeRig) awaitInstance(table, name string) {
	r.t.Helper()
	r.AwaitTable(table, "the switch to "+name, func(record harness.JSON) bool { return record.Text("capture.name") == name })
}

func (r *lifeRig) wantText(what, got string, texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			r.t.Fatalf("%s does not say %q: %s", what, text, got)
		}
	}
}

func (r *lifeRig) wantNoWarning(logged string) {
	r.t.Helper()
	if strings.Contains(logged, "WARN") {
		r.t.Fatalf("ctcast warned without cause:\n%s", logged)
	}
}

// wantOps compares the number of a table's events by operation, such as "r=10 u=1".
func (r *lifeRig) wantOps(table, want string) {
	r.t.Helper()
	counts := map[string]int{}
	for _, event := range r.Events(table) {
		counts[event.Op]++
	}
	var got []string
	for _, op := range []string{"r", "c", "u", "d"} {
		if counts[op] > 0 {
			got = append(got, fmt.Sprintf("%s=%d", op, counts[op]))
		}
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("%s has the events %v, want %s", table, got, want)
	}
}

func (r *lifeRig) wantNoRowLoadedTwice(table string) {
	r.t.Helper()
	loaded := map[string]bool{}
	for _, event := range r.Events(table) {
		if event.Op != "r" {
			continue
		}
		if loaded[event.Key.String()] {
			r.t.Fatalf("%s of %s was loaded twice", event.Key, table)
		}
		loaded[event.Key.String()] = true
	}
}

func (r *lifeRig) wantMirror(table string) {
	r.t.Helper()
	r.wantTopicHas(r.Topic(table), "SELECT * FROM "+table)
}

// wantTopicHas compares what a topic compacts to with a query, in the query's
// columns. It also wants the positions of each key to rise.
func (r *lifeRig) wantTopicHas(topic, query string) {
	r.t.Helper()
	log, newest := r.Log(topic), map[string]string{}
	for _, event := range log {
		if key := event.Key.String(); !event.Tombstone {
			if event.Position <= newest[key] {
				r.t.Fatalf("%s has position %s, after an event of its key with %s", event, event.Position, newest[key])
			}
			newest[key] = event.Position
		}
	}
	columns, missing := r.queryAsText(query)
	var surplus []string
	for _, row := range harness.Rebuild(log) {
		shown := harness.Row{}
		for _, column := range columns {
			shown[column] = row[column]
		}
		if !missing[shown.String()] {
			surplus = append(surplus, shown.String())
		}
		delete(missing, shown.String())
	}
	if len(surplus)+len(missing) > 0 {
		slices.Sort(surplus)
		r.t.Fatalf("topic %s differs from %s\nonly in the topic: %.600s\nonly in the table: %.600s", topic, query, fmt.Sprint(surplus), fmt.Sprint(missing))
	}
}

func (r *lifeRig) queryAsText(query string) (columns []string, found map[string]bool) {
	r.t.Helper()
	rows, err := r.DB.QueryContext(r.t.Context(), query)
	r.must(err)
	defer func() { r.must(rows.Close()) }()
	columns, err = rows.Columns()
	r.must(err)
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for found = map[string]bool{}; rows.Next(); {
		r.must(rows.Scan(targets...))
		row := harness.Row{}
		for i, column := range columns {
			if row[column] = nil; values[i].Valid {
				row[column] = values[i].String
			}
		}
		found[row.String()] = true
	}
	r.must(rows.Err())
	return columns, found
}

func (r *lifeRig) setCompatibility(table string, level sr.CompatibilityLevel) {
	r.t.Helper()
	r.must(r.Registry.SetCompatibility(r.t.Context(), sr.SetCompatibility{Level: level}, r.Topic(table)+"-value")[0].Err)
}

// readsRowsOf tells the product's reads of a table from the tests' own
// statements, which never put names in brackets.
func readsRowsOf(table string) func(sqlsim.Statement) bool {
	from := "FROM [" + strings.Replace(table, ".", "].[", 1) + "]"
	return func(s sqlsim.Statement) bool { return strings.Contains(s.Text, from) }
}

// pauseAt makes the nth statement that matches wait, and all later ones. It
// returns a function that waits for that, and one that lets them all go on.
func (r *lifeRig) pauseAt(n int64, matches func(sqlsim.Statement) bool) (await, resume func()) {
	var seen atomic.Int64
	resumed := make(chan struct{})
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if matches(s) && seen.Add(1) >= n {
			select {
			case <-resumed:
			case <-r.t.Context().Done():
			}
		}
		return nil
	})
	await = func() {
		r.t.Helper()
		r.Await("the statement at which to pause", func() bool { return seen.Load() >= n })
	}
	return await, sync.OnceFunc(func() { close(resumed) })
}

// killAt starts a run, and kills it at the nth statement that matches.
func (r *lifeRig) killAt(n int64, matches func(sqlsim.Statement) bool) {
	r.t.Helper()
	r.Capture()
	await, resume := r.pauseAt(n, matches)
	// Batches that shared a commit could all be lost, and leave nothing to resume from.
	running := r.Start("run", "--batches-per-commit", "1")
	await()
	running.Kill()
	resume()
}
