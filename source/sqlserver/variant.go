package sqlserver

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/source"
)

const (
	dateLayout     = "2006-01-02"
	timeLayout     = "15:04:05.0000000"
	dateTimeLayout = dateLayout + "T" + timeLayout
	zonedLayout    = dateTimeLayout + "-07:00"

	// variantWidth is the number of expressions in selectVariant.
	variantWidth = 3
)

// selectVariant reads a sql_variant's base type, which the driver drops, its
// value, and the exact characters if it is text.
func selectVariant(name string) string {
	baseType := fmt.Sprintf("CAST(SQL_VARIANT_PROPERTY(%s, 'BaseType') AS nvarchar(128))", name)
	return fmt.Sprintf("%[1]s, %[2]s, CASE WHEN %[1]s LIKE N'%%char' THEN CAST(CAST(%[2]s AS nvarchar(max)) AS varbinary(max)) END",
		baseType, name)
}

func decodeVariant(from record) (source.Value, bool) {
	if from[1] == nil {
		return source.Value{}, true
	}
	baseType := from.text(0)
	text := []byte(baseType)
	switch value := from[1].(type) {
	case string:
		text = append(text, fromUTF16(from.bytes(2))...)
	case int64:
		text = strconv.AppendInt(text, value, 10)
	case bool:
		digit := byte('0')
		if value {
			digit = '1'
		}
		text = append(text, digit)
	case float64:
		bits := 64
		if baseType == "real" {
			bits = 32
		}
		text = strconv.AppendFloat(text, value, 'g', -1, bits)
	case time.Time:
		text = value.AppendFormat(text, variantLayout(baseType))
	case []byte:
		text = appendVariantBytes(text, baseType, value)
	default:
		return source.Value{}, false
	}
	return source.Value{State: source.Present, Bytes: text, Int: int64(len(baseType))}, true
}

func variantLayout(baseType string) string {
	switch baseType {
	case "date":
		return dateLayout
	case "time":
		return timeLayout
	case "datetime2":
		return dateTimeLayout
	case "datetimeoffset":
		return zonedLayout
	}
	return dateLayout + "T15:04:05.000"
}

func appendVariantBytes(text []byte, baseType string, value []byte) []byte {
	switch {
	case baseType == "uniqueidentifier" && printedOrder(value):
		return append(text, formatGUID(value)...)
	case baseType == "binary" || baseType == "varbinary":
		return hex.AppendEncode(append(text, "0x"...), value)
	}
	return append(text, value...) // a decimal or money, which is text already
}
