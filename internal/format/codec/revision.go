package codec

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/source"
)

// Differences lists the columns that two encoders of one Encoding write
// differently, as Compare does for schemas in a registry.
func (e *Encoder) Differences(from *Encoder) []Difference {
	var differences []Difference
	for i := range from.fields {
		old := &from.fields[i]
		j := slices.IndexFunc(e.fields, func(f avro.Field) bool { return f.Name == old.Name })
		if j < 0 {
			differences = append(differences, Difference{Column: old.Name, From: old.SQLType})
			continue
		}
		was, wasMeaning := from.form(i)
		if is, meaning := e.form(j); was != is {
			differences = append(differences, Difference{
				Column: old.Name, From: old.SQLType + " as " + was, To: e.fields[j].SQLType + " as " + is, Rescaled: wasMeaning != meaning,
			})
		}
	}
	for _, f := range e.fields {
		if !slices.ContainsFunc(from.fields, func(old avro.Field) bool { return f.Name == old.Name }) {
			differences = append(differences, Difference{Column: f.Name, To: f.SQLType})
		}
	}
	return differences
}

// form names the type in which a column is written. Meaning is the part of that type
// which a reader must know to get the value right, such as a decimal's scale.
func (e *Encoder) form(column int) (name, meaning string) {
	if e.debezium == nil {
		t := e.fields[column].Type()
		return t.String(), fmt.Sprint(t.LogicalType, t.Scale)
	}
	c := e.debezium.cellOf(column)
	meaning = c.name
	switch {
	case c.name == connectDecimal && c.numeric:
		meaning = ""
	case c.name == connectDecimal:
		meaning = fmt.Sprintf("decimal of scale %d", c.column.Scale)
	case c.column.Kind == source.Binary:
		meaning = cmp.Or(c.modes.Binaries, "bytes")
	}
	return cmp.Or(meaning, c.kind), meaning
}

func (e *debeziumEncoder) cellOf(column int) *cell {
	return &e.cells[column+slices.IndexFunc(e.cells[column:], func(c cell) bool { return c.index == column })]
}

// HasSchema reports whether a value names the encoder's schema. It is true for JSON
// without schemas.
func (e *Encoder) HasSchema(value []byte, schemaID int) bool {
	if !e.table.Format.Encoding.NeedsRegistry() {
		return bytes.HasPrefix(value, []byte(e.debezium.value.head))
	}
	id, _, err := avro.SplitFrame(value)
	return err == nil && id == schemaID
}

// hidesNull reports whether NULL is written as the column's default.
func (c *cell) hidesNull() bool {
	return c.modes.NullAsDefault && c.optional && c.defaultValue.State == source.Present
}

// WrittenForNull returns the value that records have where a column is NULL.
func (e *Encoder) WrittenForNull(column int) source.Value {
	if e.debezium == nil || !e.debezium.cellOf(column).hidesNull() {
		return source.Value{}
	}
	return e.debezium.cellOf(column).defaultValue
}

// spelling returns a text that is equal for two cells that write the same JSON.
func (c *cell) spelling() string {
	switch c.column.Kind {
	case source.Int32, source.Int64:
		return fmt.Sprint(c.field, " integer")
	case source.Decimal:
		return fmt.Sprint(c.field, c.kind, c.numeric, c.column.Scale)
	case source.Binary:
		return fmt.Sprint(c.field, " binary ", c.modes.Binaries)
	default:
		return fmt.Sprint(c.field, " ", c.kind, c.name, c.column.Kind == source.UUID)
	}
}

// loss says why the table cannot be rebuilt from its records, or returns "".
func (e *Encoder) loss() string {
	if e.table.Format.Flatten.Deletes == "drop" {
		return "--flatten-deletes drop leaves out deletes"
	}
	for i := 0; e.debezium != nil && i < len(e.fields); i++ {
		switch c := e.debezium.cellOf(i); {
		case c.column.Kind == source.Decimal && c.kind == "double":
			return fmt.Sprintf("--decimal-mode double rounds column %q", c.column.Name)
		case c.unit == nano && c.column.Kind != source.Time && c.modes.TimeOverflow != "":
			return fmt.Sprintf("--time-overflow %s may alter column %q", c.modes.TimeOverflow, c.column.Name)
		case c.unit != 0 && c.digits() < c.column.Scale && hasColumn(e.rowKey.parts, i):
			return fmt.Sprintf("--time-mode %s cuts key column %q", c.modes.Times, c.column.Name)
		case c.hidesNull():
			return fmt.Sprintf("--null-as-default hides NULL in column %q", c.column.Name)
		}
	}
	return ""
}
