package sqlserver

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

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

// scan is query for the rows of the user's tables, of which there are many. Its rows count
// only if it returns no error.
func (c *conn) scan(decoder Decoder, sql string, args []driver.Value, each func(cells) error) error {
	if c.direct == nil && decoder == DirectDecoder {
		c.direct = tds.Attach(c.session)
	}
	if c.direct != nil && !c.proofs.failed.Load() {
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
	_, explained := errors.AsType[*statementError](err)
	switch {
	case errors.Is(err, tds.ErrNotUnderstood):
		c.proofs.fail(err)
		return &statementError{text: err.Error(), kind: source.ErrBusy} // the next try is the driver's
	case stopped != nil && !errors.Is(stopped, errEnough):
		return stopped
	case explained:
		return err
	case err != nil:
		return explain(err)
	case agreed > 0:
		c.proofs.add(sql, agreed)
	}
	return nil
}
