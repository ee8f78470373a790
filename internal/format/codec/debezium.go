package codec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// debeziumEncoder writes one table in one of Debezium's formats.
type debeziumEncoder struct {
	value frame
	// headerCells write a key in a header, in the key's order. cells write a row.
	headerCells, cells []cell
	// before and after are the row images, which a flattened row does not have.
	before, after node
	// facts are the other fields of the envelope, or the fields added to a flattened row.
	facts       []node
	flat        bool
	placeholder source.Value
}

func newDebeziumEncoder(table *schema.Table, fields []avro.Field, added []node) (*debeziumEncoder, error) {
	modes := &table.Format.Debezium
	w, name := converter{json: table.Format.Encoding == schema.DebeziumJSON}, schemaName(table.Topic, modes)
	e := &debeziumEncoder{flat: table.Format.Flatten.Enabled}
	e.placeholder = source.Value{State: source.Present, Bytes: []byte(cmp.Or(modes.Placeholder, "__debezium_unavailable_value"))}
	var err error
	e.cells, err = valueCells(table, fields, w)
	if err != nil {
		return nil, err
	}
	e.headerCells, err = keyCells(table, fields, converter{json: true}, true)
	if err != nil {
		return nil, err
	}

	root := node{kind: "struct", name: name + ".Value", fields: slices.Concat(nodesOf(e.cells), added)}
	if e.flat {
		e.facts = root.fields[len(e.cells):]
	} else {
		r := releaseOf(modes.Version)
		before, after := root.orNull(), root.orNull()
		before.field, after.field = "before", "after"
		root = node{kind: "struct", name: name + ".Envelope", version: r.schemaVersion(), fields: append([]node{before, after}, envelopeFacts(table)...)}
		e.facts = root.fields[2:]
		if r.atLeast(2, 6, 0) {
			root.version = 2
		}
	}
	e.value = newFrame(w, &root, modes.NoValueSchemas)
	e.facts = foldConstants(e.facts)
	if !e.flat {
		e.before, e.after = root.fields[0], root.fields[1]
	}
	return e, nil
}

// valueCells puts the computed columns, which are always null, among the others.
func valueCells(table *schema.Table, fields []avro.Field, w converter) ([]cell, error) {
	var cells []cell
	modes := &table.Format.Debezium
	add := func(f avro.Field, index int) error {
		if !w.json && !avro.IsName(f.Field) {
			return fmt.Errorf("column %q is no valid name in Avro; set --field-names avro or avro_unicode", f.Name)
		}
		c, err := newCell(f, index, w, modes, table.Mapping, modes.NumericDecimals)
		for _, p := range table.Parameters[f.Name] {
			c.parameters = append(c.parameters, parameter{p.Key, p.Value})
		}
		c.place(w, len(cells) == 0)
		cells = append(cells, c)
		return err
	}
	for i := 0; i <= len(fields); i++ {
		for _, computed := range table.Computed {
			computed.Nullable = true
			if computed.Place == i {
				if err := add(avro.Field{Column: computed.Column, Field: fieldName(table, computed.Name)}, -1); err != nil {
					return nil, err
				}
			}
		}
		if i < len(fields) {
			if err := add(fields[i], i); err != nil {
				return nil, err
			}
		}
	}
	return cells, nil
}

func nodesOf(cells []cell) []node {
	nodes := make([]node, len(cells))
	for i := range cells {
		nodes[i] = cells[i].node
	}
	return nodes
}

// appendCells writes a struct without closing it. In a row's new state, an unavailable
// value must not look like NULL, so text and binary columns get the placeholder.
func (e *debeziumEncoder) appendCells(dst []byte, cells []cell, row source.Row, isNew bool) (_ []byte, err error) {
	for i := 0; err == nil && i < len(cells); i++ {
		switch c := &cells[i]; {
		case c.index < 0:
			dst = append(dst, c.null...)
		case isNew && row[c.index].State == source.Unavailable && c.takesPlaceholder():
			dst, err = c.append(dst, &e.placeholder)
		default:
			dst, err = c.append(dst, &row[c.index])
		}
	}
	return dst, err
}

func (c *cell) takesPlaceholder() bool {
	return c.column.Kind == source.Text || c.column.Kind == source.Binary
}

func (e *debeziumEncoder) appendValue(dst []byte, schemaID int, event *Event) (_ []byte, err error) {
	dst, err = e.value.open(dst, schemaID)
	if err != nil {
		return dst, err
	}
	if e.flat {
		dst, err = e.appendCells(dst, e.cells, event.Row(), event.Op != source.Delete)
	} else {
		dst, err = e.appendImage(dst, &e.before, event.Before)
		if err == nil {
			dst, err = e.appendImage(dst, &e.after, event.After)
		}
	}
	if len(event.Facts) > 0 {
		return e.value.close(append(dst, event.Facts...)), err
	}
	return e.value.close(appendFacts(dst, e.facts, e.value.converter, event)), err
}

func (e *debeziumEncoder) appendImage(dst []byte, image *node, row source.Row) ([]byte, error) {
	if row == nil {
		return append(dst, image.null...), nil
	}
	dst, err := e.appendCells(append(dst, image.present...), e.cells, row, image == &e.after)
	return e.value.mark(dst, '}'), err
}

// adjustName applies one of Debezium's name adjustment modes, which work on UTF-16
// units. It keeps letters, digits and the characters in spared.
func adjustName(name, mode, spared string) string {
	if mode == "" || mode == "none" {
		return name
	}
	var adjusted []byte
	for i, unit := range utf16.Encode([]rune(name)) {
		r := rune(unit)
		digit := '0' <= r && r <= '9'
		switch {
		case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', i > 0 && (digit || strings.ContainsRune(spared, r)):
			adjusted = append(adjusted, byte(r))
		case mode == "avro" && digit:
			adjusted = append(adjusted, '_', byte(r))
		case mode == "avro":
			adjusted = append(adjusted, '_')
		case r <= 0xFF:
			adjusted = fmt.Appendf(adjusted, "_u00%x", r)
		default:
			adjusted = fmt.Appendf(adjusted, "_u%x", r)
		}
	}
	return string(adjusted)
}
