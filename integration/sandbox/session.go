package sandbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/golang-sql/sqlexp"
	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/ctcast/ctcast/internal/cli"
)

const connectTimeout = 15 * time.Second

func (a *app) sql(ctx context.Context, statements []string) error {
	source := a.source
	if source == "" {
		var err error
		if source, err = announced(); err != nil {
			return err
		}
	}
	scripts, err := a.scripts(statements)
	if err != nil {
		return cli.UsageError(err)
	}
	return runScripts(ctx, source, a.Stdout, scripts...)
}

// runScripts sends the batches of scripts over one connection, and prints their results.
func runScripts(ctx context.Context, source string, out io.Writer, scripts ...script) (err error) {
	// The driver reads any other text as options, and then connects to this machine.
	settings, err := msdsn.Parse(source)
	if err != nil || !strings.HasPrefix(source, "sqlserver://") {
		return cli.UsageError(errors.New("--source is not a URL such as sqlserver://user:password@host:1433?database=shop"))
	}
	db := sql.OpenDB(mssql.NewConnectorConfig(settings))
	defer func() { err = errors.Join(err, db.Close()) }()
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	session, err := db.Conn(connecting)
	if err != nil {
		return fmt.Errorf("cannot connect: %w; check that the sandbox is running, or give --source", err)
	}
	defer func() {
		if closeErr := session.Close(); err == nil {
			err = closeErr
		}
	}()
	for _, s := range scripts {
		for _, b := range splitBatches(s.text) {
			if err := sendBatch(ctx, session, b, out); err != nil {
				return locate(err, s, b)
			}
		}
	}
	return nil
}

// locate turns the server's line in a batch into the line in the script.
func locate(err error, s script, b batch) error {
	if refusal, ok := errors.AsType[mssql.Error](err); ok {
		return fmt.Errorf("%s, line %d: error %d: %s", s.name, b.line+max(int(refusal.LineNo), 1)-1, refusal.Number, refusal.Message)
	}
	return fmt.Errorf("%s, in the batch at line %d: %w", s.name, b.line, err)
}

func sendBatch(ctx context.Context, session *sql.Conn, b batch, out io.Writer) error {
	for range b.times {
		messages := new(sqlexp.ReturnMessage)
		rows, err := session.QueryContext(ctx, b.text, messages)
		if err != nil {
			return err
		}
		if err := errors.Join(printResults(ctx, rows, messages, out), rows.Err(), rows.Close()); err != nil {
			return err
		}
	}
	return nil
}

// printResults prints a batch's rows, counts and messages, and returns its first error.
func printResults(ctx context.Context, rows *sql.Rows, messages *sqlexp.ReturnMessage, out io.Writer) error {
	var first error
	for {
		var err error
		switch message := messages.Message(ctx).(type) {
		case sqlexp.MsgNext:
			err = printRows(rows, out)
		case sqlexp.MsgRowsAffected:
			_, err = fmt.Fprintf(out, "(rows: %d)\n", message.Count)
		case sqlexp.MsgNotice:
			_, err = fmt.Fprintln(out, cli.Printable(message.Message.String()))
		case sqlexp.MsgError:
			err = message.Error
		case sqlexp.MsgNextResultSet:
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if !rows.NextResultSet() {
				return first
			}
		}
		if first == nil {
			first = err
		}
	}
}
