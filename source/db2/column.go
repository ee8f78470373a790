package db2

import (
	"fmt"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// column is a column as the catalog describes it.
type column struct {
	name, typeName string
	length, scale  int
	nullable       bool
	// subtype is B for FOR BIT DATA and S for FOR SBCS DATA, in a character type.
	subtype  string
	codePage int
	// units, unless empty, are those in which a string was declared with unitsLength.
	units       string
	unitsLength int
}

// isLong reports whether DATA CAPTURE CHANGES logs the column only if it is told to.
func (c column) isLong() bool { return strings.HasPrefix(c.typeName, "LONG ") }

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
		d.SQLType, d.Kind = "DOUBLE", source.Float64
		if c.length == 4 {
			d.SQLType, d.Kind = "REAL", source.Float32
		}
	case "DECIMAL":
		d.SQLType = fmt.Sprintf("DECIMAL(%d,%d)", c.length, c.scale)
		d.Kind = source.Decimal
		d.Precision = c.length
		d.Scale = c.scale
	case "DECFLOAT":
		d.SQLType, d.Kind = "DECFLOAT(34)", source.Text
		if c.length == 8 {
			d.SQLType = "DECFLOAT(16)"
		}
	case "CHARACTER", "CHAR", "VARCHAR", "LONG VARCHAR", "LONGVAR":
		sized("VARCHAR", source.Text)
		if c.typeName == "CHARACTER" || c.typeName == "CHAR" {
			sized("CHAR", source.Text)
		}
		if c.subtype == "B" {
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
		// A column from before Db2 had timestamps of varying precision has only a length in the catalog.
		const microseconds, itsLength = 6, 10
		d.Kind, d.Scale = source.DateTime, c.scale
		if c.length == itsLength && c.scale == 0 {
			d.Scale = microseconds
		}
		d.SQLType = fmt.Sprintf("TIMESTAMP(%d)", d.Scale)
		if d.Scale > microseconds {
			d.Kind, d.Scale = source.Text, 0
		}
	}
	return d
}

// declaration is the type with which the column is declared in a CD table.
func (c column) declaration() string {
	d := c.describe()
	name, _, sized := strings.Cut(d.SQLType, "(")
	switch isString := sized && d.Kind == source.Text && c.codePage != 0; {
	case c.isLong() && d.Kind == source.Binary:
		return c.typeName + " FOR BIT DATA"
	case c.isLong():
		return c.typeName
	case isString && c.units != "":
		return fmt.Sprintf("%s(%d %s)", name, c.unitsLength, c.units)
	case isString && c.subtype == "S":
		return d.SQLType + " FOR SBCS DATA"
	}
	return d.SQLType
}

// spelled is the type for messages, with every detail that the column in the CD table must share.
func (c column) spelled() string {
	if c.codePage == 0 {
		return c.declaration()
	}
	return fmt.Sprintf("%s in code page %d", c.declaration(), c.codePage)
}

// fitsIn reports whether a column of a CD table keeps every value of this column as it is.
func (c column) fitsIn(twin column) bool {
	if varies := strings.HasPrefix(c.describe().SQLType, "VAR"); varies {
		twin.length = min(twin.length, c.length)
	}
	// LONG columns have no units.
	sameUnits := twin.units == c.units || c.isLong()
	return twin.describe().SQLType == c.describe().SQLType && twin.codePage == c.codePage && sameUnits
}
