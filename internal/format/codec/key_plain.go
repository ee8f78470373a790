package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

const structStart, structEnd = "Struct{", "}"

// stringKey is what Kafka's StringConverter writes: Java's text for a bare value, or for
// Debezium's struct, as in Struct{id=7,region=west}. The struct leaves out what is NULL.
type stringKey struct {
	// cells write JSON, whose numbers are Java's.
	cells []cell
	bare  bool
	// labels are what precedes each cell's value in a struct, as in ",id=".
	labels [][]byte
	// origin follows the cells in a shared topic, as in ",shard=west".
	origin []byte
}

func newStringKey(table *schema.Table, fields []avro.Field) (_ *stringKey, err error) {
	k := &stringKey{bare: table.Format.Key.Bare}
	if table.OriginField != "" {
		k.origin = []byte("," + table.OriginField + "=" + table.Origin)
	}
	k.cells, err = keyCells(table, fields, converter{json: true}, true)
	if err != nil {
		return nil, err
	}
	for i := range k.cells {
		c := &k.cells[i]
		// Java prints the address of an array, and a date in the worker's time zone.
		isArray := c.kind == "bytes" && c.name != connectDecimal
		if isArray || slices.Contains([]string{connectDate, connectTime, connectTimestamp}, c.name) {
			return nil, fmt.Errorf("key column %q has the type %s, which has no text in a key of the format string; %w", c.column.Name, c.column.SQLType, errNoKeyForm)
		}
		k.labels = append(k.labels, []byte(","+c.field+"="))
	}
	return k, nil
}

func (k *stringKey) schema() string { return "" }

func (k *stringKey) spelling() string { return fmt.Sprint("string ", k.bare, spellCells(k.cells)) }

func (k *stringKey) isNull(row source.Row) bool { return k.bare && k.cells[0].isNull(row) }

func (k *stringKey) append(dst []byte, _ int, row source.Row) (_ []byte, err error) {
	if k.bare {
		return k.cells[0].appendAsText(dst, row)
	}
	dst = append(dst, structStart...)
	opened := len(dst)
	for i := range k.cells {
		c, label := &k.cells[i], k.labels[i]
		if row[c.index].State == source.Null {
			continue
		}
		if len(dst) == opened {
			label = label[1:]
		}
		dst = append(dst, label...)
		start := len(dst)
		dst, err = c.appendAsText(dst, row)
		if err != nil {
			return dst, err
		}
		if k.valueLength(dst[start:], i) < len(dst)-start {
			return dst, fmt.Errorf("a value of key column %q has a comma and the name of another, so two rows could get the same text as their key; %w",
				c.column.Name, errNoKeyForm)
		}
	}
	origin := k.origin
	if len(dst) == opened {
		origin = bytes.TrimPrefix(origin, []byte(","))
	}
	return append(append(dst, origin...), structEnd...), nil
}

// valueLength returns where a cell's value ends in some text, which is at the label of a later cell.
func (k *stringKey) valueLength(text []byte, cell int) int {
	for _, label := range k.labels[cell+1:] {
		text, _, _ = bytes.Cut(text, label)
	}
	return len(text)
}

func (k *stringKey) read(key []byte) (source.Row, error) {
	if key == nil {
		return readKeyCells(k.cells, nil)
	}
	if k.bare {
		return readKeyCells(k.cells, payload{k.cells[0].field: k.cells[0].parseText(key)})
	}
	inner, isStruct := bytes.CutPrefix(key, []byte(structStart))
	if !isStruct {
		return nil, errOtherKey()
	}
	p, rest := payload{}, slices.Concat([]byte(","), bytes.TrimSuffix(inner, []byte(structEnd)))
	rest, hasOrigin := bytes.CutSuffix(rest, k.origin)
	if !hasOrigin {
		return nil, errOtherKey()
	}
	for i := range k.cells {
		if text, present := bytes.CutPrefix(rest, k.labels[i]); present {
			length := k.valueLength(text, i)
			p[k.cells[i].field], rest = k.cells[i].parseText(text[:length]), text[length:]
		}
	}
	return readKeyCells(k.cells, p)
}

// parseText is the inverse of appendAsText. It returns a value as a payload has it.
func (c *cell) parseText(text []byte) any {
	switch c.kind {
	case "string":
		return string(text)
	case "boolean":
		return string(text) == "true"
	}
	return json.Number(text)
}

// numberKey is what Kafka's IntegerConverter and LongConverter write: four or eight bytes, the highest first.
type numberKey struct {
	cell  cell
	width int
}

func newNumberKey(table *schema.Table, fields []avro.Field) (*numberKey, error) {
	const integerBytes, longBytes = 4, 8
	cells, err := keyCells(table, fields, converter{}, false)
	if err != nil {
		return nil, err
	}
	k, encoding := &numberKey{cell: cells[0], width: integerBytes}, table.Format.Key.Encoding
	if encoding == schema.LongKey {
		k.width = longBytes
	}
	column := &k.cell.column
	fits := column.Kind == source.Int32 || column.Kind == source.Int64 && encoding == schema.LongKey
	if !fits {
		return nil, fmt.Errorf("key column %q has the type %s, which does not fit a key of the format %s; %w", column.Name, column.SQLType, encoding, errNoKeyForm)
	}
	return k, nil
}

func (k *numberKey) schema() string { return "" }

func (k *numberKey) spelling() string { return fmt.Sprint("number ", k.width, k.cell.hidesNull()) }

func (k *numberKey) isNull(row source.Row) bool { return k.cell.isNull(row) }

func (k *numberKey) append(dst []byte, _ int, row source.Row) ([]byte, error) {
	v := k.cell.valueIn(row)
	if v == nil {
		return dst, nil
	}
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], uint64(v.Int))
	return append(dst, all[len(all)-k.width:]...), nil
}

func (k *numberKey) read(key []byte) (source.Row, error) {
	if key == nil && k.cell.optional {
		return source.Row{{}}, nil
	}
	if len(key) != k.width {
		return nil, errOtherKey()
	}
	n := int64(int8(key[0])) // which carries the sign
	for _, b := range key[1:] {
		n = n<<8 | int64(b)
	}
	return source.Row{{State: source.Present, Int: n}}, nil
}
