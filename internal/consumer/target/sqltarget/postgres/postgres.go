// Package postgres is the SQL target's dialect for PostgreSQL 12 and later.
package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ctcast/ctcast/internal/client/pgclient"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
)

// sessionSQL frees the locks of a replayer that has frozen or lost its network.
const sessionSQL = `SELECT set_config(name, '10min', false) FROM pg_settings WHERE name = 'idle_in_transaction_session_timeout' AND setting = '0'`

type dialect struct{ sqltarget.Standard }

// Open connects to a URL such as postgres://user:password@host:5432/database. It
// takes libpq's parameters, environment variables and password file. A password
// that is not empty replaces theirs.
func Open(ctx context.Context, url, password string) (target.Target, error) {
	pool, err := pgclient.Open(url, password, sessionSQL)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", target.ErrURL, err)
	}
	return sqltarget.Open(ctx, pool, dialect{})
}

func (dialect) Explain(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return explainServer(server)
	}
	_, network := errors.AsType[*net.OpError](err)
	lost := slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, pgconn.ErrConnClosed, driver.ErrBadConn, sql.ErrConnDone},
		func(cause error) bool { return errors.Is(err, cause) })
	retriable := network || lost || pgconn.Timeout(err)
	if retriable && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("%w: %w", target.ErrUnavailable, err)
	}
	return err
}

// explainServer goes by the SQLSTATE, whose first two characters are its class.
// It drops the detail and context of an error, which quote rows.
func explainServer(e *pgconn.PgError) error {
	is := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(e.Code, prefix) })
	}
	text := fmt.Sprintf("%s (SQLSTATE %s)", e.Message, e.Code)
	switch {
	case is("42P06", "42P07"), is("23505") && e.SchemaName == "pg_catalog": // created twice
		return fmt.Errorf("%w: %s", target.ErrConflict, text)
	case is("22P05"):
		return fmt.Errorf("%w: it has a character that the database's encoding lacks (SQLSTATE %s)", sqltarget.ErrRefused, e.Code)
	case is("22", "P0"): // these messages quote values
		return fmt.Errorf("%w: a type or a trigger does not accept it (SQLSTATE %s; the server's log has the message)", sqltarget.ErrRefused, e.Code)
	case is("21", "23", "54000"): // two rows that the table takes for one, a constraint, a size limit
		return fmt.Errorf("%w: %s", sqltarget.ErrRefused, text)
	case is("08", "25P03", "40", "53300", "55P03", "57P01", "57P02", "57P03", "57P05"): // connection, deadlock, too many sessions, restart
		return fmt.Errorf("%w: %s", target.ErrUnavailable, text)
	case is("42501"):
		return fmt.Errorf("%s; grant the login that right, or make it the owner of the schemas", text)
	case is("2BP01"):
		return fmt.Errorf("%s; drop the views and foreign keys that refer to the table, and create them again afterwards", text)
	case is("53200") && e.Hint != "": // more tables in a batch than the server has locks for
		return fmt.Errorf("%s; %s", text, e.Hint)
	default:
		return errors.New(text)
	}
}
