package odbc

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unsafe"
)

// parameter is a copy of an argument, since a call may outlast its caller.
type parameter struct {
	form    cType
	sqlType sqlType
	size    int
	data    []byte
	length  indicator
}

func newParameter(value driver.Value) (parameter, error) {
	// Db2 and SQL Server have other types for what is longer.
	const longestText, longestBinary = 4000, 8000
	switch v := value.(type) {
	case nil:
		return parameter{cChar, typeVarChar, 1, []byte{0}, nullData}, nil
	case int64:
		return parameter{cInt64, typeBigInt, 19, binary.LittleEndian.AppendUint64(nil, uint64(v)), 8}, nil
	case float64:
		return parameter{cDouble, typeDouble, 15, binary.LittleEndian.AppendUint64(nil, math.Float64bits(v)), 8}, nil
	case bool:
		p := parameter{cBit, typeBit, 1, []byte{0}, 1}
		if v {
			p.data[0] = 1
		}
		return p, nil
	case []byte:
		p := parameter{cBinary, typeVarBinary, max(len(v), 1), append(v[:len(v):len(v)], 0), indicator(len(v))}
		if p.size > longestBinary {
			p.sqlType = typeLongVarBinary
		}
		return p, nil
	case string:
		wide := widen(v)
		p := parameter{cWide, typeWVarChar, max(int(units(wide)), 1), wide, indicator(2 * units(wide))}
		if p.size > longestText {
			p.sqlType = typeWLongVarChar
		}
		return p, nil
	}
	return parameter{}, fmt.Errorf("an ODBC parameter cannot be a %T; pass it as text", value)
}

// start runs a statement, and then next, in one call of run.
func (c *conn) start(ctx context.Context, query string, args []driver.NamedValue, next func() error) (err error) {
	if c.reading {
		return errors.New("the ODBC connection is still reading the rows of another statement")
	}
	parameters := make([]parameter, len(args))
	for i, arg := range args {
		parameters[i], err = newParameter(arg.Value)
		if err != nil {
			return err
		}
	}
	return c.run(ctx, func() error {
		err := c.execute(query, parameters)
		if err == nil {
			err = next()
		}
		if err != nil {
			c.reset()
		}
		return err
	})
}

func (c *conn) execute(query string, parameters []parameter) error {
	for i := range parameters {
		p := &parameters[i]
		c.pinned.Pin(p)
		c.pinned.Pin(&p.data[0])
		if err := c.checkStmt(c.api.bindParameter.call(c.stmt.Load(), uintptr(i+1), paramInput, uintptr(p.form), uintptr(p.sqlType), uintptr(p.size), 0,
			uintptr(unsafe.Pointer(&p.data[0])), uintptr(len(p.data)), uintptr(unsafe.Pointer(&p.length)))); err != nil {
			return err
		}
	}
	text := widen(query)
	if status := c.api.execDirect.call(c.stmt.Load(), uintptr(unsafe.Pointer(&text[0])), units(text)); status != noData {
		return c.checkStmt(status)
	}
	return nil
}

// reset readies the handle for the next statement, or else retires the connection.
func (c *conn) reset() {
	stmt, clean := c.stmt.Load(), true
	for _, option := range []uintptr{closeCursor, unbind, resetParams} {
		clean = succeeded(c.api.freeStmt.call(stmt, option)) && clean
	}
	c.api.setStmtAttr.call(stmt, attrRowsFetchedPtr, 0, 0)
	c.api.setStmtAttr.call(stmt, attrRowArraySize, 1, 0)
	if clean {
		c.pinned.Unpin()
	} else {
		c.broken.Store(true)
	}
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	var count indicator
	err := c.start(ctx, query, args, func() error {
		// Some drivers give no count after a statement that found no rows.
		c.api.rowCount.call(c.stmt.Load(), uintptr(unsafe.Pointer(&count)))
		c.reset()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return driver.RowsAffected(max(count.length(), 0)), nil
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	r := &rows{conn: c, ctx: ctx}
	if err := c.start(ctx, query, args, r.open); err != nil {
		return nil, err
	}
	c.reading = true
	return r, nil
}

// Prepare only keeps the text: databases cache their plans by it.
func (c *conn) Prepare(query string) (driver.Stmt, error) { return prepared{c, query}, nil }

type prepared struct {
	conn  *conn
	query string
}

var errNeedsContext = errors.New("an ODBC statement needs a context")

func (prepared) Close() error                               { return nil }
func (prepared) NumInput() int                              { return -1 }
func (prepared) Exec([]driver.Value) (driver.Result, error) { return nil, errNeedsContext }
func (prepared) Query([]driver.Value) (driver.Rows, error)  { return nil, errNeedsContext }

func (p prepared) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return p.conn.ExecContext(ctx, p.query, args)
}

func (p prepared) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return p.conn.QueryContext(ctx, p.query, args)
}
