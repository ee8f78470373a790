package cdc_test

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

// client is one session on the database shop.
type client struct {
	t      testing.TB
	server *sqlsim.Server
	conn   *sql.Conn
}

func closeLater(t testing.TB, c interface{ Close() error }) {
	t.Helper()
	t.Cleanup(func() {
		if err := c.Close(); err != nil && !errors.Is(err, sql.ErrConnDone) {
			t.Error(err)
		}
	})
}

// start returns a session on a database with CDC whose capture job is stopped.
func start(t testing.TB, options sqlsim.Options) *client {
	t.Helper()
	server, err := sqlsim.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	closeLater(t, server)
	c := connect(t, server, server.URL("master"))
	c.exec("CREATE DATABASE shop", "USE shop", "EXEC sys.sp_cdc_enable_db", "EXEC sys.sp_cdc_add_job N'capture', @start_job = 0")
	return c
}

// startWith also creates and tracks dbo.t, as the instance dbo_t.
func startWith(t testing.TB, quirks sqlsim.Quirks, columns string) *client {
	t.Helper()
	c := start(t, sqlsim.Options{Quirks: quirks})
	c.track("t", columns)
	return c
}

func connect(t testing.TB, server *sqlsim.Server, url string) *client {
	t.Helper()
	db, err := sql.Open("sqlserver", url)
	if err != nil {
		t.Fatal(err)
	}
	closeLater(t, db)
	conn, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	closeLater(t, conn)
	return &client{t: t, server: server, conn: conn}
}

func (c *client) another() *client { return connect(c.t, c.server, c.server.URL("shop")) }

func enable(table, more string) string {
	return "EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'" + table + "', @role_name = NULL" + more
}

func (c *client) track(table, columns string) {
	c.t.Helper()
	c.exec("CREATE TABLE "+table+" ("+columns+")", enable(table, ""))
}

func (c *client) exec(batches ...string) {
	c.t.Helper()
	for _, batch := range batches {
		if _, err := c.conn.ExecContext(c.t.Context(), batch); err != nil {
			c.t.Fatalf("%s: %v", batch, err)
		}
	}
}

// capture runs the batches and then a scan.
func (c *client) capture(batches ...string) {
	c.t.Helper()
	c.exec(append(batches, "EXEC sys.sp_cdc_scan")...)
}

func (c *client) refuses(number int32, batch string) {
	c.t.Helper()
	_, err := c.conn.ExecContext(c.t.Context(), batch)
	if e, ok := errors.AsType[mssql.Error](err); !ok || e.Number != number {
		c.t.Errorf("%s: got %v, want error %d", batch, err, number)
	}
}

// cell shows NULL as a dash and bytes in hex.
type cell string

func (c *cell) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		*c = "-"
	case []byte:
		*c = cell(fmt.Sprintf("0x%X", value))
	case time.Time:
		*c = cell(value.Format(time.DateTime))
	default:
		*c = cell(fmt.Sprint(value))
	}
	return nil
}

// rows returns each row as its cells with blanks between them.
func (c *client) rows(query string) []string {
	c.t.Helper()
	rows, err := c.conn.QueryContext(c.t.Context(), query)
	if err != nil {
		c.t.Fatalf("%s: %v", query, err)
	}
	columns, err := rows.Columns()
	var lines []string
	for err == nil && rows.Next() {
		cells, targets := make([]string, len(columns)), make([]any, len(columns))
		for i := range cells {
			targets[i] = (*cell)(&cells[i])
		}
		err = rows.Scan(targets...)
		lines = append(lines, strings.Join(cells, " "))
	}
	if err := errors.Join(err, rows.Err(), rows.Close()); err != nil {
		c.t.Fatalf("%s: %v", query, err)
	}
	return lines
}

func (c *client) one(query string) string {
	c.t.Helper()
	return strings.Join(c.rows(query), "\n")
}

func (c *client) expect(query string, want ...string) {
	c.t.Helper()
	if got := c.rows(query); !slices.Equal(got, want) {
		c.t.Errorf("%s:\n got %q\nwant %q", query, got, want)
	}
}

func (c *client) await(condition string) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); c.one("SELECT 1 WHERE "+condition) == ""; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("never true: %s", condition)
		}
	}
}

const (
	logOrder = " ORDER BY __$start_lsn, __$command_id, __$seqval, __$operation"
	maxLSN   = "SELECT sys.fn_cdc_get_max_lsn()"
	minLSN   = "SELECT sys.fn_cdc_get_min_lsn('dbo_t')"
)

// changes selects from the change table of dbo.t, in log order.
func changes(columns string) string { return "SELECT " + columns + " FROM cdc.dbo_t_CT" + logOrder }

// clock moves only when a test moves it.
type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time {
	return time.Date(2024, time.July, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(c.elapsed.Load()))
}

func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }
