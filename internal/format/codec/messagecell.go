package codec

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// messageColumns makes the cells of an outbox message, and keeps the first error.
type messageColumns struct {
	table *schema.Table
	modes *schema.Debezium
	find  func(setting, name string) (int, error)
	err   error
}

func (m *messageColumns) cell(setting, name string, w converter, numeric bool) cell {
	index, err := m.find(setting, name)
	if err != nil {
		m.err = cmp.Or(m.err, err)
		return cell{}
	}
	column := m.table.Columns[index]
	// A key stays exact, because losing data there could move it to another key's place.
	replace := m.table.ReplaceInvalidText && setting != "key"
	c, err := newCell(avro.Field{Column: column, Field: column.Name, Replace: replace}, index, w, m.modes, m.table.Mapping, numeric)
	m.err = cmp.Or(m.err, err)
	return c
}

// header returns a cell for appendAsText.
func (m *messageColumns) header(setting, name, header string) cell {
	c := m.cell(setting, name, converter{json: true}, true)
	c.field = header
	return c
}

func (m *messageColumns) ofKind(setting, name, wanted string, kinds ...source.Kind) cell {
	c := m.header(setting, name, "")
	m.require(slices.Contains(kinds, c.column.Kind), setting, &c, wanted)
	return c
}

func (m *messageColumns) require(fits bool, setting string, c *cell, wanted string) {
	if !fits {
		m.err = cmp.Or(m.err, fmt.Errorf("the outbox's `%s` is column %q of type %s, but must be %s; correct it under table-settings",
			setting, c.column.Name, c.column.SQLType, wanted))
	}
}

// bareFormat stands for one of Kafka Connect's converters.
type bareFormat struct {
	// plain is "string", "binary", "integer" or "long" for a converter that writes a value without any frame.
	// The other fields then do not apply.
	plain string
	converter
	schemaless, numeric bool
}

func (f bareFormat) String() string {
	switch {
	case f.plain != "":
		return f.plain
	case !f.json:
		return "Avro"
	case f.schemaless:
		return "JSON"
	}
	return "JSON with schemas"
}

// bareCell is a column that is a whole key or value, and not a struct's field.
type bareCell struct {
	cell
	format bareFormat
	frame  frame
}

func (m *messageColumns) bare(setting, name string, format bareFormat) bareCell {
	if format.plain != "" {
		c := m.header(setting, name, "")
		switch kind := c.column.Kind; format.plain {
		case "binary":
			m.require(kind == source.Binary, setting, &c, "binary, for that format")
		case "integer":
			m.require(kind == source.Int32, setting, &c, "an integer of at most 32 bits, for the format integer")
		case "long":
			m.require(kind == source.Int32 || kind == source.Int64, setting, &c, "an integer, for the format long")
		default:
			m.require(kind != source.Binary || c.kind == "string", setting, &c, "anything but binary, for the format string")
		}
		return bareCell{cell: c, format: format}
	}
	b := bareCell{cell: m.cell(setting, name, format.converter, format.numeric), format: format}
	b.field = ""
	b.frame = newFrame(format.converter, &b.node, format.schemaless)
	b.place(format.converter, true)
	if format.json {
		b.present, b.null = nil, []byte("null")
	}
	return b
}

func (b *bareCell) needsRegistry() bool { return b.format.plain == "" && !b.format.json }

// form is the same for two cells that give each value the same bytes.
func (b *bareCell) form() string {
	switch {
	case b.format.plain != "":
		return b.format.plain
	case b.format.json && b.format.schemaless:
		return "JSON" + b.spelling()
	}
	return b.format.String() + " " + b.frame.schema
}

// append returns nil for a value that the converter writes as no bytes at all.
func (b *bareCell) append(dst []byte, schemaID int, row source.Row) ([]byte, error) {
	v := b.valueIn(row)
	switch {
	case v == nil && (b.format.plain != "" || !b.format.json):
		return nil, nil
	case b.format.plain == "binary":
		return append(dst, v.Bytes...), nil
	case b.format.plain == "integer":
		return binary.BigEndian.AppendUint32(dst, uint32(v.Int)), nil
	case b.format.plain == "long":
		return binary.BigEndian.AppendUint64(dst, uint64(v.Int)), nil
	case b.format.plain != "":
		return b.appendAsText(dst, row)
	}
	dst, err := b.frame.open(dst, schemaID)
	if err != nil {
		return nil, err
	}
	start := len(dst)
	dst, err = b.cell.append(dst, &row[b.index])
	isAvroBytes := !b.format.json && b.kind == "bytes" && !b.optional
	if err == nil && isAvroBytes {
		// Confluent's serializer leaves out the length if the whole schema is bytes.
		_, lengthBytes := binary.Varint(dst[start:])
		dst = slices.Delete(dst, start, start+lengthBytes)
	}
	return b.frame.closeBare(dst), err
}

// closeBare is close for a payload that is no struct, or that has ended itself.
func (f *frame) closeBare(dst []byte) []byte {
	if f.head != "" {
		return append(dst, '}')
	}
	return dst
}
