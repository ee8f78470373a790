package sqltarget_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	server "github.com/ctcast/ctcast/integration/peer/postgres"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget/postgres"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget/sqlite"
	"github.com/ctcast/ctcast/source"
)

// The first test that needs PostgreSQL starts it for all.
var (
	running     *server.Server
	startServer = sync.OnceValue(func() (err error) {
		running, err = server.Start(context.Background())
		return err
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if running != nil {
		if err := running.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	if err := goleak.Find(); err != nil && code == 0 {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// store is a target, and the test's own connection to its database.
type store struct {
	target.Target
	t    *testing.T
	db   *sql.DB
	open func() (target.Target, error)
	// address is that of db.
	address string
	// schema and books precede the names of replayed tables and of ctcast's own.
	schema, books string
}

func newPostgres(t *testing.T, options ...string) *store {
	t.Parallel()
	err := startServer()
	if errors.Is(err, server.ErrNotInstalled) && os.Getenv("CTCAST_TEST_REQUIRE_PEERS") == "" {
		t.Skip("needs PostgreSQL, but", err)
	}
	check(t, err)
	url, err := server.CreateDatabase(t.Context(), running.Addr(), options...)
	check(t, err)
	s := &store{t: t, schema: "dbo.", books: "ctcast.", open: func() (target.Target, error) { return postgres.Open(t.Context(), url, "") }}
	s.connect("pgx", url)
	return s
}

func newSQLite(t *testing.T) *store {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "target.db")
	s := &store{t: t, books: "ctcast_", open: func() (target.Target, error) { return sqlite.Open(t.Context(), "sqlite:"+path) }}
	s.connect("sqlite", path)
	return s
}

func onEach(t *testing.T, test func(*testing.T, *store)) {
	t.Parallel()
	t.Run("postgres", func(t *testing.T) { test(t, newPostgres(t)) })
	t.Run("sqlite", func(t *testing.T) { test(t, newSQLite(t)) })
}

func (s *store) connect(driver, address string) {
	var err error
	s.address = address
	s.db, err = sql.Open(driver, address)
	check(s.t, err)
	s.t.Cleanup(func() { check(s.t, s.db.Close()) })
	s.Target = s.another()
}

func (s *store) another() target.Target {
	opened, err := s.open()
	check(s.t, err)
	s.t.Cleanup(func() { check(s.t, opened.Close()) })
	return opened
}

func (s *store) isPostgres() bool { return s.schema != "" }

// either returns what is right for the store.
func (s *store) either(inPostgres, inSQLite string) string {
	if s.isPostgres() {
		return inPostgres
	}
	return inSQLite
}

func (s *store) qualify(statement string) string {
	return strings.NewReplacer("dbo.", s.schema, "ctcast.", s.books).Replace(statement)
}

func (s *store) exec(statement string) {
	s.t.Helper()
	_, err := s.db.Exec(s.either("CREATE SCHEMA IF NOT EXISTS dbo; ", "") + s.qualify(statement))
	check(s.t, err)
}

// want compares a query's rows, in any order, with cells joined by "|".
func (s *store) want(query string, want ...string) {
	s.t.Helper()
	var got []string
	check(s.t, sqltarget.Query(s.t.Context(), s.db, func(rows *sql.Rows) error {
		names, err := rows.Columns()
		cells := make([]sql.NullString, len(names))
		pointers := make([]any, len(names))
		for i := range cells {
			pointers[i] = &cells[i]
		}
		err = errors.Join(err, rows.Scan(pointers...))
		for i, cell := range cells {
			if names[i] = cell.String; !cell.Valid {
				names[i] = "NULL"
			}
		}
		got = append(got, strings.Join(names, "|"))
		return err
	}, s.qualify(query)))
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		s.t.Errorf("%s:\n got %q\nwant %q", query, got, want)
	}
}

func (s *store) progress(name target.Name) target.Progress {
	s.t.Helper()
	stored, err := s.Progress(s.t.Context(), []target.Name{name})
	check(s.t, err)
	return stored[0]
}

// loadAfter describes the batch that follows some progress.
func loadAfter(name target.Name, from target.Progress) target.Load {
	at := time.Date(2031, 3, 4, 1, 2, 3, 456e6, time.UTC)
	next := target.Progress{Topic: "shop.t", TopicID: "id", Batch: from.Batch + 1, Offsets: []int64{from.Batch + 5, 0}, Position: "0c", Seen: at, Evidence: "5@0c"}
	return target.Load{Pipeline: "shop", Time: at, Cut: "0a", Tables: []target.TableLoad{
		{Name: name, Progress: next, Position: "0b", Events: 3, Written: 2, Deleted: 1},
	}}
}

// batch runs steps in one batch, and commits it unless one fails.
func (s *store) batch(name target.Name, steps ...func(target.Tx) error) (err error) {
	from := s.progress(name)
	tx, err := s.Begin(s.t.Context(), map[target.Name]target.Progress{name: from})
	if err != nil {
		return err
	}
	defer func() { check(s.t, tx.Rollback(s.t.Context())) }()
	for _, step := range steps {
		if err := step(tx); err != nil {
			return err
		}
	}
	return tx.Commit(s.t.Context(), loadAfter(name, from))
}

// applying takes rows whose cells are text forms, NULL or ? for unavailable,
// joined by "|". A row that starts with "delete " or "next " is marked so.
func (s *store) applying(table *target.Table, rows ...string) func(target.Tx) error {
	changes := make([]target.Change, len(rows))
	for i, text := range rows {
		changes[i] = target.Change{Partition: 2, Offset: int64(i)}
		text, changes[i].Delete = strings.CutPrefix(text, "delete ")
		text, changes[i].Supersedes = strings.CutPrefix(text, "next ")
		changes[i].Row = parseRow(s.t, table, text)
	}
	return func(tx target.Tx) error { return tx.Apply(s.t.Context(), table, changes) }
}

func (s *store) try(table *target.Table, rows ...string) error {
	return s.batch(table.Name, s.applying(table, rows...))
}

func (s *store) apply(table *target.Table, rows ...string) {
	s.t.Helper()
	check(s.t, s.try(table, rows...))
}

func (s *store) rebuild(table *target.Table, rows ...string) {
	s.t.Helper()
	check(s.t, s.batch(table.Name, func(tx target.Tx) error { return tx.Clear(s.t.Context(), table.Name) }, s.applying(table, rows...)))
}

func (s *store) scan(table *target.Table) (rows []source.Row) {
	s.t.Helper()
	check(s.t, s.Scan(s.t.Context(), table, func(row source.Row) error {
		rows = append(rows, row)
		return nil
	}))
	return rows
}

func parseRow(t *testing.T, table *target.Table, text string) source.Row {
	t.Helper()
	row := make(source.Row, len(table.Columns))
	for i, cell := range strings.Split(text, "|") {
		switch cell {
		case "NULL":
		case "?":
			row[i].State = source.Unavailable
		default:
			var err error
			row[i], err = sqltarget.FromDriver(sqltarget.Type{Kind: table.Columns[i].Kind}, cell)
			check(t, err)
		}
	}
	return row
}

// newTable returns dbo.t, keyed by the first of columns such as "id int".
func newTable(columns ...string) *target.Table {
	table := &target.Table{Name: target.Name{Schema: "dbo", Table: "t"}, Key: []int{0}}
	for _, declaration := range columns {
		space := strings.LastIndex(declaration, " ")
		table.Columns = append(table.Columns, newColumn(declaration[:space], declaration[space+1:]))
	}
	return table
}

// newColumn describes a column as a decoded message does.
func newColumn(name, sqlType string) source.Column {
	parts := strings.FieldsFunc(sqlType, func(r rune) bool { return strings.ContainsRune("(,)", r) })
	c := source.Column{Name: name, SQLType: sqlType, Kind: map[string]source.Kind{
		"bit": source.Bool, "tinyint": source.Int32, "int": source.Int32, "bigint": source.Int64,
		"real": source.Float32, "float": source.Float64, "decimal": source.Decimal,
		"char": source.Text, "nvarchar": source.Text, "varbinary": source.Binary, "uniqueidentifier": source.UUID,
		"date": source.Date, "time": source.Time, "datetime": source.Millis, "smalldatetime": source.Millis,
		"datetime2": source.DateTime, "datetimeoffset": source.Zoned, "sql_variant": source.Variant,
	}[parts[0]]}
	last, _ := strconv.Atoi(parts[len(parts)-1])
	switch c.Kind {
	case source.Decimal:
		c.Precision, _ = strconv.Atoi(parts[1])
		c.Scale = last
	case source.Millis:
		c.Scale = 3
	case source.Time, source.DateTime, source.Zoned:
		c.Scale = max(last, 6)
	}
	return c
}

func sameRow(a, b source.Row) bool {
	return slices.EqualFunc(a, b, func(a, b source.Value) bool {
		return a.State == b.State && a.Int == b.Int && a.Nanos == b.Nanos && a.Offset == b.Offset && slices.Equal(a.Bytes, b.Bytes)
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q lacks %q", err, text)
		}
	}
}

func wantRefusal(t *testing.T, err error, offset int64, column string) {
	t.Helper()
	refusal, ok := errors.AsType[*target.ValueError](err)
	if !ok || refusal.Partition != 2 || refusal.Offset != offset || refusal.Column != column {
		t.Errorf("got %v, want a refusal of offset %d, column %q", err, offset, column)
	}
}
