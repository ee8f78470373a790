package sqlserver

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/source/sqlserver/internal/tds"
)

// Decoder says what decodes the rows of tables and change tables. Both give the same values.
type Decoder uint8

const (
	// DirectDecoder is this package's own, which is several times as fast. It leaves
	// the rows to the driver on a session that it cannot share with it.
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

// scan is query for the rows of the user's tables, of which there are many.
func (c *conn) scan(decoder Decoder, sql string, args []driver.Value, each func(cells) error) error {
	if c.direct == nil && decoder == DirectDecoder {
		c.direct = tds.Attach(c.session)
	}
	if c.direct != nil {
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

func (c *conn) scanDirectly(sql string, args []driver.Value, each func(cells) error) error {
	statement, named, err := c.prepare(sql, args)
	if err != nil {
		return err
	}
	var stopped error
	err = c.direct.Select(func() error {
		_, err := statement.ExecContext(context.Background(), named)
		return err
	}, func(row []tds.Cell) bool {
		stopped = each(row)
		return stopped == nil
	})
	switch {
	case stopped != nil && !errors.Is(stopped, errEnough):
		return stopped
	case errors.Is(err, tds.ErrNotUnderstood):
		return &statementError{text: fmt.Sprintf("%v; run with --source-decoder driver, and report this", err)}
	}
	return explain(err)
}
