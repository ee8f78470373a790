package rig

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/deltalake"
)

// The kinds of target.
const (
	ToSQLite    = "SQLite"
	ToPostgres  = "PostgreSQL"
	ToSQLServer = "SQL Server"
	ToDelta     = "Delta"
)

// Replay is a pipeline and one target, which it reads with no help from ctcast. The
// methods that look at the target take the names of tables without "dbo.".
type Replay struct {
	*Rig
	Kind string
	// Copy is a SQL target. Lake is the folder of a Delta target, which reader reads.
	Copy   *sql.DB
	Lake   string
	Reader *deltalake.Peer
}

// OnEveryTarget is OnTargets for all kinds of target.
func OnEveryTarget(t *testing.T, test func(*Replay), options ...harness.Option) {
	OnTargets(t, []string{ToSQLite, ToPostgres, ToSQLServer, ToDelta}, test, options...)
}

// OnSQLTargets is OnTargets for all kinds but Delta Lake.
func OnSQLTargets(t *testing.T, test func(*Replay)) {
	OnTargets(t, []string{ToSQLite, ToPostgres, ToSQLServer}, test)
}

// OnTargets runs a test as a parallel subtest for each of some kinds of target.
func OnTargets(t *testing.T, kinds []string, test func(*Replay), options ...harness.Option) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { test(NewReplay(t, kind, options...)) })
	}
}

// NewReplay returns a pipeline with an empty target of a kind. It makes the test
// parallel.
func NewReplay(t *testing.T, kind string, options ...harness.Option) *Replay {
	t.Parallel()
	folder := t.TempDir()
	r := &Replay{Rig: On(t, harness.New(t, options...)), Kind: kind}
	var to string
	switch kind {
	case ToSQLite:
		path := filepath.Join(folder, "copy.db")
		to, r.Copy = "sqlite:"+path, r.Open("sqlite", path+"?_pragma=busy_timeout(60000)")
	case ToPostgres:
		to = harness.Postgres(t)
		r.Copy = r.Open("pgx", r.withParameter(to, "default_query_exec_mode", "describe_exec")) // as tables change shape
	case ToSQLServer:
		to = r.CreateCopyDatabase()
	case ToDelta:
		to, r.Lake, r.Reader = "delta:"+folder, folder, deltalake.Start(t)
	}
	r.Set("replay-to", to)
	r.Set("batch-interval", "10ms")
	return r
}

// Open opens a database, and closes it when the test ends.
func (r *Replay) Open(driver, address string) *sql.DB {
	db, err := sql.Open(driver, address)
	r.Must(err)
	r.T.Cleanup(func() { r.Must(db.Close()) })
	return db
}

// CreateCopyDatabase makes a new database on the source's server the target, and
// returns its URL.
func (r *Replay) CreateCopyDatabase() string {
	name := r.Database + "_copy"
	r.Exec("CREATE DATABASE " + harness.QuoteName(name))
	r.Copy = r.Connect(name)
	return r.withParameter(r.SourceURL, "database", name)
}

func (r *Replay) withParameter(rawURL, name, value string) string {
	address, err := url.Parse(rawURL)
	r.Must(err)
	query := address.Query()
	query.Set(name, value)
	address.RawQuery = query.Encode()
	return address.String()
}

// ReplayToEnd runs to the end of the topics, and returns what it printed.
func (r *Replay) ReplayToEnd(flags ...string) string {
	r.T.Helper()
	return r.MustRun(append([]string{"replay", "--until-end"}, flags...)...).Stdout
}

// Sync publishes and replays everything.
func (r *Replay) Sync(flags ...string) string {
	r.T.Helper()
	r.CatchUp()
	return r.ReplayToEnd(flags...)
}

// TableName returns a table's quoted name in a SQL target.
func (r *Replay) TableName(schema, table string) string {
	switch {
	case r.Kind == ToSQLServer:
		return harness.QuoteName(schema) + "." + harness.QuoteName(table)
	case r.Kind == ToPostgres:
		return strconv.Quote(schema) + "." + strconv.Quote(table)
	case schema == "dbo":
		return strconv.Quote(table)
	}
	return strconv.Quote(schema + "_" + table)
}

// OnCopy runs a statement on a SQL target, with the table's name in place of %s.
func (r *Replay) OnCopy(format, table string) {
	r.T.Helper()
	if r.Kind == ToPostgres {
		_, err := r.Copy.ExecContext(r.T.Context(), "CREATE SCHEMA IF NOT EXISTS dbo")
		r.Must(err)
	}
	_, err := r.Copy.ExecContext(r.T.Context(), fmt.Sprintf(format, r.TableName("dbo", table)))
	r.Must(err)
}

// TextRow holds a row's values as text, by column.
type TextRow map[string]string

// Copied returns the rows that the target has in some tables of dbo.
func (r *Replay) Copied(tables ...string) map[string][]TextRow {
	r.T.Helper()
	all := map[string][]TextRow{}
	for _, table := range tables {
		if r.Kind == ToDelta {
			all[table] = r.deltaRows(table)
		} else {
			all[table] = r.Query(r.Copy, "SELECT * FROM "+r.TableName("dbo", table))
		}
	}
	return all
}

func (r *Replay) deltaRows(table string) (rows []TextRow) {
	r.T.Helper()
	read := r.Reader.Read(filepath.Join(r.Lake, "dbo", table))
	for _, values := range read.Rows {
		row := TextRow{}
		for column := range read.Types {
			row[column] = "NULL"
		}
		maps.Copy(row, values)
		rows = append(rows, row)
	}
	return rows
}

// Query returns the rows of a query as text.
func (r *Replay) Query(db *sql.DB, query string) (found []TextRow) {
	r.T.Helper()
	rows, err := db.QueryContext(r.T.Context(), query)
	r.Must(err)
	defer func() { r.Must(rows.Close()) }()
	columns, err := rows.ColumnTypes()
	r.Must(err)
	for rows.Next() {
		row, cells := TextRow{}, make([]any, len(columns))
		for i, column := range columns {
			cells[i] = textCell{row, column}
		}
		r.Must(rows.Scan(cells...))
		found = append(found, row)
	}
	r.Must(rows.Err())
	return found
}

// textCell scans a value of any driver into a textRow.
type textCell struct {
	row    TextRow
	column *sql.ColumnType
}

func (c textCell) Scan(value any) error {
	text := fmt.Sprint(value)
	switch value := value.(type) {
	case nil:
		text = "NULL"
	case time.Time:
		text = value.Format(time.RFC3339Nano)
	case []byte:
		switch c.column.DatabaseTypeName() {
		case "DECIMAL", "MONEY", "SMALLMONEY":
			text = string(value)
		default:
			text = fmt.Sprintf("0x%x", value)
		}
	}
	c.row[c.column.Name()] = text
	return nil
}

// Lines returns some columns of each row as one line, sorted.
func Lines(rows []TextRow, columns ...string) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		values := make([]string, len(columns))
		for j, column := range columns {
			var found bool
			values[j], found = row[column]
			if !found {
				values[j] = "<no column " + column + ">"
			}
		}
		lines[i] = strings.Join(values, " ")
	}
	slices.Sort(lines)
	return lines
}

// WantEqual compares tables of whole numbers and text with the source's.
func (r *Replay) WantEqual(tables ...string) {
	r.T.Helper()
	for table, copied := range r.Copied(tables...) {
		original := r.Query(r.DB, "SELECT * FROM dbo."+harness.QuoteName(table))
		var columns []string
		if len(original) > 0 {
			columns = slices.Sorted(maps.Keys(original[0]))
		}
		r.WantLines(table, Lines(copied, columns...), Lines(original, columns...)...)
	}
}

// LoadLog returns the rows in which replay has recorded its batches.
func (r *Replay) LoadLog() []TextRow {
	return r.Query(r.Copy, "SELECT * FROM "+r.TableName("ctcast", "load_log"))
}

// IsTrue reads a bit as any target spells it.
func IsTrue(text string) bool { return text == "1" || strings.EqualFold(text, "true") }

// Versions lists a history in order, and checks that each version lasts until the next.
func (r *Replay) Versions(rows []TextRow) (lines []string) {
	slices.SortFunc(rows, func(a, b TextRow) int {
		return strings.Compare(a["id"]+a["ctcast_position"], b["id"]+b["ctcast_position"])
	})
	for i, row := range rows {
		line, until := row["id"]+" "+row["n"], "NULL"
		for _, state := range []string{"deleted", "current"} {
			if IsTrue(row["ctcast_"+state]) {
				line += " " + state
			}
		}
		if i+1 < len(rows) && rows[i+1]["id"] == row["id"] {
			until = rows[i+1]["ctcast_valid_from"]
		}
		if row["ctcast_valid_to"] != until || !strings.HasPrefix(row["ctcast_valid_from"], "20") {
			r.T.Errorf("version %q lasts from %s to %s, not to %s", line, row["ctcast_valid_from"], row["ctcast_valid_to"], until)
		}
		lines = append(lines, line)
	}
	return lines
}

// TargetURL returns what replay is given as --to.
func (r *Replay) TargetURL() string {
	for _, variable := range r.Environ() {
		if url, found := strings.CutPrefix(variable, "CTCAST_REPLAY_TO="); found {
			return url
		}
	}
	r.T.Fatal("the rig has no target")
	return ""
}

// WantAudited checks that audit finds the tables equal to their copies.
func (r *Replay) WantAudited(tablesAndFlags ...string) {
	r.T.Helper()
	report := Audit(r.T, r.Env, 0, append(tablesAndFlags, "--against", r.TargetURL())...)
	for _, table := range report {
		table.Want(r.T, "equal")
	}
	if len(report) == 0 {
		r.T.Error("audit compared no table")
	}
}

// WantEventsReplayed replays, and checks how many events that took.
func (r *Replay) WantEventsReplayed(events int) {
	r.T.Helper()
	var summary struct{ Events int }
	r.Must(json.Unmarshal([]byte(r.ReplayToEnd("--json")), &summary))
	if summary.Events != events {
		r.T.Errorf("replay applied %d events, want %d", summary.Events, events)
	}
}
