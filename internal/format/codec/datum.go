package codec

import "github.com/ctcast/ctcast/internal/format/avro"

// datum is a value of a Connect schema that is built as a tree. That is for records so rare
// that their allocations do not matter.
type datum interface {
	append(dst []byte, w converter, n *node) []byte
}

type (
	textDatum   string
	numberDatum int64
	boolDatum   bool
	// arrayDatum is for an array whose items are not optional.
	arrayDatum []datum
	// structDatum is keyed by field. A field that it lacks is null.
	structDatum map[string]datum
)

func (d textDatum) append(dst []byte, w converter, _ *node) []byte { return w.text(dst, []byte(d)) }

func (d numberDatum) append(dst []byte, w converter, _ *node) []byte { return w.integer(dst, int64(d)) }

func (d boolDatum) append(dst []byte, w converter, _ *node) []byte { return w.boolean(dst, bool(d)) }

func (d arrayDatum) append(dst []byte, w converter, n *node) []byte {
	dst = w.mark(dst, '[')
	if !w.json && len(d) > 0 {
		dst = avro.AppendCount(dst, len(d))
	}
	for i, item := range d {
		if i > 0 {
			dst = w.mark(dst, ',')
		}
		dst = item.append(dst, w, &n.fields[0])
	}
	if !w.json {
		return append(dst, avro.EndOfArray)
	}
	return append(dst, ']')
}

func (d structDatum) append(dst []byte, w converter, n *node) []byte {
	return w.mark(d.appendFields(dst, w, n.fields), '}')
}

func (d structDatum) appendFields(dst []byte, w converter, fields []node) []byte {
	for i := range fields {
		field := &fields[i]
		if value := d[field.field]; value != nil {
			dst = value.append(append(dst, field.present...), w, field)
		} else {
			dst = append(dst, field.null...)
		}
	}
	return dst
}
