package db2

import (
	"fmt"

	"github.com/ctcast/ctcast/source"
)

// column is one as the catalog has it.
type column struct {
	name, typeName string
	length, scale  int
	// bits means FOR BIT DATA, in a character type.
	nullable, bits bool
}

// isLarge reports whether a CD table has only a flag in place of the value.
func (c column) isLarge() bool {
	switch c.typeName {
	case "BLOB", "CLOB", "DBCLOB", "XML":
		return true
	}
	return false
}

// describe takes the type names of both platforms.
func (c column) describe() source.Column {
	d := source.Column{Name: c.name, SQLType: c.typeName, Nullable: c.nullable}
	sized := func(name string, kind source.Kind) { d.SQLType, d.Kind = fmt.Sprintf("%s(%d)", name, c.length), kind }
	switch c.typeName {
	case "BOOLEAN":
		d.Kind = source.Bool
	case "SMALLINT", "INTEGER":
		d.Kind = source.Int32
	case "BIGINT":
		d.Kind = source.Int64
	case "REAL", "DOUBLE", "FLOAT":
		if d.SQLType, d.Kind = "DOUBLE", source.Float64; c.length == 4 {
			d.SQLType, d.Kind = "REAL", source.Float32
		}
	case "DECIMAL":
		d.SQLType, d.Kind, d.Precision, d.Scale = fmt.Sprintf("DECIMAL(%d,%d)", c.length, c.scale), source.Decimal, c.length, c.scale
	case "DECFLOAT":
		if d.SQLType, d.Kind = "DECFLOAT(34)", source.Text; c.length == 8 {
			d.SQLType = "DECFLOAT(16)"
		}
	case "CHARACTER", "CHAR", "VARCHAR", "LONG VARCHAR", "LONGVAR":
		if sized("VARCHAR", source.Text); c.typeName == "CHARACTER" || c.typeName == "CHAR" {
			sized("CHAR", source.Text)
		}
		if c.bits {
			d.SQLType, d.Kind = d.SQLType+" FOR BIT DATA", source.Binary
		}
	case "GRAPHIC":
		sized("GRAPHIC", source.Text)
	case "VARGRAPHIC", "VARG", "LONG VARGRAPHIC", "LONGVARG":
		sized("VARGRAPHIC", source.Text)
	case "BINARY":
		sized("BINARY", source.Binary)
	case "VARBINARY", "VARBIN":
		sized("VARBINARY", source.Binary)
	case "DATE":
		d.Kind = source.Date
	case "TIME":
		d.Kind = source.Time
	case "TIMESTAMP", "TIMESTMP":
		// Columns older than the choice of precision have only their length.
		const microseconds, itsLength = 6, 10
		if d.Kind, d.Scale = source.DateTime, c.scale; c.length == itsLength && c.scale == 0 {
			d.Scale = microseconds
		}
		if d.SQLType = fmt.Sprintf("TIMESTAMP(%d)", d.Scale); d.Scale > microseconds {
			d.Kind, d.Scale = source.Text, 0
		}
	}
	return d
}

// readsLike reports whether values of both columns have one form in a Row.
func (c column) readsLike(other column) bool {
	a, b := c.describe(), other.describe()
	return a.Kind == b.Kind && a.Precision == b.Precision && a.Scale == b.Scale
}
