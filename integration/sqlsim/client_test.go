package sqlsim_test

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlserver", url)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// startShop starts a server with an empty database shop.
func startShop(t testing.TB, options sqlsim.Options) (*sqlsim.Server, *sql.DB) {
	t.Helper()
	server, err := sqlsim.Start(options)
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	run(t, open(t, server.URL("")), "CREATE DATABASE shop")
	return server, open(t, server.URL("shop"))
}

// client is a pool, a connection or a transaction.
type client interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func run(t testing.TB, c client, batches ...string) {
	t.Helper()
	for _, batch := range batches {
		if _, err := c.ExecContext(t.Context(), batch); err != nil {
			t.Fatalf("%s: %v", batch, err)
		}
	}
}

// query returns each row's cells joined by "|".
func query(ctx context.Context, c client, text string, args ...any) (lines []string, err error) {
	rows, err := c.QueryContext(ctx, text, args...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		texts := make([]string, len(cells))
		for i, cell := range cells {
			if texts[i] = cell.String; !cell.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return lines, rows.Err()
}

func wantRows(t testing.TB, c client, text string, want ...string) {
	t.Helper()
	if got, err := query(t.Context(), c, text); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s\n got %q, %v\nwant %q", text, got, err, want)
	}
}

func wantError(t testing.TB, err error, number int32) {
	t.Helper()
	if failure, _ := errors.AsType[mssql.Error](err); failure.Number != number {
		t.Errorf("got error %d (%v), want %d", failure.Number, err, number)
	}
}

// capture enables change data capture for a table of the schema dbo.
func capture(t testing.TB, db *sql.DB, table string) {
	t.Helper()
	run(t, db, "EXEC sys.sp_cdc_enable_db")
	_, err := db.ExecContext(t.Context(), "sys.sp_cdc_enable_table", sql.Named("source_schema", "dbo"),
		sql.Named("source_name", table), sql.Named("role_name", nil), sql.Named("supports_net_changes", false))
	check(t, err)
}

// awaitChanges waits until a table's change table has so many rows.
func awaitChanges(t testing.TB, db *sql.DB, table string, count int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for captured := 0; captured < count; time.Sleep(5 * time.Millisecond) {
		check(t, db.QueryRowContext(ctx, "SELECT COUNT(*) FROM cdc.dbo_"+table+"_CT").Scan(&captured))
	}
}
