package codec

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// cell is a column as Debezium's formats write it.
type cell struct {
	node
	converter
	column avro.Field
	// index is the column's place in a row, or -1 if it is never captured.
	index int
	modes *schema.Debezium
	// numeric writes a decimal as a JSON number.
	numeric bool
	// unit is the unit of a time in nanoseconds, or zero if the time is written as text.
	unit int64
	// defaultValue is the column's default, which is NULL if it has none.
	defaultValue source.Value
	// defaultLiteral, if set, is written for the default. It has a decimal's digits as they were declared.
	defaultLiteral []byte
}

func newCell(column avro.Field, index int, w converter, modes *schema.Debezium, mapping schema.Mapping, numeric bool) (cell, error) {
	c := cell{node: node{field: column.Field, optional: column.Nullable}, converter: w, column: column, index: index, modes: modes, numeric: numeric}
	switch column.Kind {
	case source.Bool:
		c.kind = "boolean"
	case source.Int32:
		c.kind = "int32"
		if column.SQLType == "tinyint" || column.SQLType == "smallint" {
			c.kind = "int16"
		}
	case source.Int64:
		c.kind = "int64"
	case source.Float32:
		c.kind = "float"
	case source.Float64:
		c.kind = "double"
	case source.Decimal:
		c.kind = cmp.Or(modes.Decimals, "bytes")
		if c.kind == "bytes" {
			c.name, c.version = connectDecimal, 1
			c.parameters = []parameter{{"scale", strconv.Itoa(column.Scale)}, {"connect.decimal.precision", strconv.Itoa(column.Precision)}}
		}
	case source.Text, source.UUID:
		c.kind = "string"
	case source.Binary:
		c.kind = "string"
		if modes.Binaries == "" {
			c.kind = "bytes"
		}
	case source.Date, source.Time, source.Millis, source.DateTime, source.Zoned:
		c.chooseTimeType()
	default:
		return c, fmt.Errorf("column %q has the type %s, which Debezium's formats lack; leave it out with `exclude` under table-settings",
			column.Name, column.SQLType)
	}
	c.setDefault(mapping)
	return c, nil
}

// append writes a value, and treats an unavailable one as NULL. If the field is not
// optional, it writes the column's default for NULL, or else the type's zero.
func (c *cell) append(dst []byte, v *source.Value) ([]byte, error) {
	if v.State != source.Present {
		switch {
		case c.defaultValue.State == source.Present && (!c.optional || c.modes.NullAsDefault):
			if c.defaultLiteral != nil {
				return c.converter.text(append(dst, c.present...), c.defaultLiteral), nil
			}
			v = &c.defaultValue
		case c.optional:
			return append(dst, c.null...), nil
		default:
			return c.appendZero(append(dst, c.present...))
		}
	}
	dst, err := c.appendPresent(append(dst, c.present...), v)
	if err != nil {
		return dst, c.column.Refusal(err)
	}
	return dst, nil
}

func (c *cell) appendZero(dst []byte) ([]byte, error) {
	const zero = "0.00000000000000000000000000000000000000"
	switch c.column.Kind {
	case source.UUID:
		return c.converter.text(dst, nil), nil
	case source.Decimal:
		return c.appendDecimal(dst, bytes.TrimSuffix([]byte(zero[:2+c.column.Scale]), []byte(".")))
	default:
		return c.appendPresent(dst, &source.Value{})
	}
}

func (c *cell) appendPresent(dst []byte, v *source.Value) ([]byte, error) {
	switch c.column.Kind {
	case source.Bool:
		return c.boolean(dst, v.Int != 0), nil
	case source.Int32, source.Int64:
		return c.integer(dst, v.Int), nil
	case source.Float32:
		return c.float(dst, math.Float64frombits(uint64(v.Int)), 32)
	case source.Float64:
		return c.float(dst, math.Float64frombits(uint64(v.Int)), 64)
	case source.Decimal:
		return c.appendDecimal(dst, v.Bytes)
	case source.Text:
		dst, valid := c.checkedText(dst, v.Bytes)
		if !valid && !c.column.Replace {
			return dst, avro.ErrText
		}
		return dst, nil
	case source.Binary:
		return c.appendBinary(dst, v.Bytes), nil
	case source.UUID:
		return c.appendGUID(dst, v.Bytes)
	default:
		return c.appendTime(dst, v)
	}
}

func (c *cell) appendDecimal(dst, text []byte) ([]byte, error) {
	var buffer [1 + avro.DecimalBytes]byte
	counted, err := avro.AppendDecimal(buffer[:0], text, c.column.Precision, c.column.Scale)
	switch {
	case err != nil:
		return dst, err
	case c.kind == "string":
		return c.converter.text(dst, text), nil
	case c.kind == "double":
		number, err := strconv.ParseFloat(string(text), 64)
		if err != nil {
			return dst, avro.ErrNumber
		}
		return c.float(dst, number, 64)
	case c.numeric:
		return appendJavaDecimal(dst, text), nil
	}
	return c.bytes(dst, counted[1:]), nil
}

func (c *cell) base64() *base64.Encoding {
	if c.modes.Binaries == "base64-url-safe" {
		return base64.URLEncoding
	}
	return base64.StdEncoding
}

func (c *cell) appendBinary(dst, data []byte) []byte {
	switch c.modes.Binaries {
	case "":
		return c.bytes(dst, data)
	case "hex":
		dst = hex.AppendEncode(c.openText(dst, hex.EncodedLen(len(data))), data)
	default:
		dst = c.base64().AppendEncode(c.openText(dst, c.base64().EncodedLen(len(data))), data)
	}
	return c.mark(dst, '"')
}

// appendGUID writes upper case, as SQL Server does.
func (c *cell) appendGUID(dst, id []byte) ([]byte, error) {
	if len(id) != avro.UUIDBytes {
		return dst, avro.ErrRange
	}
	return c.mark(avro.AppendUUIDIn(c.openText(dst, avro.UUIDChars), id, capitalDigits), '"'), nil
}
