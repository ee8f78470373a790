package sqlserver

import (
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/sqlserver/internal/tds"
)

// Decoder says what decodes the rows of tables and change tables. Both give the same values.
type Decoder uint8

const (
	// DirectDecoder is this package's own, which is several times as fast. The driver
	// checks the first rows of each statement. If the two ever disagree, or a reply is
	// not understood, the driver decodes all rows from then on.
	DirectDecoder Decoder = iota
	// DriverDecoder is go-mssqldb's.
	DriverDecoder
)

// cells is a row as either decoder gives it. Neither it nor its bytes may be kept.
type cells []tds.Cell

func (c cells) lsn(i int) (l lsn) {
	copy(l[:], c[i].Bytes)
	return l
}

// time reads NULL as the zero time, as a record does.
func (c cells) time(i int) time.Time {
	if c[i].Type == tds.Null {
		return time.Time{}
	}
	return time.Unix(c[i].Int, int64(c[i].Nanos)).UTC()
}

// record copies a row of the catalog, which has integers, bytes, times and Unicode text.
func (c cells) record() record {
	row := make(record, len(c))
	for i, cell := range c {
		switch cell.Type {
		case tds.Integer:
			row[i] = cell.Int
		case tds.Bytes:
			row[i] = slices.Clone(cell.Bytes)
		case tds.Time:
			row[i] = c.time(i)
		case tds.WideText:
			units := make([]uint16, len(cell.Bytes)/2)
			for n := range units {
				units[n] = binary.LittleEndian.Uint16(cell.Bytes[2*n:])
			}
			row[i] = string(utf16.Decode(units))
		default:
		}
	}
	return row
}

func (c *conn) decodesDirectly(decoder Decoder) bool {
	if c.direct == nil && decoder == DirectDecoder {
		c.direct = tds.Attach(c.session)
	}
	return c.direct != nil && !c.proofs.failed.Load()
}

// scan is query for the rows of the user's tables, of which there are many. Its rows count
// only if it returns no error.
func (c *conn) scan(decoder Decoder, sql string, args []driver.Value, each func(cells) error) error {
	if c.decodesDirectly(decoder) {
		return c.scanDirectly(sql, args, each)
	}
	var row cells
	return c.query(sql, args, func(from record) error {
		row = row[:0]
		for _, value := range from {
			row = append(row, tds.CellOf(value))
		}
		return each(row)
	})
}

// scanProven is scan for a caller that uses the rows before the statement has ended.
// It has the first rows checked in a statement of their own, so sql must have no TOP.
func (c *conn) scanProven(decoder Decoder, sql string, args []driver.Value, each func(cells) error) error {
	firstRows := strings.Replace(sql, "SELECT", fmt.Sprintf("SELECT TOP (%d)", proofRows), 1)
	unproven := decoder == DirectDecoder && !c.proofs.failed.Load() && c.proofs.missing(firstRows) > 0
	if unproven {
		if err := c.scan(decoder, firstRows, args, func(cells) error { return nil }); err != nil {
			return err
		}
	}
	return c.scan(decoder, sql, args, each)
}

func (c *conn) scanDirectly(sql string, args []driver.Value, each func(cells) error) error {
	query := func(compare func([]driver.Value)) error {
		return c.query(sql, args, func(row record) error {
			compare(row)
			return nil
		})
	}
	var stopped error
	agreed, err := c.direct.Select(query, c.proofs.missing(sql), func(row []tds.Cell) bool {
		stopped = each(row)
		return stopped == nil
	})
	switch {
	case stopped != nil && !errors.Is(stopped, errEnough) && !errors.Is(err, tds.ErrNotUnderstood):
		return stopped
	case err != nil:
		return c.explainDirect(err)
	case agreed > 0:
		c.proofs.add(sql, agreed)
	}
	return nil
}

// explainDirect leaves all further rows to the driver if either side has not understood the other.
func (c *conn) explainDirect(err error) error {
	if errors.Is(err, tds.ErrNotUnderstood) || isProtocolError(err) {
		c.proofs.fail(err)
		return &statementError{text: err.Error(), kind: source.ErrBusy} // the next try is the driver's
	}
	if _, explained := errors.AsType[*statementError](err); explained {
		return err
	}
	return explain(err)
}

// statement is a SELECT that streaming runs again and again.
type statement struct {
	sql  string
	args params
	// each takes a row, and reports whether it wants more.
	each func(cells) bool
}

// scanAll runs statements in their order, until one fails, and returns the index of that one.
// With the direct decoder they share a request, and the session keeps them prepared.
func (c *conn) scanAll(decoder Decoder, statements []statement) (failed int, _ error) {
	if !c.decodesDirectly(decoder) {
		return c.scanEach(statements)
	}
	calls := make([]tds.Call, len(statements))
	for i, s := range statements {
		calls[i] = tds.Call{SQL: s.sql, Args: s.args, Sampled: c.proofs.missing(s.sql), Each: func(row []tds.Cell) bool { return s.each(row) }}
	}
	failed, err := c.direct.Run(calls, c.replay)
	for _, call := range calls {
		if call.Agreed > 0 {
			c.proofs.add(call.SQL, call.Agreed)
		}
	}
	if err != nil {
		return failed, c.explainDirect(err)
	}
	return failed, nil
}

func (c *conn) scanEach(statements []statement) (failed int, _ error) {
	for i, s := range statements {
		err := c.scan(DriverDecoder, s.sql, s.args, func(row cells) error {
			if !s.each(row) {
				return errEnough
			}
			return nil
		})
		if err != nil {
			return i, err
		}
	}
	return len(statements), nil
}

// replay is a tds.Query whose answer has been recorded, and so says nothing of the round trip.
func (c *conn) replay(compare func([]driver.Value)) error {
	defer func(measured time.Duration) { c.roundTrip = measured }(c.roundTrip)
	return c.query("SELECT 0", nil, func(row record) error {
		compare(row)
		return nil
	})
}

// wornOut reports whether the session should end, so that the server frees its prepared statements.
// Those of earlier definitions and sets of tables add up.
func (c *conn) wornOut() bool {
	const mostPreparedBytes = 4 << 20
	return c.direct != nil && c.direct.PreparedBytes() > mostPreparedBytes
}
