package sqlite

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
	"github.com/ctcast/ctcast/source"
)

// storedType follows the rules by which SQLite gives a declared type its
// affinity. Lengths and scales mean nothing to it.
func storedType(declared string) sqltarget.Type {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(strings.ToUpper(declared), part) })
	}
	t := sqltarget.Type{SQL: declared}
	switch {
	case has("INT"):
		t.Kind = source.Int64
	case has("CHAR", "CLOB", "TEXT"), declared == "":
		t.Kind = source.Text
	case has("BLOB"):
		t.Kind = source.Binary
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // the letters that SQLite looks for
		t.Kind, t.Check = source.Float64, checkFloat
	case has("DATE", "TIME", "UUID", "JSON"):
		t.Kind, t.Check = source.Text, checkNotNumber
	default: // NUMERIC and its like would make a fraction a float
		t.Kind = source.Int64
	}
	return t
}

func checkFloat(v source.Value) error {
	if math.IsNaN(sqltarget.Float(v)) {
		return errors.New("the value is not a number, and would become NULL")
	}
	return nil
}

func checkNotNumber(v source.Value) error {
	if _, err := strconv.ParseFloat(strings.TrimSpace(string(v.Bytes)), 64); !errors.Is(err, strconv.ErrSyntax) {
		return errors.New("the value would be turned into a number")
	}
	return nil
}

func (dialect) TypeOf(column source.Column, _ bool) (sqltarget.Type, error) {
	switch column.Kind {
	case source.Bool, source.Int32, source.Int64:
		return storedType("INTEGER"), nil
	case source.Float32, source.Float64:
		return storedType("REAL"), nil
	case source.Binary:
		return storedType("BLOB"), nil
	default:
		return storedType("TEXT"), nil
	}
}

// Widen turns an integer column into text by way of a new column, as SQLite cannot
// change a type. It leaves a key's column alone, since that cannot be dropped.
func (dialect) Widen(table string, column sqltarget.Column, to sqltarget.Type) []string {
	if column.Type.Kind != source.Int64 || column.NotNull {
		return nil
	}
	alter := "ALTER TABLE " + table
	wider := target.Substitute("ctcast_wider")
	return []string{
		alter + " ADD " + wider + " " + to.SQL,
		"UPDATE " + table + " SET " + wider + " = " + column.Quoted,
		alter + " DROP " + column.Quoted,
		alter + " RENAME " + wider + " TO " + column.Quoted,
	}
}

func (dialect) Placeholder(n int, _ sqltarget.Type) string { return "?" + strconv.Itoa(n) }

// Select hides the declared type, by which the driver would parse dates.
func (dialect) Select(column sqltarget.Column) string { return "+" + column.Quoted }
