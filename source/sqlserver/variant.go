package sqlserver

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/widetext"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/sqlserver/internal/tds"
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

func (r *rowReader) decodeVariant(from cells, v *source.Value) bool {
	value := &from[1]
	if value.Type == tds.Null {
		return true
	}
	text := widetext.AppendDecoded(r.variant[:0], from[0].Bytes)
	baseType := string(text)
	switch value.Type {
	case tds.WideText, tds.NarrowText:
		text = widetext.AppendDecoded(text, from[2].Bytes)
	case tds.Integer, tds.Bit:
		text = strconv.AppendInt(text, value.Int, 10)
	case tds.Float:
		bits := 64
		if baseType == "real" {
			bits = 32
		}
		text = strconv.AppendFloat(text, math.Float64frombits(uint64(value.Int)), 'g', -1, bits)
	case tds.Time:
		offset := 60 * int(value.Offset)
		at := time.Unix(value.Int-int64(offset), int64(value.Nanos)).In(time.FixedZone("", offset))
		text = at.AppendFormat(text, variantLayout(baseType))
	case tds.Bytes:
		text = appendVariantBytes(text, baseType, value.Bytes)
	default:
		return false
	}
	r.variant, *v = text, source.Value{State: source.Present, Bytes: r.space.Keep(text, appendUnchanged), Int: int64(len(baseType))}
	return true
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
