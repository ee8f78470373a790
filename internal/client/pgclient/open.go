// Package pgclient holds what every connection to PostgreSQL shares.
package pgclient

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const connectTimeout = 30 * time.Second

// printSettings fix how values are printed, whatever the server's defaults.
const printSettings = `SET client_encoding = 'UTF8'; SET DateStyle = 'ISO, YMD'; SET TimeZone = 'UTC';
SET extra_float_digits = 3; SET bytea_output = 'hex'; SET standard_conforming_strings = on;
`

// Open returns a pool whose connections first run sessionSQL. It does not connect. As in
// libpq, the URL's parameters, the environment and the password file all apply. A
// password that is not empty overrides them. The error never quotes the URL.
func Open(url, password, sessionSQL string) (*sql.DB, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	config, err := pgx.ParseConfig(strings.ToLower(scheme) + "://" + rest)
	if err != nil || rest == "" || spillsPassword(rest) { // the error may quote the password
		return nil, errors.New("write postgres://user:password@host:5432/database, with special characters percent-encoded; " +
			"parameters such as sslmode must be valid, and the files that they name readable")
	}
	config.Password = cmp.Or(password, config.Password)
	// A cached plan would outlive a change of a column's type.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "ctcast"
	}
	return stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, printSettings+sessionSQL)
		return err
	})), nil
}

// spillsPassword reports whether the URL seems to have a password with an @, / or ? that
// is not percent-encoded. The parser would read parts of that password as the host, port
// or database, and errors would then quote them. The sign is an @ in an odd place. A
// parameter's value may have one, unless the URL looks like user:1?a=b@host/db.
func spillsPassword(afterScheme string) bool {
	address, parameters, _ := strings.Cut(afterScheme, "?")
	host, path, _ := strings.Cut(address, "/")
	firstName, values, _ := strings.Cut(parameters, "=")
	mayBeLogin := strings.Contains(host, ":") && !strings.Contains(host, "@")
	_, afterAt, _ := strings.Cut(values, "@")
	afterAt, _, _ = strings.Cut(afterAt, "&")
	return strings.Count(host, "@") > 1 || strings.Contains(path+firstName, "@") || mayBeLogin && strings.Contains(afterAt, "/")
}
