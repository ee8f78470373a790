package sqltarget

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/ctcast/ctcast/source"
)

// These errors say why a value does not fit a type.
var (
	errRange  = errors.New("the value is out of range")
	errDigits = errors.New("the value has too many digits after the point")
	errLength = errors.New("the value is too long")
	errPadded = errors.New("the value would be padded")
	errOffset = errors.New("the value would lose its offset from UTC")
	errClock  = errors.New("the value would lose its time of day")
)

const int64Digits = 19

// family groups the kinds whose values can be equal to each other.
type family uint8

const (
	alone family = iota
	exactNumbers
	floats
	instants
)

func familyOf(kind source.Kind) family {
	switch kind {
	case source.Bool, source.Int32, source.Int64, source.Decimal:
		return exactNumbers
	case source.Float32, source.Float64:
		return floats
	case source.Date, source.Millis, source.DateTime, source.Zoned:
		return instants
	default:
		return alone
	}
}

func related(a, b source.Kind) bool {
	return a == b || familyOf(a) != alone && familyOf(a) == familyOf(b)
}

// sourceType returns the type that a source column's values have.
func sourceType(column source.Column) Type {
	t := Type{SQL: column.SQLType, Kind: column.Kind, Precision: column.Precision, Scale: column.Scale}
	if column.Kind == source.Millis {
		t.Scale = 3
	}
	name, _, _ := strings.Cut(column.SQLType, "(")
	t.Padded = name == "char" || name == "nchar" || name == "binary"
	return t
}

// convert returns a present value in another type, or an error if that cannot hold it exactly.
func convert(v source.Value, from, to *Type) (source.Value, error) {
	var err error
	if from.Kind != to.Kind {
		v, err = changeKind(v, from, to)
		if err != nil {
			return v, err
		}
	}
	switch to.Kind {
	case source.Bool:
		err = inRange(v.Int, 0, 1)
	case source.Int32, source.Int64, source.Date:
		err = inRange(v.Int, to.Min, to.Max)
	case source.Float32:
		if number := Float(v); float64(float32(number)) != number && !math.IsNaN(number) {
			err = errDigits
		}
	case source.Decimal:
		same := from.Kind == source.Decimal && from.Precision == to.Precision && from.Scale == to.Scale
		if to.Precision > 0 && !same {
			v.Bytes, err = rescale(v.Bytes, to.Precision, to.Scale)
		}
	case source.Text, source.Binary:
		v.Bytes, err = fitLength(v.Bytes, from, to)
	case source.Time, source.Millis, source.DateTime, source.Zoned:
		err = inRange(v.Int, to.Min, to.Max)
		if v.Nanos%int32(math.Pow10(9-to.Scale)) != 0 {
			err = errDigits
		}
	}
	if err == nil && to.Check != nil {
		err = to.Check(v)
	}
	return v, err
}

func inRange(n, low, high int64) error {
	if low != high && (n < low || n > high) {
		return errRange
	}
	return nil
}

func fitLength(data []byte, from, to *Type) ([]byte, error) {
	// No text has more code points than bytes, so a short one needs no counting.
	surelyFits := to.Measure == nil && !to.Padded && len(data) <= to.Length
	if to.Length == 0 || surelyFits {
		return data, nil
	}
	length := len(data)
	padding := []byte{0}
	if to.Kind == source.Text {
		length = utf8.RuneCount(data)
		padding = []byte{' '}
	}
	if to.Measure != nil {
		length = to.Measure(data)
	}
	switch {
	case length > to.Length:
		return nil, errLength
	case length == to.Length || !to.Padded:
		return data, nil
	case from.Padded: // the source pads its values too when such a column grows
		return append(bytes.Clone(data), bytes.Repeat(padding, to.Length-length)...), nil
	default:
		return nil, errPadded
	}
}

func changeKind(v source.Value, from, to *Type) (source.Value, error) {
	switch {
	case from.Kind == source.Text && to.Kind == source.Binary, from.Kind == source.Binary && to.Kind == source.Text:
		return v, nil
	case to.Kind == source.Text:
		return bytesValue(AppendText(nil, from, v)), nil
	case from.Kind == source.Text:
		return parseText(to.Kind, v.Bytes)
	case !related(from.Kind, to.Kind):
		return v, errForm
	case familyOf(to.Kind) == instants:
		return changeInstant(v, from.Kind, to.Kind)
	case to.Kind == source.Decimal:
		return bytesValue(AppendText(nil, &Type{Kind: source.Int64}, v)), nil
	case from.Kind == source.Decimal:
		return wholeNumber(v.Bytes)
	default:
		return v, nil
	}
}

func wholeNumber(decimal []byte) (source.Value, error) {
	text, err := rescale(decimal, int64Digits, 0)
	if err != nil {
		return source.Value{}, err
	}
	v, err := parseText(source.Int64, text)
	if err != nil {
		return v, errRange
	}
	return v, nil
}

func changeInstant(v source.Value, from, to source.Kind) (source.Value, error) {
	switch {
	case v.Offset != 0:
		return v, errOffset
	case from == source.Date:
		v.Int *= secondsPerDay
	case to == source.Date && (v.Int%secondsPerDay != 0 || v.Nanos != 0):
		return v, errClock
	case to == source.Date:
		v.Int /= secondsPerDay
	}
	return v, nil
}
