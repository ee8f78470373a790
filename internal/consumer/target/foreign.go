package target

import (
	"fmt"

	"github.com/ctcast/ctcast/source"
)

// AsSQLServer gives another database's column the SQL Server type that holds its
// values, because targets choose their own types by SQL Server's names. The original
// name could mislead them: in SQL Server, varchar need not hold Unicode, and the 34
// of Db2's decfloat(34) would be read as a length.
func AsSQLServer(connector string, column source.Column) source.Column {
	if connector == "sqlserver" {
		return column
	}
	const millisDigits = 3
	scaled := func(name string, digits int) string { return fmt.Sprintf("%s(%d)", name, digits) }
	column.SQLType = map[source.Kind]string{
		source.Bool: "bit", source.Int32: "int", source.Int64: "bigint", source.Float32: "real", source.Float64: "float",
		source.Decimal: fmt.Sprintf("decimal(%d,%d)", column.Precision, column.Scale),
		source.Text:    "nvarchar(max)", source.Binary: "varbinary(max)", source.UUID: "uniqueidentifier", source.Variant: "sql_variant",
		source.Date: "date", source.Time: scaled("time", column.Scale), source.Millis: scaled("datetime2", millisDigits),
		source.DateTime: scaled("datetime2", column.Scale), source.Zoned: scaled("datetimeoffset", column.Scale),
	}[column.Kind]
	return column
}
