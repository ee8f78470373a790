package acceptance

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/ctcast/ctcast/internal/client/odbc"
)

// server is an administrator's connection, on which a failure ends the test.
type server struct {
	t  testing.TB
	db *sql.DB
}

func adopt(t testing.TB, db *sql.DB, err error) server {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return server{t, db}
}

func connectPostgres(t testing.TB, address string) server {
	t.Helper()
	db, err := sql.Open("pgx", address)
	return adopt(t, db, err)
}

func connectODBC(t testing.TB, address string, vendor odbc.Vendor) server {
	t.Helper()
	cfg, err := odbc.ParseURL(address, "", vendor)
	if err != nil {
		t.Fatal(err)
	}
	db, err := odbc.Open(cfg)
	return adopt(t, db, err)
}

func (s server) DB() *sql.DB { return s.db }

func (s server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s server) exec(format string, args ...any) {
	s.t.Helper()
	statement := fmt.Sprintf(format, args...)
	if _, err := s.db.ExecContext(s.t.Context(), statement); err != nil {
		s.t.Fatalf("%.300s: %v", statement, err)
	}
}

func (s server) number(query string) (n int) {
	s.t.Helper()
	if err := s.db.QueryRowContext(s.t.Context(), query).Scan(&n); err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
	return n
}

func definitions(columns []column) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = `"` + c.name + `" ` + c.sqlType
	}
	return strings.Join(list, ", ")
}

// required returns a variable without which another, that names a real server, is of no use.
func required(t testing.TB, variable, by string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		t.Fatalf("%s needs %s too; see docs/internals/testing.md", by, variable)
	}
	return value
}

// enableBy runs the tester's program, for a system on which SQL cannot start capture.
func enableBy(t testing.TB, program, schema, table string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), program, schema, table).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}
