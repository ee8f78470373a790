package openedge

import (
	"fmt"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// field is a row of _Field.
type field struct {
	name, dataType string
	// place is the field's within the stored record.
	place int
	// width is the SQL width: a length, or a number of digits.
	width, decimals, extent int
	mandatory               bool
}

const (
	// A DECIMAL has up to 50 digits. Avro's readers and replay's targets stop at 38.
	mostDigits, mostDecimals, mostTypedDigits = 50, 10, 38
	millisecondDigits                         = 3
)

// column has no Kind for a type that cannot be read.
func (f field) column() source.Column {
	c := source.Column{Name: f.name, SQLType: strings.ToLower(f.dataType), Nullable: !f.mandatory}
	if f.extent > 0 {
		// SQL gives an array as one text, with semicolons between its elements.
		c.SQLType, c.Kind = fmt.Sprintf("%s extent %d", c.SQLType, f.extent), source.Text
		return c
	}
	switch c.SQLType {
	case "character", "varchar", "fixchar":
		c.SQLType, c.Kind = fmt.Sprintf("varchar(%d)", f.width), source.Text
	case "logical", "bit":
		c.SQLType, c.Kind = "bit", source.Bool
	case "integer", "short", "smallint", "byte", "tinyint":
		c.SQLType, c.Kind = "integer", source.Int32
	case "int64", "bigint", "recid":
		c.SQLType, c.Kind = "bigint", source.Int64
	case "float", "real", "double":
		c.SQLType, c.Kind = "double precision", source.Float64
	case "decimal", "numeric":
		digits := max(f.width, f.decimals)
		if f.width <= 0 {
			digits = mostDigits
		}
		c.SQLType, c.Kind = fmt.Sprintf("numeric(%d,%d)", digits, f.decimals), source.Text
		if digits <= mostTypedDigits {
			c.Kind = source.Decimal
			c.Precision = digits
			c.Scale = f.decimals
		}
	case "raw", "varbinary", "fixraw":
		c.SQLType, c.Kind = fmt.Sprintf("varbinary(%d)", f.width), source.Binary
	case "date":
		c.Kind = source.Date
	case "time":
		c.Kind, c.Scale = source.Time, millisecondDigits
	case "datetime", "timestamp":
		c.SQLType = "timestamp"
		c.Kind = source.Millis
		c.Scale = millisecondDigits
	case "datetime-tz":
		c.SQLType = "timestamp with time zone"
		c.Kind = source.Zoned
		c.Scale = millisecondDigits
	}
	return c
}

func (f field) isLOB() bool {
	return strings.EqualFold(f.dataType, "blob") || strings.EqualFold(f.dataType, "clob")
}
