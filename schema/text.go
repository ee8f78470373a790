package schema

import (
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/source"
)

// Column is a column as a message carries it. The Scale of a time is the number
// of digits that the message has room for; SQLType has the declared one.
type Column struct {
	source.Column
	// Field is the column's name in Avro.
	Field string
}

// Format returns a decoded value of the column as text that loses nothing:
// numbers in decimal, bytes in hex after 0x, times in ISO 8601, and a variant
// without its base type. A value that is not present is "NULL" or "unavailable".
func (c Column) Format(v source.Value) string {
	switch v.State {
	case source.Null:
		return "NULL"
	case source.Unavailable:
		return "unavailable"
	}
	switch c.Kind {
	case source.Bool:
		return strconv.FormatBool(v.Int != 0)
	case source.Int32, source.Int64:
		return strconv.FormatInt(v.Int, 10)
	case source.Float32:
		return formatFloat(v, 32)
	case source.Float64:
		return formatFloat(v, 64)
	case source.Binary:
		return "0x" + hex.EncodeToString(v.Bytes)
	case source.UUID:
		return string(avro.AppendUUID(nil, v.Bytes))
	case source.Date:
		return time.Unix(v.Int*avro.SecondsPerDay, 0).UTC().Format(time.DateOnly)
	case source.Time, source.Millis, source.DateTime:
		text := avro.AppendISO(nil, c.Kind, &v)
		return string(text[:len(text)-avro.TextDigits+min(c.Scale, avro.TextDigits)])
	case source.Zoned:
		return string(avro.AppendISO(nil, c.Kind, &v))
	case source.Variant:
		return string(v.Bytes[v.Int:])
	default:
		return string(v.Bytes)
	}
}

// formatFloat gives the fewest digits that read back as the same number, with
// an exponent only where the number would otherwise be mostly zeros.
func formatFloat(v source.Value, bitSize int) string {
	number, format := math.Float64frombits(uint64(v.Int)), byte('f')
	if size := math.Abs(number); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	return strconv.FormatFloat(number, format, -1, bitSize)
}
