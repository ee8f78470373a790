package harness

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"regexp"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

var batchSeparator = regexp.MustCompile(`(?im)^\s*GO\s*$`)

func (e *Env) createDatabase(o options) {
	e.t.Helper()
	if o.simulator == nil {
		e.SourceURL = realSQLServer(e.t)
	}
	if e.SourceURL == "" {
		var err error
		e.Sim, err = sqlsim.Start(*cmp.Or(o.simulator, &sqlsim.Options{CaptureInterval: o.captureInterval}))
		e.must(err, "start the simulator")
		e.closeAtEnd(e.Sim)
		e.SourceURL = e.Sim.URL("master")
	}
	master := e.Connect("master")
	e.Await("SQL Server to accept logins", func() bool {
		err := master.PingContext(e.t.Context())
		if !inContainers() {
			e.must(err, "connect to SQL Server")
		}
		return err == nil
	})
	create := "CREATE DATABASE " + QuoteName(e.Database)
	if o.collation != "" {
		create += " COLLATE " + o.collation
	}
	_, err := master.ExecContext(e.t.Context(), create)
	e.must(err, create)
	if e.Sim == nil {
		e.t.Cleanup(func() { e.dropDatabase(master) })
	}
	e.SourceURL = e.urlOf(e.Database).String()
	e.DB = e.Connect(e.Database)
}

func (e *Env) dropDatabase(master *sql.DB) {
	name := QuoteName(e.Database)
	_, err := master.Exec("ALTER DATABASE " + name + " SET SINGLE_USER WITH ROLLBACK IMMEDIATE; DROP DATABASE " + name)
	if err != nil {
		e.t.Logf("database %s is left on the server: %v", name, err)
	}
}

// sqlServerAddress refuses what the driver would complete with localhost:1433.
func sqlServerAddress(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "sqlserver" || u.Hostname() == "" || u.Port() == "" {
		return nil, errors.New(sqlServerVariable + " and Env.SourceURL must be sqlserver:// URLs with a host and a port; " +
			`give ctcast another source with Set("source", ...)`)
	}
	return u, nil
}

func (e *Env) urlOf(database string) *url.URL {
	e.t.Helper()
	u, err := sqlServerAddress(e.SourceURL)
	e.must(err, "find the test's SQL Server")
	query := u.Query()
	query.Set("database", database)
	u.RawQuery = query.Encode()
	return u
}

// Connect opens another administrator's pool, for instance to master in order
// to restore the test's database.
func (e *Env) Connect(database string) *sql.DB {
	e.t.Helper()
	db, err := sql.Open("sqlserver", e.urlOf(database).String())
	e.must(err, "open "+database)
	e.closeAtEnd(db)
	return db
}

// SourceURLAs returns SourceURL with another login.
func (e *Env) SourceURLAs(login, password string) string {
	e.t.Helper()
	u := e.urlOf(e.Database)
	u.User = url.UserPassword(login, password)
	return u.String()
}

// Exec runs T-SQL on one connection. Lines that say GO separate batches, and
// args are @p1, @p2 and so on.
func (e *Env) Exec(script string, args ...any) {
	e.t.Helper()
	e.must(e.TryExec(script, args...), script)
}

// TryExec is Exec for statements that may fail, and for other goroutines.
func (e *Env) TryExec(script string, args ...any) (err error) {
	ctx, cancel := context.WithTimeout(e.t.Context(), patience)
	defer cancel()
	conn, err := e.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, conn.Close()) }()
	for _, batch := range batchSeparator.Split(script, -1) {
		if strings.TrimSpace(batch) == "" {
			continue
		}
		if _, err := conn.ExecContext(ctx, batch, args...); err != nil {
			return err
		}
	}
	return nil
}

// Value returns the first column of a query's first row.
func Value[T any](e *Env, query string, args ...any) T {
	e.t.Helper()
	var value T
	e.must(e.DB.QueryRowContext(e.t.Context(), query, args...).Scan(&value), query)
	return value
}

// ErrorNumber returns SQL Server's number for an error, or 0.
func ErrorNumber(err error) int32 {
	failure, _ := errors.AsType[mssql.Error](err)
	return failure.Number
}

// QuoteName returns a name in brackets.
func QuoteName(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

// QuoteText returns a Unicode string literal.
func QuoteText(text string) string { return "N'" + strings.ReplaceAll(text, "'", "''") + "'" }
