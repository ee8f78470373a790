package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/source"
)

// payload is a struct of Kafka Connect, in the form that encoding/json decodes.
type payload map[string]any

func (p payload) child(field string) payload {
	fields, _ := p[field].(map[string]any)
	return fields
}

func (p payload) textOf(field string) string {
	text, _ := p[field].(string)
	return text
}

func (p payload) numberOf(field string) int64 {
	n, _ := integerOf(p[field])
	return n
}

func integerOf(native any) (int64, bool) {
	switch native := native.(type) {
	case int64:
		return native, true
	case json.Number:
		n, err := native.Int64()
		return n, err == nil
	}
	return 0, false
}

// readJSON takes a payload with or without its schema.
func (f *frame) readJSON(message []byte) (payload, error) {
	// Most messages carry the very schema that we would write.
	body, ours := bytes.CutPrefix(message, []byte(f.head))
	if ours && f.head != "" {
		body = bytes.TrimSuffix(body, []byte("}"))
	}
	var p payload
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&p); err != nil || decoder.InputOffset() != int64(len(body)) {
		return p, foreignf("it is not a JSON object")
	}
	if !ours {
		p = p.child("payload")
	}
	if p == nil {
		return p, foreignf("it has no payload")
	}
	return p, nil
}

// read returns the cell's value in a payload. A missing field is NULL.
func (c *cell) read(p payload) (source.Value, error) {
	native := p[c.field]
	if native == nil {
		return source.Value{}, nil
	}
	v, ok := c.valueOf(native)
	v.State = source.Present
	if !ok {
		return v, foreignf("it has a value that does not fit column %q", c.column.Name)
	}
	return v, nil
}

func (c *cell) valueOf(native any) (source.Value, bool) {
	text, isText := native.(string)
	n, isInteger := integerOf(native)
	switch c.column.Kind {
	case source.Bool:
		if native == true {
			return source.Value{Int: 1}, true
		}
		return source.Value{}, native == false
	case source.Int32, source.Int64:
		return source.Value{Int: n}, isInteger
	case source.Float32, source.Float64:
		number, ok := c.floatOf(native)
		return source.Value{Int: int64(math.Float64bits(number))}, ok
	case source.Decimal:
		return c.decimalOf(native)
	case source.Text:
		return source.Value{Bytes: []byte(text)}, isText
	case source.UUID:
		return avro.UUIDOfText(text)
	case source.Binary:
		data, ok := c.bytesOf(native, c.modes.Binaries)
		return source.Value{Bytes: data}, ok
	default:
		if c.unit == 0 {
			return c.timeOfText(text)
		}
		v, ok := c.timeOfCount(n)
		return v, ok && isInteger
	}
}

func (c *cell) floatOf(native any) (float64, bool) {
	switch native := native.(type) {
	case float64:
		return native, true
	case json.Number:
		bitSize := 64
		if c.kind == "float" {
			bitSize = 32
		}
		number, err := strconv.ParseFloat(string(native), bitSize)
		return number, err == nil
	}
	return 0, false
}

func (c *cell) decimalOf(native any) (source.Value, bool) {
	number, isNumber := native.(json.Number)
	switch {
	case c.kind == "double":
		rounded, ok := c.floatOf(native)
		return source.Value{Bytes: strconv.AppendFloat(nil, rounded, 'f', c.column.Scale, 64)}, ok
	case c.kind == "string":
		text, _ := native.(string)
		number = json.Number(text)
	case !isNumber:
		data, ok := c.bytesOf(native, "")
		text, valid := avro.DecimalText(data, c.column.Scale)
		return source.Value{Bytes: text}, ok && valid
	}
	return decimalOfNumber(string(number), c.column.Scale)
}

func (c *cell) bytesOf(native any, mode string) (data []byte, ok bool) {
	text, isText := native.(string)
	var err error
	switch {
	case !isText:
		data, ok = native.([]byte)
		return bytes.Clone(data), ok
	case mode == "hex":
		data, err = hex.DecodeString(text)
	case mode == "":
		data, err = base64.StdEncoding.DecodeString(text)
	default:
		data, err = c.base64().DecodeString(text)
	}
	return data, err == nil
}
