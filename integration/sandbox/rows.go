package sandbox

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ctcast/ctcast/internal/words"
	mssql "github.com/microsoft/go-mssqldb"
)

// cell turns one value into text.
type cell struct{ sqlType, text string }

// Scan implements sql.Scanner.
func (c *cell) Scan(value any) error {
	switch v := value.(type) {
	case nil:
		c.text = "NULL"
	case []byte:
		return c.scanBytes(v)
	case time.Time:
		c.text = v.Format(timeLayout(c.sqlType))
	case float64:
		bits := 64
		if c.sqlType == "REAL" {
			bits = 32
		}
		c.text = strconv.FormatFloat(v, 'g', -1, bits)
	default:
		c.text = words.Printable(fmt.Sprint(v))
	}
	return nil
}

func (c *cell) scanBytes(value []byte) error {
	switch c.sqlType {
	case "DECIMAL", "MONEY", "SMALLMONEY":
		c.text = string(value)
	case "UNIQUEIDENTIFIER":
		var id mssql.UniqueIdentifier
		if err := id.Scan(value); err != nil {
			return err
		}
		c.text = id.String()
	default:
		c.text = fmt.Sprintf("0x%X", value)
	}
	return nil
}

func timeLayout(sqlType string) string {
	const clock = "15:04:05.9999999"
	switch sqlType {
	case "DATE":
		return time.DateOnly
	case "TIME":
		return clock
	case "DATETIMEOFFSET":
		return time.DateOnly + " " + clock + " -07:00"
	default:
		return time.DateOnly + " " + clock
	}
}

// printRows prints the current result set in columns.
func printRows(rows *sql.Rows, out io.Writer) error {
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	cells, targets := make([]cell, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		cells[i] = cell{sqlType: column.DatabaseTypeName(), text: words.Printable(column.Name())}
		targets[i] = &cells[i]
	}
	grid := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	err = printLine(grid, cells)
	// Every row is read even after a failure, or the driver would wait for ever.
	for rows.Next() {
		if err == nil {
			err = errors.Join(rows.Scan(targets...), printLine(grid, cells))
		}
	}
	return errors.Join(err, grid.Flush())
}

func printLine(out io.Writer, cells []cell) error {
	texts := make([]string, len(cells))
	for i, c := range cells {
		texts[i] = c.text
	}
	_, err := fmt.Fprintln(out, strings.Join(texts, "\t"))
	return err
}
