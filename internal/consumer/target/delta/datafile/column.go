// Package datafile holds the rows of a Delta table: the types of its columns,
// the exact conversion of source values to them, and the Parquet files.
package datafile

import (
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/ctcast/ctcast/source"
)

// The Delta types, apart from decimal(p,s).
const (
	Boolean      = "boolean"
	Byte         = "byte"
	Short        = "short"
	Integer      = "integer"
	Long         = "long"
	Float        = "float"
	Double       = "double"
	String       = "string"
	Binary       = "binary"
	Date         = "date"
	Timestamp    = "timestamp"
	TimestampNTZ = "timestamp_ntz"
)

const (
	maxPrecision = 38
	// The most digits that Parquet keeps in an INT32 and in an INT64.
	int32Digits, int64Digits = 9, 18
	decimalBytes             = 16
	// microsDigits is how many digits after the second a Delta timestamp has.
	microsDigits = 6
)

// Type is a Delta type, and what it holds in the source's terms.
type Type struct {
	// Name is as Delta spells it.
	Name string
	// Form is empty unless a string stands for a value that no Delta type holds exactly.
	Form string

	kind             source.Kind
	precision, scale int
}

// Column is a column of a Delta table.
type Column struct {
	Name string
	Type Type
}

// Row has a value for each of some columns. The zero value is NULL.
type Row []parquet.Value

var plainKinds = map[string]source.Kind{
	Boolean: source.Bool, Byte: source.Int32, Short: source.Int32, Integer: source.Int32, Long: source.Int64,
	Float: source.Float32, Double: source.Float64, String: source.Text, Binary: source.Binary,
	Date: source.Date, Timestamp: source.DateTime, TimestampNTZ: source.DateTime,
}

var textForms = map[source.Kind]string{
	source.UUID: "uuid", source.Time: "time", source.DateTime: "date-time",
	source.Zoned: "date-time-offset", source.Variant: "variant",
}

// ParseType returns the type with a name and a form, unless it is a nested or unknown one.
func ParseType(name, form string) (Type, bool) {
	for kind, known := range textForms {
		if name == String && form == known {
			return textType(kind), true
		}
	}
	if _, known := plainKinds[name]; known {
		return plainType(name), true
	}
	var precision, scale int
	_, err := fmt.Sscanf(strings.ReplaceAll(name, " ", ""), "decimal(%d,%d)", &precision, &scale)
	return decimalType(precision, scale), err == nil && 0 <= scale && scale <= precision && 0 < precision && precision <= maxPrecision
}

func plainType(name string) Type { return Type{Name: name, kind: plainKinds[name]} }

func textType(kind source.Kind) Type { return Type{Name: String, Form: textForms[kind], kind: kind} }

func decimalType(precision, scale int) Type {
	return Type{Name: fmt.Sprintf("decimal(%d,%d)", precision, scale), kind: source.Decimal, precision: precision, scale: scale}
}

// TypeOf returns the type that holds every value of a source column exactly.
func TypeOf(column source.Column) Type {
	switch column.Kind {
	case source.Bool:
		return plainType(Boolean)
	case source.Int32:
		if column.SQLType == "tinyint" || column.SQLType == "smallint" {
			return plainType(Short) // Delta's byte is signed, and tinyint is not.
		}
		return plainType(Integer)
	case source.Int64:
		return plainType(Long)
	case source.Float32:
		return plainType(Float)
	case source.Float64:
		return plainType(Double)
	case source.Decimal:
		return decimalType(column.Precision, column.Scale)
	case source.Binary:
		return plainType(Binary)
	case source.Date:
		return plainType(Date)
	case source.Millis, source.DateTime:
		if column.Scale > microsDigits {
			return textType(source.DateTime)
		}
		return plainType(TimestampNTZ)
	case source.UUID, source.Time, source.Zoned, source.Variant:
		return textType(column.Kind)
	default:
		return plainType(String)
	}
}

// Source returns the kind of column whose values Decode returns.
func (t Type) Source() source.Column {
	return source.Column{Kind: t.kind, Precision: t.precision, Scale: t.scale}
}

// Widened returns a type that holds all values of both, or t if there is none.
func (t Type) Widened(other Type) Type {
	whole, otherWhole := t.wholeDigits(), other.wholeDigits()
	switch {
	case whole < 0 || otherWhole < 0:
		widerFloat := t.Name == Float && other.Name == Double
		widerTime := 0 < t.timeRank() && t.timeRank() < other.timeRank()
		if widerFloat || widerTime {
			return other
		}
	case t.kind != source.Decimal && other.kind != source.Decimal:
		if otherWhole > whole {
			return other
		}
	default:
		scale := max(t.scale, other.scale)
		if precision := max(whole, otherWhole) + scale; precision <= maxPrecision && (scale > t.scale || otherWhole > whole) {
			return decimalType(precision, scale)
		}
	}
	return t
}

// wholeDigits returns how many digits an exact number can have before the point, or -1.
func (t Type) wholeDigits() int {
	if t.kind == source.Decimal {
		return t.precision - t.scale
	}
	if digits, ok := map[string]int{Boolean: 1, Byte: 3, Short: 5, Integer: 10, Long: 19}[t.Name]; ok {
		return digits
	}
	return -1
}

// timeRank orders the types of dates without a zone by what they hold. It is 0 for others.
func (t Type) timeRank() int {
	switch {
	case t.kind == source.Date:
		return 1
	case t.kind != source.DateTime:
		return 0
	case t.Name != String:
		return 2
	default:
		return 3
	}
}

func (t Type) node() parquet.Node {
	switch t.Name {
	case Boolean:
		return parquet.Leaf(parquet.BooleanType)
	case Byte:
		return parquet.Int(8)
	case Short:
		return parquet.Int(16)
	case Integer:
		return parquet.Int(32)
	case Long:
		return parquet.Int(64)
	case Float:
		return parquet.Leaf(parquet.FloatType)
	case Double:
		return parquet.Leaf(parquet.DoubleType)
	case String:
		return parquet.Leaf(shortBounds{parquet.String().Type()})
	case Binary:
		return parquet.Leaf(shortBounds{parquet.ByteArrayType})
	case Date:
		return parquet.Date()
	case Timestamp, TimestampNTZ:
		return parquet.TimestampAdjusted(parquet.Microsecond, t.Name == Timestamp)
	}
	switch {
	case t.precision <= int32Digits:
		return parquet.Decimal(t.scale, t.precision, parquet.Int32Type)
	case t.precision <= int64Digits:
		return parquet.Decimal(t.scale, t.precision, parquet.Int64Type)
	default:
		return parquet.Decimal(t.scale, t.precision, parquet.FixedLenByteArrayType(decimalBytes))
	}
}
