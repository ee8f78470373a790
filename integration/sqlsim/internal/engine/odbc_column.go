package engine

import (
	"math"
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

const odbcColumns = `COLUMN_NAME sysname?, DATA_TYPE smallint?, TYPE_NAME sysname?, PRECISION int?, LENGTH int?, SCALE smallint?,
	RADIX smallint?, NULLABLE smallint?, REMARKS sysname?, COLUMN_DEF nvarchar?, SQL_DATA_TYPE smallint?, SQL_DATETIME_SUB smallint?,
	CHAR_OCTET_LENGTH int?, ORDINAL_POSITION int?, IS_NULLABLE sysname?, SS_IS_SPARSE smallint?, SS_IS_COLUMN_SET smallint?,
	SS_IS_COMPUTED smallint?, SS_IS_IDENTITY smallint?, SS_UDT_CATALOG_NAME sysname?, SS_UDT_SCHEMA_NAME sysname?,
	SS_UDT_ASSEMBLY_TYPE_NAME nvarchar?, SS_XML_SCHEMACOLLECTION_CATALOG_NAME sysname?, SS_XML_SCHEMACOLLECTION_SCHEMA_NAME sysname?,
	SS_XML_SCHEMACOLLECTION_NAME sysname?, SS_DATA_TYPE tinyint?`

// odbcColumnRows leaves NULL what no driver here reads: radix, subtype, assembly and XML schema.
func odbcColumnRows(call *Call, v *visit, t *store.Table) (rows []store.Row) {
	var null sqltype.Value
	for i, c := range t.Columns {
		if !call.selects("@column_name", c.Name, true) {
			continue
		}
		code, length := number(odbcType(c.Type.Kind, call.Arg("@ODBCVer").Int())), number(max(c.Type.MaxLength(), 0))
		rows = append(rows, slices.Concat(
			store.Row{word(c.Name), code, word(odbcTypeName(v, c)), number(odbcPrecision(c.Type)), length, odbcScale(c.Type)},
			store.Row{null, flag(c.Nullable), null, defaultDefinition(v, t, c), code, null, length, number(i + 1)},
			store.Row{word(map[bool]string{false: "NO", true: "YES"}[c.Nullable])},
			store.Row{flag(c.Sparse), flag(false), flag(c.Computed != nil), flag(c.Identity != nil)},
			make(store.Row, 7),
		))
	}
	return rows
}

// odbcType returns a kind's SQL_* code. ODBC 3 renumbered those of dates and timestamps.
func odbcType(kind sqltype.Kind, version int64) int {
	const renumbering = 82
	code := map[sqltype.Kind]int{
		sqltype.Bit: -7, sqltype.TinyInt: -6, sqltype.SmallInt: 5, sqltype.Int: 4, sqltype.BigInt: -5,
		sqltype.Real: 7, sqltype.Float: 6, sqltype.Numeric: 2, sqltype.Decimal: 3, sqltype.Money: 3, sqltype.SmallMoney: 3,
		sqltype.Char: 1, sqltype.VarChar: 12, sqltype.Text: -1, sqltype.NChar: -8, sqltype.NVarChar: -9, sqltype.NText: -10,
		sqltype.Binary: -2, sqltype.Timestamp: -2, sqltype.VarBinary: -3, sqltype.Image: -4, sqltype.UniqueIdentifier: -11,
		sqltype.Date: 91, sqltype.SmallDateTime: 93, sqltype.DateTime: 93, sqltype.DateTime2: 93,
		sqltype.Time: -154, sqltype.DateTimeOffset: -155, sqltype.Variant: -150, sqltype.XML: -152, sqltype.JSON: -9,
		sqltype.HierarchyID: -151, sqltype.Geometry: -151, sqltype.Geography: -151,
	}[kind]
	if code > renumbering && version < 3 {
		return code - renumbering
	}
	return code
}

func odbcTypeName(v *visit, c store.Column) string {
	switch name := c.Type.Kind.String(); {
	case c.Alias == sysnameTypeID:
		return "sysname"
	case c.Alias != 0:
		aliases := v.state.Catalog.Aliases
		return aliases[slices.IndexFunc(aliases, func(a store.Alias) bool { return a.ID == c.Alias })].Name
	case c.Identity == nil:
		return name
	case c.Type.Kind.IsDecimal():
		return name + "() identity"
	default:
		return name + " identity"
	}
}

// odbcPrecision counts digits, characters or bytes. Zero stands for no limit.
func odbcPrecision(t sqltype.Type) int {
	switch t.Kind {
	case sqltype.Text, sqltype.Image:
		return math.MaxInt32
	case sqltype.NText:
		return math.MaxInt32 / 2
	case sqltype.UniqueIdentifier:
		return 36
	case sqltype.NChar, sqltype.NVarChar:
		return max(t.Length, 0)
	}
	if t.Kind.IsNumber() || t.Kind.IsTemporal() {
		return t.CatalogPrecision()
	}
	return max(t.MaxLength(), 0)
}

func odbcScale(t sqltype.Type) sqltype.Value {
	if t.Kind.IsTemporal() || t.Kind.IsNumber() && !t.Kind.IsFloat() && t.Kind != sqltype.Bit {
		return number(t.CatalogScale())
	}
	return sqltype.Null()
}
