package sqltarget

import (
	"bytes"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

const (
	secondsPerDay = 24 * 60 * 60
	uuidBytes     = 16
	variantColon  = ':'
)

var errForm = errors.New("the value is of another type")

// AppendText appends the text form of a value that is present: that of
// schema.Column.Format, and for a variant its base type, a colon and its text.
func AppendText(dst []byte, t *Type, v source.Value) []byte {
	switch t.Kind {
	case source.Text, source.Decimal:
		return append(dst, v.Bytes...)
	case source.Int32, source.Int64:
		return strconv.AppendInt(dst, v.Int, 10)
	case source.Variant:
		return append(append(append(dst, v.Bytes[:v.Int]...), variantColon), v.Bytes[v.Int:]...)
	}
	text := schema.Column{Column: source.Column{Kind: t.Kind, Scale: t.Scale}}.Format(v)
	return append(dst, strings.TrimSuffix(text, ".")...)
}

// parseText is the inverse of AppendText. A time may have any number of digits,
// and a space in place of its T.
func parseText(kind source.Kind, text []byte) (source.Value, error) {
	v := source.Value{State: source.Present}
	ok := true
	var err error
	switch kind {
	case source.Text:
		v.Bytes = text
	case source.Decimal:
		v.Bytes, ok = text, isDecimal(text)
	case source.Bool:
		var truth bool
		truth, err = strconv.ParseBool(string(text))
		v = boolValue(truth)
	case source.Int32, source.Int64:
		v.Int, err = strconv.ParseInt(string(text), 10, 64)
	case source.Float32, source.Float64:
		v, err = parseFloat(kind, string(text))
	case source.Binary:
		v.Bytes, err = hex.AppendDecode(nil, bytes.TrimPrefix(text, []byte("0x")))
	case source.UUID:
		v.Bytes, err = hex.AppendDecode(nil, bytes.ReplaceAll(text, []byte("-"), nil))
		ok = len(v.Bytes) == uuidBytes
	case source.Variant:
		var baseType, rest []byte
		baseType, rest, ok = bytes.Cut(text, []byte{variantColon})
		v.Bytes = append(bytes.Clone(baseType), rest...)
		v.Int = int64(len(baseType))
	default:
		v, err = parseTime(kind, strings.Replace(string(text), " ", "T", 1))
	}
	if err != nil || !ok {
		return source.Value{}, errForm // the parsers' errors quote the text
	}
	return v, nil
}

func parseFloat(kind source.Kind, text string) (source.Value, error) {
	bits := 64
	if kind == source.Float32 {
		bits = 32
	}
	number, err := strconv.ParseFloat(text, bits)
	return floatValue(number), err
}

func parseTime(kind source.Kind, text string) (source.Value, error) {
	layout := "2006-01-02T15:04:05"
	switch kind {
	case source.Date:
		layout = time.DateOnly
	case source.Time:
		layout = time.TimeOnly
	case source.Zoned:
		layout = time.RFC3339
	}
	reading, err := time.Parse(layout, text)
	return timeValue(kind, reading), err
}

func timeValue(kind source.Kind, reading time.Time) source.Value {
	_, offset := reading.Zone()
	v := source.Value{Int: reading.Unix() + int64(offset), Nanos: int32(reading.Nanosecond()), State: source.Present}
	sinceMidnight := (v.Int%secondsPerDay + secondsPerDay) % secondsPerDay
	switch kind {
	case source.Date:
		v.Int = (v.Int - sinceMidnight) / secondsPerDay
		v.Nanos = 0
	case source.Time:
		v.Int = sinceMidnight
	case source.Zoned:
		v.Offset = int16(offset / 60)
	}
	return v
}

func boolValue(truth bool) source.Value {
	if truth {
		return intValue(1)
	}
	return intValue(0)
}

func intValue(n int64) source.Value { return source.Value{Int: n, State: source.Present} }

func floatValue(number float64) source.Value { return intValue(int64(math.Float64bits(number))) }

func bytesValue(data []byte) source.Value { return source.Value{Bytes: data, State: source.Present} }

// Float returns the number in a value of a floating-point kind.
func Float(v source.Value) float64 { return math.Float64frombits(uint64(v.Int)) }

// ToDriver returns a value as a bool, int64, float64 or []byte if it is one, and
// otherwise as a string in its text form.
func ToDriver(t Type, v source.Value) driver.Value {
	switch t.Kind {
	case source.Bool:
		return v.Int != 0
	case source.Int32, source.Int64:
		return v.Int
	case source.Float32, source.Float64:
		return Float(v)
	case source.Binary:
		if v.Bytes == nil {
			return []byte{} // drivers take nil for NULL
		}
		return v.Bytes
	default:
		return string(AppendText(nil, &t, v))
	}
}

// FromDriver is the inverse of ToDriver. It also takes a time.Time, and the text
// form of any kind as a string or, unless the kind is Binary, as bytes.
func FromDriver(t Type, v driver.Value) (source.Value, error) {
	group := familyOf(t.Kind)
	switch v := v.(type) {
	case string:
		return parseText(t.Kind, []byte(v))
	case []byte:
		if t.Kind == source.Binary {
			return bytesValue(v), nil
		}
		return parseText(t.Kind, v)
	case bool:
		if group == exactNumbers {
			return boolValue(v), nil
		}
	case int64:
		return parseText(t.Kind, strconv.AppendInt(nil, v, 10))
	case float64:
		if group == floats {
			return floatValue(v), nil
		}
	case time.Time:
		if group == instants || t.Kind == source.Time {
			return timeValue(t.Kind, v), nil
		}
	}
	return source.Value{}, errForm
}
