package datafile

import (
	"bytes"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/ctcast/ctcast/source"
)

// Encode returns a value of a source column as a value of this type, which
// shares no memory with it. It fails if anything would be lost.
func (t Type) Encode(from source.Column, v source.Value) (parquet.Value, error) {
	if v.State != source.Present {
		return parquet.Value{}, nil
	}
	var stored parquet.Value
	v, ok := convert(v, from, t.Source())
	if ok {
		stored, ok = t.encode(v)
	}
	if !ok {
		return stored, fmt.Errorf("the stored type %s cannot hold the value exactly", t.Name)
	}
	return stored, nil
}

func (t Type) encode(v source.Value) (parquet.Value, bool) {
	switch t.Name {
	case Boolean:
		return parquet.BooleanValue(v.Int != 0), true
	case Byte:
		return parquet.Int32Value(int32(v.Int)), v.Int == int64(int8(v.Int))
	case Short:
		return parquet.Int32Value(int32(v.Int)), v.Int == int64(int16(v.Int))
	case Integer, Date:
		return parquet.Int32Value(int32(v.Int)), v.Int == int64(int32(v.Int))
	case Long:
		return parquet.Int64Value(v.Int), true
	case Float:
		return parquet.FloatValue(float32(floatOf(v))), true
	case Double:
		return parquet.DoubleValue(floatOf(v)), true
	case String:
		text := appendText(nil, t.kind, v)
		return parquet.ByteArrayValue(text), utf8.Valid(text) && v.Nanos%tickNanos == 0
	case Binary:
		return parquet.ByteArrayValue(bytes.Clone(v.Bytes)), true
	case Timestamp, TimestampNTZ:
		return parquet.Int64Value(time.Unix(v.Int, int64(v.Nanos)).UnixMicro()), v.Nanos%1000 == 0
	default:
		unscaled, ok := parseDecimal(v.Bytes, t.precision, t.scale)
		if !ok {
			return parquet.Value{}, false
		}
		return t.decimalValue(unscaled), true
	}
}

// Decode is the inverse of Encode.
func (t Type) Decode(to source.Column, stored parquet.Value) (source.Value, error) {
	if stored.IsNull() {
		return source.Value{}, nil
	}
	v, ok := t.decode(stored)
	if ok {
		v, ok = convert(v, t.Source(), to)
	}
	if !ok {
		return source.Value{}, fmt.Errorf("a stored %s has no exact value as %s", t.Name, to.SQLType)
	}
	v.State = source.Present
	return v, nil
}

func (t Type) decode(stored parquet.Value) (source.Value, bool) {
	switch t.Name {
	case Boolean:
		if stored.Boolean() {
			return source.Value{Int: 1}, true
		}
		return source.Value{}, true
	case Byte, Short, Integer, Date:
		return source.Value{Int: int64(stored.Int32())}, true
	case Long:
		return source.Value{Int: stored.Int64()}, true
	case Float:
		return floatValue(float64(stored.Float())), true
	case Double:
		return floatValue(stored.Double()), true
	case String:
		return parseText(stored.ByteArray(), t.Source())
	case Binary:
		return source.Value{Bytes: bytes.Clone(stored.ByteArray())}, true
	case Timestamp, TimestampNTZ:
		reading := time.UnixMicro(stored.Int64())
		return source.Value{Int: reading.Unix(), Nanos: int32(reading.Nanosecond())}, true
	default:
		return source.Value{Bytes: decimalText(unscaledOf(stored), t.scale)}, true
	}
}

// convert takes a value from one kind of column to another, if that is exact.
func convert(v source.Value, from, to source.Column) (source.Value, bool) {
	switch {
	case from.Kind == to.Kind && (to.Kind != source.Decimal || from.Scale == to.Scale):
		return v, true
	case isFloat(from.Kind) && isFloat(to.Kind):
		return v, to.Kind == source.Float64 || float64(float32(floatOf(v))) == floatOf(v)
	case isDateTime(from.Kind) && isDateTime(to.Kind):
		return v, true
	case from.Kind == source.Date && isDateTime(to.Kind):
		return source.Value{Int: v.Int * secondsPerDay}, true
	case isDateTime(from.Kind) && to.Kind == source.Date:
		return source.Value{Int: v.Int / secondsPerDay}, v.Int%secondsPerDay == 0 && v.Nanos == 0
	case from.Kind == source.Binary || to.Kind == source.Binary:
		return v, false
	default:
		return parseText(appendText(nil, from.Kind, v), to)
	}
}

func isFloat(kind source.Kind) bool { return kind == source.Float32 || kind == source.Float64 }

func isDateTime(kind source.Kind) bool { return kind == source.Millis || kind == source.DateTime }

func floatOf(v source.Value) float64 { return math.Float64frombits(uint64(v.Int)) }

func floatValue(f float64) source.Value { return source.Value{Int: int64(math.Float64bits(f))} }
