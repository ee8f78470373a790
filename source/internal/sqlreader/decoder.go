package sqlreader

import (
	"bytes"
	"database/sql/driver"
	"encoding/hex"
	"math"
	"strconv"
	"unsafe"

	"github.com/google/uuid"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/rowspace"
)

// Decoder makes exact values of one read's cells, in memory of its own. The zero
// Decoder is ready for use.
type Decoder struct {
	// Bytes estimates the memory of all that it has made.
	Bytes int

	space   rowspace.Space
	scratch []byte
}

// Memory lends the memory of released pages to later ones. It is safe for concurrent use.
type Memory struct{ spare rowspace.Spare }

// NewMemory is for a source that has no DB.
func NewMemory() *Memory { return &Memory{} }

// NewDecoder returns a Decoder that reuses the memory of released pages.
func (m *Memory) NewDecoder() Decoder { return Decoder{space: rowspace.Space{Spare: &m.spare}} }

// Release invalidates all that the Decoder has made. It serves as a Page's Release.
func (d *Decoder) Release() { d.space.Release() }

// MakeRoom returns a page's changes with room for another, and for up to so many more.
func (d *Decoder) MakeRoom(changes []source.Change, more int) []source.Change {
	return d.space.MakeRoom(changes, more)
}

// NewRow returns a row of NULLs.
func (d *Decoder) NewRow(width int) source.Row {
	d.Bytes += width * int(unsafe.Sizeof(source.Value{}))
	return d.space.NewRow(width)
}

// Row decodes one cell for each column.
func (d *Decoder) Row(columns []source.Column, cells []Cell) (source.Row, error) {
	row := d.NewRow(len(columns))
	for i := range columns {
		var err error
		row[i], err = d.Value(&columns[i], cells[i])
		if err != nil {
			return nil, err
		}
	}
	return row, nil
}

// Value decodes one cell. It fails with ErrUnreadable rather than round or guess.
func (d *Decoder) Value(column *source.Column, cell Cell) (value source.Value, err error) {
	if cell.IsNull() {
		return value, nil
	}
	var ok bool
	switch column.Kind {
	case source.Bool:
		value.Int, ok = cell.integer()
		if !ok {
			truth, err := strconv.ParseBool(cell.Text())
			value.Int, ok = Cell{truth}.Int(), err == nil
		}
		ok = ok && value.Int>>1 == 0
	case source.Int32:
		value.Int, ok = cell.integer()
		ok = ok && value.Int == int64(int32(value.Int))
	case source.Int64:
		value.Int, ok = cell.integer()
	case source.Float32, source.Float64:
		value.Int, ok = cell.floatBits(column.Kind)
	case source.Decimal:
		if _, rounded := cell.value.(float64); !rounded {
			d.scratch, ok = appendDecimal(d.scratch[:0], cell.Bytes(), column.Precision, column.Scale)
			value.Bytes = d.keep(d.scratch)
		}
	case source.Text, source.Binary:
		value.Bytes, ok = d.keep(cell.Bytes()), true
	case source.UUID:
		id, err := uuid.ParseBytes(bytes.TrimSpace(cell.Bytes()))
		d.scratch = append(d.scratch[:0], id[:]...)
		value.Bytes, ok = d.keep(d.scratch), err == nil
	case source.Date, source.Time, source.Millis, source.DateTime, source.Zoned:
		value, ok = cell.moment(column.Kind)
	default:
	}
	if !ok {
		return source.Value{}, source.Errorf(source.ErrUnreadable,
			"column %q holds a value that cannot be published exactly as %s; correct the value, or leave the column out with `columns`",
			column.Name, column.SQLType)
	}
	value.State = source.Present
	return value, nil
}

func (d *Decoder) keep(data []byte) []byte {
	d.Bytes += len(data)
	return d.space.Keep(data, func(dst, data []byte) []byte { return append(dst, data...) })
}

func (c Cell) floatBits(kind source.Kind) (int64, bool) {
	number, ok := c.value.(float64)
	if !ok {
		var err error
		number, err = strconv.ParseFloat(c.Text(), 64)
		if err != nil {
			return 0, false
		}
	}
	if kind == source.Float32 {
		number = float64(float32(number))
	}
	return int64(math.Float64bits(number)), true
}

// appendDecimal appends a number with exactly scale decimals. Drivers leave out
// zeros at either end, and some follow the locale in writing a comma.
func appendDecimal(dst, text []byte, precision, scale int) ([]byte, bool) {
	text = bytes.TrimSpace(text)
	negative := len(text) > 0 && text[0] == '-'
	if negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	whole, fraction := text[:countDigits(text)], text[countDigits(text):]
	if len(fraction) > 0 && (fraction[0] == '.' || fraction[0] == ',') {
		fraction = fraction[1:]
	}
	if len(whole)+len(fraction) == 0 || countDigits(fraction) != len(fraction) {
		return dst, false
	}
	whole, fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	if len(fraction) > scale || len(whole) > precision-scale {
		return dst, false
	}
	if negative && len(whole)+len(fraction) > 0 {
		dst = append(dst, '-')
	}
	dst = append(dst, whole...)
	if len(whole) == 0 {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(append(dst, '.'), fraction...)
	}
	for range scale - len(fraction) {
		dst = append(dst, '0')
	}
	return dst, true
}

func countDigits(text []byte) int {
	for i, c := range text {
		if c < '0' || c > '9' {
			return i
		}
	}
	return len(text)
}

// argument is the reverse of Value.
func argument(column source.Column, value source.Value) driver.Value {
	switch column.Kind {
	case source.Bool:
		return value.Int != 0
	case source.Int32, source.Int64:
		return value.Int
	case source.Float32, source.Float64:
		return math.Float64frombits(uint64(value.Int))
	case source.Binary:
		return append([]byte{}, value.Bytes...)
	case source.UUID:
		if id, err := uuid.FromBytes(value.Bytes); err == nil {
			return id.String()
		}
		return hex.EncodeToString(value.Bytes)
	case source.Date, source.Time, source.Millis, source.DateTime, source.Zoned:
		return formatMoment(column.Kind, value)
	default:
		return string(value.Bytes)
	}
}

// Equal reports whether two values of one column are the same, byte for byte.
func Equal(a, b source.Value) bool {
	return a.State == b.State && a.Int == b.Int && a.Nanos == b.Nanos && a.Offset == b.Offset && bytes.Equal(a.Bytes, b.Bytes)
}
