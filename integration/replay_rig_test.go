package integration_test

import (
	"database/sql"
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
	toSQLite    = "SQLite"
	toPostgres  = "PostgreSQL"
	toSQLServer = "SQL Server"
	toDelta     = "Delta"
)

// replayRig is a pipeline and one target, which it reads with no help from ctcast.
type replayRig struct {
	*harness.Env
	t    *testing.T
	kind string
	// copy is the target, unless that is the Delta folder lake, read by reader.
	copy   *sql.DB
	lake   string
	reader *deltalake.Peer
}

func onEveryTarget(t *testing.T, test func(*replayRig), options ...harness.Option) {
	onTargets(t, []string{toSQLite, toPostgres, toSQLServer, toDelta}, test, options...)
}

func onSQLTargets(t *testing.T, test func(*replayRig)) {
	onTargets(t, []string{toSQLite, toPostgres, toSQLServer}, test)
}

func onTargets(t *testing.T, kinds []string, test func(*replayRig), options ...harness.Option) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { test(newReplayRig(t, kind, options...)) })
	}
}

func newReplayRig(t *testing.T, kind string, options ...harness.Option) *replayRig {
	t.Parallel()
	folder := t.TempDir()
	r := &replayRig{Env: harness.New(t, options...), t: t, kind: kind}
	var to string
	switch kind {
	case toSQLite:
		path := filepath.Join(folder, "copy.db")
		to, r.copy = "sqlite:"+path, r.open("sqlite", path+"?_pragma=busy_timeout(60000)")
	case toPostgres:
		to = harness.Postgres(t)
		r.copy = r.open("pgx", r.withParameter(to, "default_query_exec_mode", "describe_exec")) // as tables change shape
	case toSQLServer:
		to = r.createCopyDatabase()
	case toDelta:
		to, r.lake, r.reader = "delta:"+folder, folder, deltalake.Start(t)
	}
	r.Set("replay-to", to)
	r.Set("batch-interval", "10ms")
	return r
}

func (r *replayRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *replayRig) open(driver, address string) *sql.DB {
	db, err := sql.Open(driver, address)
	r.must(err)
	r.t.Cleanup(func() { r.must(db.Close()) })
	return db
}

func (r *replayRig) createCopyDatabase() string {
	name := r.Database + "_copy"
	r.Exec("CREATE DATABASE " + harness.QuoteName(name))
	r.copy = r.Connect(name)
	return r.withParameter(r.SourceURL, "database", name)
}

func (r *replayRig) withParameter(rawURL, name, value string) string {
	address, err := url.Parse(rawURL)
	r.must(err)
	query := address.Query()
	query.Set(name, value)
	address.RawQuery = query.Encode()
	return address.String()
}

// create makes dbo.table, with CDC.
func (r *replayRig) create(table, columns string) {
	r.Exec(fmt.Sprintf("CREATE TABLE dbo.%s (%s)", harness.QuoteName(table), columns))
	r.EnableCDC("dbo." + table)
}

// replay runs to the end of the topics, and returns what it printed.
func (r *replayRig) replay(flags ...string) string {
	r.t.Helper()
	return r.MustRun(append([]string{"replay", "--until-end"}, flags...)...).Stdout
}

// sync publishes and replays everything.
func (r *replayRig) sync(flags ...string) string {
	r.t.Helper()
	r.CatchUp()
	return r.replay(flags...)
}

// name spells a table of a SQL target.
func (r *replayRig) name(schema, table string) string {
	switch {
	case r.kind == toSQLServer:
		return harness.QuoteName(schema) + "." + harness.QuoteName(table)
	case r.kind == toPostgres:
		return strconv.Quote(schema) + "." + strconv.Quote(table)
	case schema == "dbo":
		return strconv.Quote(table)
	}
	return strconv.Quote(schema + "_" + table)
}

// onCopy runs a statement on a SQL target. Its one verb stands for dbo.table.
func (r *replayRig) onCopy(format, table string) {
	r.t.Helper()
	if r.kind == toPostgres {
		_, err := r.copy.ExecContext(r.t.Context(), "CREATE SCHEMA IF NOT EXISTS dbo")
		r.must(err)
	}
	_, err := r.copy.ExecContext(r.t.Context(), fmt.Sprintf(format, r.name("dbo", table)))
	r.must(err)
}

// textRow holds a row's values as text, by column.
type textRow map[string]string

// copied returns the rows that the target has in some tables of dbo.
func (r *replayRig) copied(tables ...string) map[string][]textRow {
	r.t.Helper()
	all := map[string][]textRow{}
	for _, table := range tables {
		if r.kind == toDelta {
			all[table] = r.deltaRows(table)
		} else {
			all[table] = r.query(r.copy, "SELECT * FROM "+r.name("dbo", table))
		}
	}
	return all
}

func (r *replayRig) deltaRows(table string) (rows []textRow) {
	r.t.Helper()
	read := r.reader.Read(filepath.Join(r.lake, "dbo", table))
	for _, values := range read.Rows {
		row := textRow{}
		for column := range read.Types {
			row[column] = "NULL"
		}
		maps.Copy(row, values)
		rows = append(rows, row)
	}
	return rows
}

func (r *replayRig) query(db *sql.DB, query string) (found []textRow) {
	r.t.Helper()
	rows, err := db.QueryContext(r.t.Context(), query)
	r.must(err)
	defer func() { r.must(rows.Close()) }()
	columns, err := rows.ColumnTypes()
	r.must(err)
	for rows.Next() {
		row, cells := textRow{}, make([]any, len(columns))
		for i, column := range columns {
			cells[i] = textCell{row, column}
		}
		r.must(rows.Scan(cells...))
		found = append(found, row)
	}
	r.must(rows.Err())
	return found
}

// textCell scans a value of any driver into a textRow.
type textCell struct {
	row    textRow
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

// spell returns some columns of each row as one line, sorted.
func spell(rows []textRow, columns ...string) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		values := make([]string, len(columns))
		for j, column := range columns {
			var found bool
			if values[j], found = row[column]; !found {
				values[j] = "<no column " + column + ">"
			}
		}
		lines[i] = strings.Join(values, " ")
	}
	slices.Sort(lines)
	return lines
}

func (r *replayRig) wantLines(what string, got []string, want ...string) {
	r.t.Helper()
	if slices.Equal(got, want) {
		return
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	const shown = 6
	r.t.Errorf("%s has %d rows, and should have %d; from row %d on\ngot  %.200q\nwant %.200q",
		what, len(got), len(want), same, got[same:min(len(got), same+shown)], want[same:min(len(want), same+shown)])
}

// wantEqual compares tables of whole numbers and text with the source's.
func (r *replayRig) wantEqual(tables ...string) {
	r.t.Helper()
	for table, copied := range r.copied(tables...) {
		original := r.query(r.DB, "SELECT * FROM dbo."+harness.QuoteName(table))
		var columns []string
		if len(original) > 0 {
			columns = slices.Sorted(maps.Keys(original[0]))
		}
		r.wantLines(table, spell(copied, columns...), spell(original, columns...)...)
	}
}

func (r *replayRig) loadLog() []textRow {
	return r.query(r.copy, "SELECT * FROM "+r.name("ctcast", "load_log"))
}

// truth reads a bit as any target spells it.
func truth(text string) bool { return text == "1" || strings.EqualFold(text, "true") }
