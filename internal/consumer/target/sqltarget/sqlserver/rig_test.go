package sqlserver_test

import (
	"database/sql"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget/sqlserver"
	"github.com/ctcast/ctcast/source"
)

// rig is a target in a database of its own.
type rig struct {
	t      *testing.T
	server *sqlsim.Server
	db     *sql.DB
	target target.Target
}

func newRig(t *testing.T, collation string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t}
	var err error
	r.server, err = sqlsim.Start(sqlsim.Options{})
	r.must(err)
	t.Cleanup(func() { r.must(r.server.Close()) })
	r.connect("")
	r.exec("CREATE DATABASE copy COLLATE " + collation)
	r.connect("copy")
	r.target, err = sqlserver.Open(t.Context(), r.server.URL("copy"), "")
	r.must(err)
	t.Cleanup(func() { r.must(r.target.Close()) })
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) connect(database string) {
	db, err := sql.Open("sqlserver", r.server.URL(database))
	r.must(err)
	r.t.Cleanup(func() { r.must(db.Close()) })
	r.db = db
}

func (r *rig) exec(batch string) {
	r.t.Helper()
	_, err := r.db.ExecContext(r.t.Context(), batch)
	r.must(err)
}

// want compares the one column of a query.
func (r *rig) want(query string, want ...string) {
	r.t.Helper()
	var got []string
	r.must(sqltarget.Query(r.t.Context(), r.db, func(rows *sql.Rows) error {
		got = append(got, "")
		return rows.Scan(&got[len(got)-1])
	}, query))
	if !slices.Equal(got, want) {
		r.t.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

// apply commits one batch, whose changes have the offsets 0, 1 and so on.
func (r *rig) apply(table *target.Table, changes ...target.Change) (err error) {
	ctx := r.t.Context()
	stored, err := r.target.Progress(ctx, []target.Name{table.Name})
	if err != nil {
		return err
	}
	tx, err := r.target.Begin(ctx, map[target.Name]target.Progress{table.Name: stored[0]})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Rollback(ctx)) }()
	for i := range changes {
		changes[i].Offset = int64(i)
	}
	if err := tx.Apply(ctx, table, changes); err != nil {
		return err
	}
	next := target.Progress{Topic: "t", TopicID: "id", Batch: stored[0].Batch + 1, Offsets: []int64{1}}
	return tx.Commit(ctx, target.Load{Time: time.Unix(0, 0), Tables: []target.TableLoad{{Name: table.Name, Progress: next}}})
}

func (r *rig) wantRefused(err error, offset int64) {
	r.t.Helper()
	if refused, ok := errors.AsType[*target.ValueError](err); !ok || refused.Offset != offset {
		r.t.Errorf("got %v, want the refusal of offset %d", err, offset)
	}
}

// tableOf has its first column as the key.
func tableOf(columns ...source.Column) *target.Table {
	return &target.Table{Name: target.Name{Schema: "dbo", Table: "t"}, Columns: columns, Key: []int{0}}
}

func intColumn(name string) source.Column {
	return source.Column{Name: name, SQLType: "int", Kind: source.Int32}
}

func textColumn(name, sqlType string) source.Column {
	return source.Column{Name: name, SQLType: sqlType, Kind: source.Text}
}

func number(n int) source.Value { return source.Value{State: source.Present, Int: int64(n)} }

func text(s string) source.Value { return source.Value{State: source.Present, Bytes: []byte(s)} }

func put(values ...source.Value) target.Change { return target.Change{Row: values} }

func remove(values ...source.Value) target.Change { return target.Change{Row: values, Delete: true} }
