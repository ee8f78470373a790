package avro

import (
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// These are the digits after the second that each encoding of a time holds.
const (
	MillisDigits = 3
	MicrosDigits = 6
	TextDigits   = 7
)

// Field is a column together with the way in which it is written.
type Field struct {
	source.Column
	// Field is the column's name in Avro.
	Field string
	// Optional makes the type a union with null.
	Optional bool
	// TimeAsText writes a time as ISO 8601 text instead of a number.
	TimeAsText bool
	// Truncate drops the seventh digit of a time, and Replace writes U+FFFD for invalid
	// text. Both lose data, so they are set only if the user asks.
	Truncate, Replace bool
}

// ExactField returns the encoding of a column that loses nothing.
func ExactField(column source.Column, name string) (Field, error) {
	f := Field{Column: column, Field: name}
	switch column.Kind {
	case source.Time, source.DateTime:
		f.TimeAsText = column.Scale > MicrosDigits
	case source.Zoned:
		f.TimeAsText = true
	}
	switch {
	case !IsName(name):
		return f, fmt.Errorf("column %q has no valid Avro field name; take the names from FieldNames", column.Name)
	case f.Type().Type == "":
		return f, fmt.Errorf("column %q has the type %s, which has no Avro form; leave it out with `exclude` under table-settings",
			column.Name, column.SQLType)
	case column.Kind == source.Decimal && !validDecimal(column.Precision, column.Scale):
		return f, fmt.Errorf("column %q is a decimal(%d,%d), and a decimal has 1 to %d digits; leave it out with `exclude` under table-settings",
			column.Name, column.Precision, column.Scale, maxPrecision)
	}
	return f, nil
}

// avroType is the type of a field, without its union with null. The only record among
// these types is that of a variant.
type avroType struct {
	Type        string `json:"type"`
	LogicalType string `json:"logicalType"`
	Precision   int    `json:"precision"`
	Scale       int    `json:"scale"`
}

func (t avroType) String() string {
	switch t.LogicalType {
	case "":
		return t.Type
	case "decimal":
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	default:
		return t.LogicalType
	}
}

// Type returns the field's Avro type, or the zero type for an unknown kind.
func (f *Field) Type() avroType {
	if f.TimeAsText {
		return avroType{Type: "string"}
	}
	switch f.Kind {
	case source.Bool:
		return avroType{Type: "boolean"}
	case source.Int32:
		return avroType{Type: "int"}
	case source.Int64:
		return avroType{Type: "long"}
	case source.Float32:
		return avroType{Type: "float"}
	case source.Float64:
		return avroType{Type: "double"}
	case source.Decimal:
		return avroType{Type: "bytes", LogicalType: "decimal", Precision: f.Precision, Scale: f.Scale}
	case source.Text:
		return avroType{Type: "string"}
	case source.Binary:
		return avroType{Type: "bytes"}
	case source.UUID:
		return avroType{Type: "string", LogicalType: "uuid"}
	case source.Date:
		return avroType{Type: "int", LogicalType: "date"}
	case source.Time:
		return avroType{Type: "long", LogicalType: "time-micros"}
	case source.Millis:
		return avroType{Type: "long", LogicalType: "local-timestamp-millis"}
	case source.DateTime:
		return avroType{Type: "long", LogicalType: "local-timestamp-micros"}
	case source.Variant:
		return avroType{Type: "record"}
	default:
		return avroType{}
	}
}

// textForm says which kind of time a string field holds, as Avro has no logical type for it.
func (f *Field) textForm() string {
	switch {
	case !f.TimeAsText:
		return ""
	case f.Kind == source.Time:
		return "time"
	case f.Kind == source.DateTime:
		return "date-time"
	default:
		return "date-time-offset"
	}
}

// FindField returns the field with an Avro name, or nil.
func FindField(fields []Field, name string) *Field {
	if i := slices.IndexFunc(fields, func(f Field) bool { return f.Field == name }); i >= 0 {
		return &fields[i]
	}
	return nil
}
