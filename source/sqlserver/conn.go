package sqlserver

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/sqlserver/internal/tds"
)

// errEnough ends a query early, without error, when its callback returns it.
var errEnough = errors.New("enough rows")

// conn is one session. It uses the driver directly, because database/sql could replace
// the session unnoticed, and a confirmed mark holds only for the session that confirmed
// it.
type conn struct {
	session *mssql.Conn
	sockets *sockets
	// confirmed is the last mark that this session's server was seen to have.
	confirmed source.Mark
	// recovery is read once, since a restore ends the session.
	recovery *recovery
	// skipLocked is the table hint that leaves out the rows of a capture scan that has not
	// committed. It is empty if the session reads row versions.
	skipLocked string
	// roundTrip is the shortest time in which a query has begun to answer.
	roundTrip time.Duration
	// idleSince is when the pool last got it back.
	idleSince time.Time
	// direct is nil while the driver decodes rows.
	direct *tds.Reader
	// proofs are shared by all sessions of a source.
	proofs *proofs
}

func (c *conn) prepare(sql string, args []driver.Value) (*mssql.Stmt, []driver.NamedValue, error) {
	statement, err := c.session.Prepare(sql)
	if err != nil {
		return nil, nil, explain(err)
	}
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		// The driver would declare a string with its own length, and each length costs a plan.
		if text, isText := arg.(string); isText {
			arg = mssql.NVarCharMax(text)
		}
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return statement.(*mssql.Stmt), named, nil
}

func (c *conn) exec(sql string) error {
	statement, args, err := c.prepare(sql, nil)
	if err != nil {
		return err
	}
	_, err = statement.ExecContext(context.Background(), args)
	return explain(err)
}

// query runs a single SELECT: the driver can swallow an error that another
// result set follows. The record is reused, but its values are the caller's.
func (c *conn) query(sql string, args []driver.Value, each func(record) error) error {
	statement, named, err := c.prepare(sql, args)
	if err != nil {
		return err
	}
	began := time.Now()
	rows, err := statement.QueryContext(context.Background(), named)
	if err != nil {
		return explain(err)
	}
	if took := time.Since(began); c.roundTrip == 0 || took < c.roundTrip {
		c.roundTrip = took
	}
	row := make(record, len(rows.Columns()))
	for {
		if err := rows.Next(row); err != nil {
			return c.finish(rows, err)
		}
		if err := each(row); err != nil {
			// Close cancels the statement and waits for the server to agree.
			closeErr := explain(rows.Close())
			if errors.Is(err, errEnough) {
				return closeErr
			}
			return err
		}
	}
}

// finish tells the end of the rows from a broken link, which can look the same.
func (c *conn) finish(rows driver.Rows, last error) error {
	if last == io.EOF && c.session.IsValid() { //nolint:errorlint // a wrapped EOF is a broken link
		return explain(rows.Close())
	}
	err := explain(last)
	if numberOf(err) == 0 {
		c.sockets.cut() // or Close would wait for an answer
	}
	_ = rows.Close() // err is the cause
	return err
}

// queryRow returns the only row of a SELECT, or nil.
func (c *conn) queryRow(sql string, args ...driver.Value) (record, error) {
	var only record
	err := c.query(sql, args, func(row record) error {
		only = append(record{}, row...)
		return nil
	})
	return only, err
}

// params collects a statement's arguments while its text is built.
type params []driver.Value

func (p *params) add(value driver.Value) string {
	*p = append(*p, value)
	return "@p" + strconv.Itoa(len(*p))
}

func (p *params) cast(value driver.Value, sqlType string) string {
	return fmt.Sprintf("CAST(%s AS %s)", p.add(value), sqlType)
}

// record is a row as the driver decoded it. Its accessors read NULL as zero.
type record []driver.Value

func (r record) int(i int) int64      { v, _ := r[i].(int64); return v }
func (r record) bool(i int) bool      { v, _ := r[i].(bool); return v }
func (r record) text(i int) string    { v, _ := r[i].(string); return v }
func (r record) bytes(i int) []byte   { v, _ := r[i].([]byte); return v }
func (r record) time(i int) time.Time { v, _ := r[i].(time.Time); return v }

func (r record) lsn(i int) (l lsn) {
	copy(l[:], r.bytes(i))
	return l
}
