package acceptance

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	qlik "github.com/ctcast/ctcast/integration/peer/replicate"
	"github.com/ctcast/ctcast/integration/peer/s3"
)

// journalSQL keeps every change in the order of the commits, with its rows as arrays of text.
const journalSQL = `
CREATE TABLE journal (number serial, xid bigint, "table" text, before text[], after text[]);
CREATE FUNCTION texts(r anyelement) RETURNS text[] LANGUAGE sql AS $$
  SELECT array_agg(value ORDER BY ordinality) FROM json_each_text(to_json(r)) WITH ORDINALITY $$;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  PERFORM pg_advisory_xact_lock(1);
  INSERT INTO journal (xid, "table", before, after) VALUES (txid_current(), TG_TABLE_NAME, texts(OLD), texts(NEW));
  RETURN NULL;
END $$`

// replicateFiles is a Replicate task from PostgreSQL to a folder.
type replicateFiles struct {
	server
	task     *qlik.Task
	tables   map[string]qlik.Table
	closesAt time.Time
}

// startTask points the environment's ctcast at a new folder, on a disk or in a bucket.
func startTask(t testing.TB, env *harness.Env, format qlik.Format, inBucket bool) *qlik.Task {
	location := t.TempDir()
	if inBucket {
		// The stand-in and ctcast both find the test's credentials there.
		for name, value := range s3.Environment() {
			if err := os.Setenv(name, value); err != nil {
				t.Fatal(err)
			}
		}
		location = s3.Start(t, nil).Location("landing")
	}
	env.Set("source", location)
	env.Set("source-kind", "qlik")
	env.Set("qlik-settle", "20ms")
	return qlik.Start(t, location, format)
}

func openFiles(format qlik.Format, inBucket bool) opener {
	return func(t testing.TB, env *harness.Env) fixture {
		f := &replicateFiles{server: connectPostgres(t, harness.Postgres(t)), tables: map[string]qlik.Table{}}
		f.task = startTask(t, env, format, inBucket)
		f.task.FileRows = 101
		f.exec(journalSQL)
		return f
	}
}

func (f *replicateFiles) SQLName(table string) string { return `public."` + table + `"` }
func (f *replicateFiles) Name(table string) string    { return "public." + table }
func (f *replicateFiles) OrdersCommits() bool         { return false }
func (f *replicateFiles) Expire(table string)         { f.task.Remove(f.task.Files(f.Name(table) + "__ct")...) }

// Retained counts files, as the suite asks only after a few inserts.
func (f *replicateFiles) Retained(table string) (files int) {
	for _, name := range f.task.Files(f.Name(table) + "__ct") {
		if strings.HasSuffix(name, string(f.task.Format)) {
			files++
		}
	}
	return files
}

// Create keeps a value of one of Replicate's own types as the text that a file has for it.
func (f *replicateFiles) Create(table string, columns []column) {
	standard := map[string]string{integer: "INT4", bigint: "INT8", text: "WSTRING(80)"}
	described, stored := qlik.Table{Name: f.Name(table)}, slices.Clone(columns)
	for i, c := range columns {
		dataType, isStandard := standard[c.sqlType]
		if !isStandard {
			dataType, stored[i].sqlType = c.sqlType, "text"
		}
		name, sizes, _ := strings.Cut(dataType, "(")
		own := qlik.Column{Name: c.name, Type: name, Key: i == 0}
		_, _ = fmt.Sscanf(sizes, "%d,%d", &own.Size, &own.Scale) // either may be absent
		described.Columns = append(described.Columns, own)
	}
	f.tables[table] = described
	f.exec(`CREATE TABLE %s (%s, PRIMARY KEY ("%s"))`, f.SQLName(table), definitions(stored), columns[0].name)
}

func (f *replicateFiles) Enable(table string) {
	f.exec(`CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION note()`, f.SQLName(table))
	f.Reload(table)
}

// Reload is the task's new full load.
func (f *replicateFiles) Reload(table string) {
	f.exec(`DELETE FROM journal WHERE "table" = '%s'`, table)
	var loaded []qlik.Row
	f.eachRow(`SELECT to_json(texts(t)) FROM `+f.SQLName(table)+` t`, func(rows *sql.Rows) {
		var row jsonRow
		f.must(rows.Scan(&row))
		loaded = append(loaded, qlik.Row(row))
	})
	f.task.Reload(f.tables[table], loaded...)
}

// Capture gives each of a few inserts a file of its own, as a task does for an idle table.
func (f *replicateFiles) Capture() {
	// A task closes its files at intervals, however often it is asked.
	time.Sleep(time.Until(f.closesAt))
	changes := map[string][]qlik.Change{}
	const take = `WITH taken AS (DELETE FROM journal RETURNING *) SELECT xid, "table", to_json(before), to_json(after) FROM taken ORDER BY number`
	f.eachRow(take, func(rows *sql.Rows) {
		var change qlik.Change
		var table string
		f.must(rows.Scan(&change.Transaction, &table, (*jsonRow)(&change.Before), (*jsonRow)(&change.After)))
		changes[table] = append(changes[table], change)
	})
	for table, all := range changes {
		const fewChanges = 8
		idle := len(all) < fewChanges && !slices.ContainsFunc(all, func(c qlik.Change) bool { return c.Before != nil })
		perCall := len(all)
		if idle {
			perCall = 1
		} else {
			f.closesAt = time.Now().Add(300 * time.Millisecond)
		}
		for some := range slices.Chunk(all, perCall) {
			f.task.Commit(f.tables[table], some...)
		}
	}
}

func (f *replicateFiles) eachRow(query string, each func(*sql.Rows)) {
	rows, err := f.db.QueryContext(f.t.Context(), query)
	f.must(err)
	defer func() { f.must(rows.Close()) }()
	for rows.Next() {
		each(rows)
	}
	f.must(rows.Err())
}

// jsonRow scans a JSON array of text.
type jsonRow qlik.Row

func (r *jsonRow) Scan(value any) error {
	if value == nil {
		return nil
	}
	var texts []*string
	err := json.Unmarshal(fmt.Appendf(nil, "%s", value), &texts)
	for _, text := range texts {
		*r = append(*r, *cmp.Or(text, new(qlik.Null)))
	}
	return err
}

func (f *replicateFiles) Samples() []sample {
	nines, awkward := strings.Repeat("9", 38), "a,\"b\"\r\nc\nd\\"
	return []sample{
		{"BOOLEAN", "'true'", "true"},
		{"INT2", "'-32768'", "-32768"},
		{"INT8", "'-9223372036854775807'", "-9223372036854775807"},
		{"UINT8", "'18446744073709551615'", "18446744073709551615"},
		{"REAL4", "'0.1'", "0.1"},
		{"REAL8", "'1.7976931348623157e+308'", "1.7976931348623157e+308"},
		{"NUMERIC(38,0)", "'-" + nines + "'", "-" + nines},
		{"NUMERIC(5,2)", "'-0.01'", "-0.01"},
		{"NCLOB", "'Ελλάς 日本語 😀'", "Ελλάς 日本語 😀"},
		{"WSTRING(20)", "'" + awkward + "'", awkward},
		{"STRING(4)", "''", ""},
		{"BYTES(4)", "'002000FF'", "0x002000ff"},
		{"DATE", "'0001-01-01'", "0001-01-01"},
		{"TIME", "'23:59:59.999'", "23h59m59.999s"},
		{"DATETIME", "'9999-12-31 23:59:59.999999'", "253402300799999999"},
		{"DATETIME", "'1969-12-31 23:59:59.5'", "-500000"},
	}
}
