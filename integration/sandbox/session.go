package sandbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/golang-sql/sqlexp"
	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/ctcast/ctcast/internal/cli"
	"github.com/ctcast/ctcast/internal/words"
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
	if a.keepGoing {
		scripts = slices.Insert(scripts, 0, script{"--keep-going, which only the simulator knows", keepGoingSQL})
	}
	p := printer{out: a.Stdout, passedOver: passedOver{}}
	err = p.run(ctx, source, scripts)
	if listErr := p.passedOver.print(a.Stderr); err == nil {
		err = listErr
	}
	return err
}

// runQuietly sends one of the sandbox's own scripts.
func runQuietly(ctx context.Context, source string, s script) error {
	return printer{out: io.Discard, passedOver: passedOver{}}.run(ctx, source, []script{s})
}

// printer prints the results of scripts.
type printer struct {
	out        io.Writer
	passedOver passedOver
}

// run sends the batches of scripts over one connection.
func (p printer) run(ctx context.Context, source string, scripts []script) (err error) {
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
			if err := p.sendBatch(ctx, session, s, b); err != nil {
				return locate(err, s, b)
			}
		}
	}
	return nil
}

// locate adds the place in the script to a batch's error.
func locate(err error, s script, b batch) error {
	refusal, ok := errors.AsType[mssql.Error](err)
	if !ok {
		return fmt.Errorf("%s, in the batch at line %d: %w", s.name, b.line, err)
	}
	line, _ := b.lineOf(refusal.LineNo)
	if strings.HasPrefix(refusal.Message, unsupportedPrefix) {
		refusal.Message += " To pass over such statements, add --keep-going."
	}
	return fmt.Errorf("%s, line %d: error %d: %s", s.name, line, refusal.Number, refusal.Message)
}

func (p printer) sendBatch(ctx context.Context, session *sql.Conn, s script, b batch) error {
	for range b.times {
		messages := new(sqlexp.ReturnMessage)
		rows, err := session.QueryContext(ctx, b.text, messages)
		if err != nil {
			return err
		}
		if err := errors.Join(p.printResults(ctx, rows, messages, s, b), rows.Err(), rows.Close()); err != nil {
			return err
		}
	}
	return nil
}

// printResults prints a batch's rows, counts and messages, and returns its first error.
func (p printer) printResults(ctx context.Context, rows *sql.Rows, messages *sqlexp.ReturnMessage, s script, b batch) error {
	var first error
	for {
		var err error
		switch message := messages.Message(ctx).(type) {
		case sqlexp.MsgNext:
			err = printRows(rows, p.out)
		case sqlexp.MsgRowsAffected:
			_, err = fmt.Fprintf(p.out, "(rows: %d)\n", message.Count)
		case sqlexp.MsgNotice:
			err = p.printNotice(message.Message, s, b)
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

// printNotice keeps a notice about what was passed over for the list, and prints any other.
func (p printer) printNotice(notice fmt.Stringer, s script, b batch) error {
	if info, ok := notice.(mssql.Error); ok && info.Number == unsupportedNumber {
		line, text := b.lineOf(info.LineNo)
		p.passedOver.add(info.Message, s.name, line, text)
		return nil
	}
	_, err := fmt.Fprintln(p.out, words.Printable(notice.String()))
	return err
}
