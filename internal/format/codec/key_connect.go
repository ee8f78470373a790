package codec

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// connectKey is Debezium's struct of a key's columns, as Kafka Connect's JSON or Avro converter writes it.
type connectKey struct {
	frame
	cells []cell
	// origin is the field that follows them in a shared topic, and otherwise zero.
	origin node
	// avro is nil for JSON.
	avro avroReader
}

func newConnectKey(table *schema.Table, fields []avro.Field) (_ keyCodec, err error) {
	modes := &table.Format.Debezium
	w := converter{json: table.Format.KeyEncoding() == schema.DebeziumJSONKey}
	k := &connectKey{}
	k.cells, err = keyCells(table, fields, w, w.json && modes.NumericKeyDecimals)
	if err != nil {
		return nil, err
	}
	if table.Format.Key.IsBare() {
		return newBareKey(k.cells[0], modes.NoKeySchemas)
	}
	name := schemaName(table.Topic, modes)
	if table.Format.Encoding == schema.NativeAvro {
		name = avro.Namespace(name)
	}
	nodes := nodesOf(k.cells)
	if table.OriginField != "" {
		k.origin = node{field: table.OriginField, kind: "string", fixed: []byte(table.Origin)}
		nodes = append(nodes, k.origin)
		k.origin.place(w, false)
	}
	k.frame = newFrame(w, &node{kind: "struct", name: name + ".Key", fields: nodes}, modes.NoKeySchemas)
	if w.json {
		return k, nil
	}
	for i := range k.cells {
		if c := &k.cells[i]; !avro.IsName(c.field) {
			return nil, fmt.Errorf("column %q is no valid name in Avro; set --field-names avro or avro_unicode", c.column.Name)
		}
	}
	k.avro, err = newAvroReader(k.frame.schema)
	return k, err
}

func keyCells(table *schema.Table, fields []avro.Field, w converter, numeric bool) ([]cell, error) {
	cells, modes := make([]cell, len(table.Key)), table.Format.Debezium
	// Clamping would give many rows the same key. Wrapping gives each of SQL Server's times
	// its own value.
	if modes.TimeOverflow == "clamp" {
		modes.TimeOverflow = "wrap"
	}
	for i, key := range table.Key {
		f := fields[key.Column]
		f.Nullable = key.Nullable
		if table.Format.Encoding == schema.NativeAvro {
			f.Default = "" // ctcast's own format knows no defaults
		}
		var err error
		cells[i], err = newCell(f, key.Column, w, &modes, table.Mapping, numeric)
		if err != nil {
			return nil, err
		}
		cells[i].defaultLiteral = nil // a value has only one key
		cells[i].place(w, i == 0)
	}
	return cells, nil
}

func (k *connectKey) schema() string { return k.frame.schema }

func (k *connectKey) spelling() string { return k.frame.spelling() + spellCells(k.cells) }

// spelling leaves out the schema of JSON that does not carry it.
func (f *frame) spelling() string {
	if f.json {
		return "json " + f.head
	}
	return "avro " + f.schema
}

func spellCells(cells []cell) (spelling string) {
	for i := range cells {
		spelling += fmt.Sprintf(" %q %t", cells[i].spelling(), cells[i].hidesNull())
	}
	return spelling
}

func (k *connectKey) append(dst []byte, schemaID int, row source.Row) ([]byte, error) {
	dst, err := k.open(dst, schemaID)
	for i := 0; err == nil && i < len(k.cells); i++ {
		dst, err = k.cells[i].append(dst, &row[k.cells[i].index])
	}
	return k.close(append(dst, k.origin.present...)), err
}

func (k *connectKey) read(key []byte) (source.Row, error) {
	var p payload
	var err error
	if k.json {
		p, err = k.readJSON(key)
	} else {
		_, key, err = avro.SplitFrame(key)
		if err == nil {
			p, err = k.avro.payload(key)
		}
	}
	otherOrigin := k.origin.fixed != nil && p.textOf(k.origin.field) != string(k.origin.fixed)
	if err != nil || otherOrigin {
		return nil, errOtherKey()
	}
	return readKeyCells(k.cells, p)
}

func readKeyCells(cells []cell, p payload) (row source.Row, err error) {
	row = make(source.Row, len(cells))
	for i := range cells {
		row[i], err = cells[i].read(p)
		if err != nil {
			return nil, err
		}
		if row[i].State == source.Null && !cells[i].optional {
			return nil, foreignf("the key lacks column %q", cells[i].column.Name)
		}
	}
	return row, nil
}

// bareKey is the value of one column, as those converters write it after ExtractField$Key.
type bareKey struct {
	frame
	cell cell
	// wrapped reads the value as the one field of a struct.
	wrapped *connectKey
}

func newBareKey(c cell, noSchema bool) (_ *bareKey, err error) {
	if !c.json && c.kind == "bytes" {
		return nil, fmt.Errorf("key column %q has the type %s, and a bare key in Avro cannot be bytes; %w", c.column.Name, c.column.SQLType, errNoKeyForm)
	}
	k := &bareKey{cell: c, wrapped: &connectKey{frame: frame{converter: c.converter}, cells: []cell{c}}}
	k.cell.field = ""
	k.frame = newFrame(c.converter, &k.cell.node, noSchema)
	if c.json {
		k.cell.present, k.cell.null = nil, []byte("null")
		return k, nil
	}
	// In Avro, a record of one field has the bytes of that field.
	k.wrapped.avro, err = newAvroReader((&node{kind: "struct", name: "bare.Key", fields: []node{c.node}}).avroSchema())
	return k, err
}

func (k *bareKey) schema() string { return k.frame.schema }

func (k *bareKey) spelling() string { return "bare " + k.frame.spelling() + spellCells([]cell{k.cell}) }

// isNull is false in JSON, which has a word for NULL.
func (k *bareKey) isNull(row source.Row) bool { return !k.json && k.cell.isNull(row) }

func (c *cell) isNull(row source.Row) bool {
	return row[c.index].State == source.Null && !c.hidesNull()
}

func (k *bareKey) append(dst []byte, schemaID int, row source.Row) ([]byte, error) {
	if k.isNull(row) {
		return dst, nil
	}
	dst, err := k.open(dst, schemaID)
	if err == nil {
		dst, err = k.cell.append(dst, &row[k.cell.index])
	}
	if k.head != "" {
		dst = append(dst, '}')
	}
	return dst, err
}

func (k *bareKey) read(key []byte) (source.Row, error) {
	switch {
	case key == nil:
		return readKeyCells(k.wrapped.cells, nil)
	case !k.json:
		return k.wrapped.read(key)
	}
	value, ours := bytes.CutPrefix(key, []byte(k.head))
	if !ours {
		return nil, errOtherKey()
	}
	if k.head != "" {
		value = bytes.TrimSuffix(value, []byte("}"))
	}
	return k.wrapped.read(slices.Concat(k.wrapped.cells[0].present, value, []byte("}")))
}
