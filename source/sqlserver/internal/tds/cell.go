package tds

import (
	"database/sql/driver"
	"encoding/binary"
	"math"
	"time"
	"unicode/utf16"
)

// Type says which fields of a Cell carry its value. The types are roughly those of the
// driver's Go values.
type Type uint8

// The types of a Cell.
const (
	Null    Type = iota
	Integer      // Int
	Bit          // Int is 0 or 1
	Float        // Int is math.Float64bits of the value, widened
	// Bytes is binary data, a GUID as it is stored, or a decimal or money as text at its full scale.
	Bytes
	// Time is a wall-clock reading: Int seconds since 1970 plus Nanos, Offset
	// minutes ahead of UTC. A time of day is on 0001-01-01.
	Time
	WideText   // Bytes is UTF-16
	NarrowText // Bytes is in a code page
	// Unknown is a value of the driver's that has none of these types.
	Unknown
)

// Cell is one value of a row. The zero Cell is NULL.
type Cell struct {
	Bytes  []byte
	Int    int64
	Nanos  int32
	Offset int16
	Type   Type
}

// CellOf converts a value that the driver has decoded. All its text is WideText.
func CellOf(value driver.Value) Cell {
	switch v := value.(type) {
	case nil:
		return Cell{}
	case int64:
		return Cell{Type: Integer, Int: v}
	case bool:
		if v {
			return Cell{Type: Bit, Int: 1}
		}
		return Cell{Type: Bit}
	case float64:
		return Cell{Type: Float, Int: int64(math.Float64bits(v))}
	case []byte:
		return Cell{Type: Bytes, Bytes: v}
	case time.Time:
		_, offset := v.Zone()
		return Cell{Type: Time, Int: v.Unix() + int64(offset), Nanos: int32(v.Nanosecond()), Offset: int16(offset / 60)}
	case string:
		cell := Cell{Type: WideText}
		for _, unit := range utf16.Encode([]rune(v)) {
			cell.Bytes = binary.LittleEndian.AppendUint16(cell.Bytes, unit)
		}
		return cell
	}
	return Cell{Type: Unknown}
}
