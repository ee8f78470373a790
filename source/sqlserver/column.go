package sqlserver

import (
	"fmt"

	"github.com/ctcast/ctcast/source"
)

// The values of sys.columns.system_type_id. An alias type has its base type's.
const (
	typeImage          = 34
	typeText           = 35
	typeGUID           = 36
	typeDate           = 40
	typeTime           = 41
	typeDateTime2      = 42
	typeDateTimeOffset = 43
	typeTinyInt        = 48
	typeSmallInt       = 52
	typeInt            = 56
	typeSmallDateTime  = 58
	typeReal           = 59
	typeMoney          = 60
	typeDateTime       = 61
	typeFloat          = 62
	typeVariant        = 98
	typeNText          = 99
	typeBit            = 104
	typeDecimal        = 106
	typeNumeric        = 108
	typeSmallMoney     = 122
	typeBigInt         = 127
	typeVarBinary      = 165
	typeVarChar        = 167
	typeBinary         = 173
	typeChar           = 175
	typeRowVersion     = 189
	typeNVarChar       = 231
	typeNChar          = 239
	typeCLR            = 240
	typeXML            = 241
	typeJSON           = 244

	userTypeVector = 255
	// unlimited is the max_length of a (max) type.
	unlimited = -1
)

// column is a row of sys.columns.
type column struct {
	id   int64
	name string
	// defaultSQL is the text of its default.
	defaultSQL string
	// lateDefault says that it has a default which is newer than its table.
	lateDefault bool
	// masked says that it has a mask in the table or in its change table, whether or not the login may unmask it.
	masked bool
	*columnType
}

// columnType is shared by all columns that are declared alike, and never changed.
type columnType struct {
	systemType, userType     int64
	typeName                 string
	length, precision, scale int
	nullable, computed       bool
	identity                 bool
	collation                string
	codePage                 int64
}

// describe returns the column as the rest of the pipeline sees it.
func (c *column) describe() source.Column {
	described := source.Column{Name: c.name, Nullable: c.nullable}
	described.SQLType, described.Kind = c.baseType()
	switch described.Kind {
	case source.Decimal:
		described.Precision, described.Scale = c.precision, c.scale
	case source.Time, source.DateTime, source.Zoned:
		described.Scale = c.scale
	default:
	}
	return described
}

func (c *column) baseType() (string, source.Kind) {
	if c.userType == userTypeVector {
		return "vector", source.Text
	}
	switch c.systemType {
	case typeBit:
		return "bit", source.Bool
	case typeTinyInt:
		return "tinyint", source.Int32
	case typeSmallInt:
		return "smallint", source.Int32
	case typeInt:
		return "int", source.Int32
	case typeBigInt:
		return "bigint", source.Int64
	case typeReal:
		return "real", source.Float32
	case typeFloat:
		return "float", source.Float64
	case typeDecimal:
		return fmt.Sprintf("decimal(%d,%d)", c.precision, c.scale), source.Decimal
	case typeNumeric:
		return fmt.Sprintf("numeric(%d,%d)", c.precision, c.scale), source.Decimal
	case typeMoney:
		return "money", source.Decimal
	case typeSmallMoney:
		return "smallmoney", source.Decimal
	case typeChar:
		return sized("char", c.length), source.Text
	case typeVarChar:
		return sized("varchar", c.length), source.Text
	case typeNChar:
		return sized("nchar", c.characters()), source.Text
	case typeNVarChar:
		return sized("nvarchar", c.characters()), source.Text
	case typeText:
		return "text", source.Text
	case typeNText:
		return "ntext", source.Text
	case typeXML:
		return "xml", source.Text
	case typeJSON:
		return "json", source.Text
	case typeBinary:
		return sized("binary", c.length), source.Binary
	case typeVarBinary:
		return sized("varbinary", c.length), source.Binary
	case typeImage:
		return "image", source.Binary
	case typeRowVersion:
		return "rowversion", source.Binary
	case typeCLR:
		if c.isBuiltInCLR() {
			return c.typeName, source.Binary
		}
		return "varbinary(max)", source.Binary
	case typeGUID:
		return "uniqueidentifier", source.UUID
	case typeDate:
		return "date", source.Date
	case typeTime:
		return sized("time", c.scale), source.Time
	case typeSmallDateTime:
		return "smalldatetime", source.Millis
	case typeDateTime:
		return "datetime", source.Millis
	case typeDateTime2:
		return sized("datetime2", c.scale), source.DateTime
	case typeDateTimeOffset:
		return sized("datetimeoffset", c.scale), source.Zoned
	case typeVariant:
		return "sql_variant", source.Variant
	}
	return c.typeName, 0
}

func sized(name string, size int) string {
	if size == unlimited {
		return name + "(max)"
	}
	return fmt.Sprintf("%s(%d)", name, size)
}

// characters is the declared length of an nchar or nvarchar column.
func (c *column) characters() int {
	if c.length == unlimited {
		return unlimited
	}
	return c.length / 2
}

func (c *column) isBuiltInCLR() bool {
	const hierarchyID, geography = 128, 130
	return c.userType >= hierarchyID && c.userType <= geography
}

// isOldLOB reports whether the server never captures the column's old value.
func (c *column) isOldLOB() bool {
	return c.systemType == typeText || c.systemType == typeNText || c.systemType == typeImage
}

// readsLike reports whether values of both columns have one form in a Row.
func (c *column) readsLike(other *column) bool {
	a, b := c.describe(), other.describe()
	return a.Kind == b.Kind && a.Precision == b.Precision && a.Scale == b.Scale
}
