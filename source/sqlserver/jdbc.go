package sqlserver

import (
	"math"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// The values of java.sql.Types, and of microsoft.sql.Types for the last two.
const (
	jdbcBit            = -7
	jdbcTinyInt        = -6
	jdbcSmallInt       = 5
	jdbcInteger        = 4
	jdbcBigInt         = -5
	jdbcReal           = 7
	jdbcDouble         = 8
	jdbcNumeric        = 2
	jdbcDecimal        = 3
	jdbcChar           = 1
	jdbcVarChar        = 12
	jdbcLongVarChar    = -1
	jdbcNChar          = -15
	jdbcNVarChar       = -9
	jdbcLongNVarChar   = -16
	jdbcBinary         = -2
	jdbcVarBinary      = -3
	jdbcLongVarBinary  = -4
	jdbcDate           = 91
	jdbcTime           = 92
	jdbcTimestamp      = 93
	jdbcDateTimeOffset = -155
	jdbcVariant        = -150
)

// declarations describes the table's captured columns, computed ones too, as Microsoft's JDBC driver does.
func (d *definition) declarations() (declared []source.Declaration) {
	var key []string
	if len(d.sourceIndexes) > 0 {
		key = slices.MinFunc(d.sourceIndexes, jdbcOrder).columnNames()
	}
	for _, c := range d.sourceColumns {
		if d.captures(c) {
			declaration := c.declaration()
			declaration.KeyPart = slices.Index(key, c.name) + 1
			declared = append(declared, declaration)
		}
	}
	return declared
}

func (c *column) declaration() source.Declaration {
	declared := source.Declaration{
		Name: c.name, JDBCType: c.jdbcType(), TypeName: c.jdbcTypeName(), Length: c.jdbcLength(),
		Default: c.defaultSQL, Nullable: c.nullable, Identity: c.identity, Computed: c.computed,
	}
	switch _, kind := c.baseType(); kind {
	case source.Int32, source.Int64, source.Decimal, source.Date, source.Time, source.Millis, source.DateTime, source.Zoned:
		declared.Scale, declared.HasScale = c.scale, true
	default:
	}
	return declared
}

func (c *column) jdbcType() int {
	code, known := map[int64]int{
		typeBit: jdbcBit, typeTinyInt: jdbcTinyInt, typeSmallInt: jdbcSmallInt, typeInt: jdbcInteger, typeBigInt: jdbcBigInt,
		typeReal: jdbcReal, typeFloat: jdbcDouble,
		typeNumeric: jdbcNumeric, typeDecimal: jdbcDecimal, typeMoney: jdbcDecimal, typeSmallMoney: jdbcDecimal,
		typeChar: jdbcChar, typeGUID: jdbcChar, typeVarChar: jdbcVarChar, typeText: jdbcLongVarChar,
		typeNChar: jdbcNChar, typeNVarChar: jdbcNVarChar, typeJSON: jdbcNVarChar, typeNText: jdbcLongNVarChar, typeXML: jdbcLongNVarChar,
		typeBinary: jdbcBinary, typeRowVersion: jdbcBinary, typeImage: jdbcLongVarBinary,
		typeDate: jdbcDate, typeTime: jdbcTime, typeSmallDateTime: jdbcTimestamp, typeDateTime: jdbcTimestamp, typeDateTime2: jdbcTimestamp,
		typeDateTimeOffset: jdbcDateTimeOffset, typeVariant: jdbcVariant,
	}[c.systemType]
	if !known {
		return jdbcVarBinary
	}
	return code
}

func (c *column) jdbcTypeName() string {
	isAlias := c.userType != c.systemType
	switch {
	case !c.identity || isAlias:
		return c.typeName
	case c.systemType == typeDecimal || c.systemType == typeNumeric:
		return c.typeName + "() identity"
	}
	return c.typeName + " identity"
}

func (c *column) jdbcLength() int {
	switch {
	case c.systemType == typeGUID:
		return c.describe().Length()
	case c.systemType == typeNText:
		return math.MaxInt32 / 2
	case c.length == unlimited, c.isOldLOB():
		return math.MaxInt32
	case c.systemType == typeNChar, c.systemType == typeNVarChar:
		return c.characters()
	case c.precision > 0:
		return c.precision
	}
	return c.length
}
