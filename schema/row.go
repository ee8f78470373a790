package schema

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/linkedin/goavro/v2"

	"github.com/ctcast/ctcast/source"
)

// errDamaged stands in for goavro's errors, which may quote the data.
var errDamaged = errors.New("is cut short or does not follow its schema")

// object is a record, or a union's branch, as goavro decodes it.
type object = map[string]any

// rowCodec reads a key or a row image.
type rowCodec struct {
	fields []field
	codec  *goavro.Codec
}

func newRowCodec(fields []field) (*rowCodec, error) {
	codec, err := recordCodec(fieldSchemas(fields, bare))
	return &rowCodec{fields: fields, codec: codec}, err
}

func recordCodec(fields string) (*goavro.Codec, error) {
	codec, err := goavro.NewCodec(`{"type":"record","name":"Record","fields":[` + fields + `]}`)
	if err != nil {
		return nil, fmt.Errorf("the columns do not make a valid Avro record: %w", err)
	}
	return codec, nil
}

func readObject(codec *goavro.Codec, data []byte) (fields object, rest []byte, err error) {
	native, rest, err := codec.NativeFromBinary(data)
	if err != nil {
		return nil, nil, errDamaged
	}
	return as[object](native), rest, nil
}

// as returns what goavro decoded as the type that its schema promises, or the
// zero value for null.
func as[T object | string | int64](native any) T {
	value, _ := native.(T)
	return value
}

// branch returns the content of a union, which is nil for null.
func branch(union any) any {
	for _, native := range as[object](union) {
		return native
	}
	return nil
}

func (c *rowCodec) read(data []byte) (row source.Row, rest []byte, err error) {
	natives, rest, err := readObject(c.codec, data)
	if err != nil {
		return nil, nil, err
	}
	row = make(source.Row, len(c.fields))
	for i := range c.fields {
		f := &c.fields[i]
		native := natives[f.Field]
		if f.optional {
			if native = branch(native); native == nil {
				continue
			}
		}
		var ok bool
		if row[i], ok = f.value(native); !ok {
			return nil, nil, fmt.Errorf("has a value that does not fit column %q", f.Name)
		}
		row[i].State = source.Present
	}
	return row, rest, nil
}

func (f *field) value(native any) (source.Value, bool) {
	switch native := native.(type) {
	case bool:
		if native {
			return source.Value{Int: 1}, true
		}
		return source.Value{}, true
	case int32:
		return source.Value{Int: int64(native)}, true
	case int64:
		if f.Kind == source.Int64 {
			return source.Value{Int: native}, true
		}
		return timeOfCount(f.Kind, native)
	case float32:
		return source.Value{Int: int64(math.Float64bits(float64(native)))}, true
	case float64:
		return source.Value{Int: int64(math.Float64bits(native))}, true
	case []byte:
		if f.Kind == source.Binary {
			return source.Value{Bytes: bytes.Clone(native)}, true
		}
		text, ok := decimalText(native, f.Scale)
		return source.Value{Bytes: text}, ok
	case string:
		return f.valueOfText(native)
	case object:
		baseType := as[string](native["base_type"])
		return source.Value{Bytes: []byte(baseType + as[string](native["text"])), Int: int64(len(baseType))}, true
	default:
		return source.Value{}, false
	}
}

func (f *field) valueOfText(text string) (source.Value, bool) {
	switch f.Kind {
	case source.Text:
		return source.Value{Bytes: []byte(text)}, true
	case source.UUID:
		id, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		return source.Value{Bytes: id}, err == nil && len(id) == uuidBytes
	default:
		return timeOfText(f.Kind, text)
	}
}
