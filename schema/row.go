package schema

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/linkedin/goavro/v2"

	"github.com/ctcast/ctcast/source"
)

// rowCodec reads a key or a row image.
type rowCodec struct{ fields []field }

func newRowCodec(fields []field) (*rowCodec, error) {
	if _, err := goavro.NewCodec(`{"type":"record","name":"Record","fields":[` + fieldSchemas(fields, bare) + `]}`); err != nil {
		return nil, fmt.Errorf("the columns do not make a valid Avro record: %w", err)
	}
	return &rowCodec{fields: fields}, nil
}

func (c *rowCodec) read(data []byte) (row source.Row, rest []byte, err error) {
	w := wire{data: data}
	row = make(source.Row, len(c.fields))
	for i := range c.fields {
		f := &c.fields[i]
		if f.optional && !w.present() {
			continue
		}
		var ok bool
		if row[i], ok = f.read(&w); !ok && !w.damaged {
			return nil, nil, fmt.Errorf("has a value that does not fit column %q", f.Name)
		}
		row[i].State = source.Present
	}
	rest, err = w.rest()
	return row, rest, err
}

func (f *field) read(w *wire) (v source.Value, ok bool) {
	if f.timeAsText {
		return timeOfText(f.Kind, w.text())
	}
	switch f.Kind {
	case source.Bool:
		v.Int = int64(w.fixed(1))
		return v, v.Int <= 1
	case source.Int32, source.Date:
		v.Int = w.int()
	case source.Int64:
		v.Int = w.long()
	case source.Float32:
		v.Int = int64(math.Float64bits(float64(math.Float32frombits(uint32(w.fixed(4))))))
	case source.Float64:
		v.Int = int64(w.fixed(8))
	case source.Text, source.Binary:
		v.Bytes = bytes.Clone(w.bytes())
	case source.Decimal:
		v.Bytes, ok = decimalText(w.bytes(), f.Scale)
		return v, ok
	case source.UUID:
		return uuidOfText(w.text())
	case source.Variant:
		baseType := w.bytes()
		v.Bytes, v.Int = slices.Concat(baseType, w.bytes()), int64(len(baseType))
	default:
		return timeOfCount(f.Kind, w.long())
	}
	return v, true
}

func uuidOfText(text string) (source.Value, bool) {
	id, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	return source.Value{Bytes: id}, err == nil && len(id) == uuidBytes
}
