package replicate

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
)

func writeLines(to io.Writer, columns []Column, rows iter.Seq[Row], appendRow func([]byte, []Column, Row) []byte) error {
	buffered := bufio.NewWriter(to)
	for row := range rows {
		if _, err := buffered.Write(append(appendRow(buffered.AvailableBuffer(), columns, row), '\n')); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func (c Column) isText() bool {
	return strings.HasSuffix(c.Type, "STRING") || strings.HasSuffix(c.Type, "CLOB")
}

// appendCSV quotes every text, so that an empty one differs from NULL.
func appendCSV(line []byte, columns []Column, row Row) []byte {
	for i, value := range row {
		if i > 0 {
			line = append(line, ',')
		}
		switch {
		case value == Null:
		case columns[i].isText():
			line = append(append(append(line, '"'), strings.ReplaceAll(value, `"`, `""`)...), '"')
		default:
			line = append(line, value...)
		}
	}
	return line
}

func appendJSON(line []byte, columns []Column, row Row) []byte {
	quoted := func(text string) []byte {
		data, _ := json.Marshal(text) // any string can be
		return data
	}
	separator := "{ "
	for i, value := range row {
		line, separator = append(append(append(line, separator...), quoted(columns[i].Name)...), ": "...), ", "
		switch kind := columns[i].Type; {
		case value == Null:
			line = append(line, "null"...)
		case strings.Contains(kind, "INT"), strings.HasPrefix(kind, "REAL"), kind == "NUMERIC", kind == "BOOLEAN":
			line = append(line, value...)
		default:
			line = append(line, quoted(value)...)
		}
	}
	return append(line, " }"...)
}

// orderedGroup keeps the columns in their order, which parquet.Group does not.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func writeParquet(to io.Writer, columns []Column, rows iter.Seq[Row]) error {
	root := orderedGroup{Group: parquet.Group{}}
	for _, c := range columns {
		root.Group[c.Name] = parquet.Optional(c.node())
		root.fields = append(root.fields, parquet.Group{c.Name: root.Group[c.Name]}.Fields()...)
	}
	writer := parquet.NewWriter(to, parquet.NewSchema("schema", root), parquet.Compression(&parquet.Snappy))
	for row := range rows {
		values := make(parquet.Row, len(row))
		for i, text := range row {
			values[i] = parquet.NullValue().Level(0, 0, i)
			if text == Null {
				continue
			}
			value, err := columns[i].parse(text)
			if err != nil {
				return fmt.Errorf("column %s: %w", columns[i].Name, err)
			}
			values[i] = value.Level(0, 1, i)
		}
		if _, err := writer.WriteRows([]parquet.Row{values}); err != nil {
			return err
		}
	}
	return writer.Close()
}

// node follows the manual's mapping of Replicate's types to Parquet's.
func (c Column) node() parquet.Node {
	switch c.Type {
	case "BOOLEAN":
		return parquet.Leaf(parquet.BooleanType)
	case "INT2":
		return parquet.Int(16)
	case "INT4":
		return parquet.Int(32)
	case "INT8":
		return parquet.Int(64)
	case "UINT8":
		return parquet.Uint(64)
	case "REAL4":
		return parquet.Leaf(parquet.FloatType)
	case "REAL8":
		return parquet.Leaf(parquet.DoubleType)
	case "NUMERIC":
		return parquet.Decimal(c.Scale, c.Size, parquet.FixedLenByteArrayType(16))
	case "BYTES", "BLOB":
		return parquet.Leaf(parquet.ByteArrayType)
	case "DATE":
		return parquet.Date()
	case "TIME":
		return parquet.Time(parquet.Millisecond)
	case "DATETIME":
		return parquet.Timestamp(parquet.Microsecond)
	}
	return parquet.String()
}

func (c Column) parse(text string) (parquet.Value, error) {
	switch c.Type {
	case "BOOLEAN":
		truth, err := strconv.ParseBool(text)
		return parquet.BooleanValue(truth), err
	case "INT2", "INT4":
		n, err := strconv.ParseInt(text, 10, 32)
		return parquet.Int32Value(int32(n)), err
	case "INT8":
		n, err := strconv.ParseInt(text, 10, 64)
		return parquet.Int64Value(n), err
	case "UINT8":
		n, err := strconv.ParseUint(text, 10, 64)
		return parquet.Int64Value(int64(n)), err
	case "REAL4":
		x, err := strconv.ParseFloat(text, 32)
		return parquet.FloatValue(float32(x)), err
	case "REAL8":
		x, err := strconv.ParseFloat(text, 64)
		return parquet.DoubleValue(x), err
	case "NUMERIC":
		whole, fraction, _ := strings.Cut(text, ".")
		n, ok := new(big.Int).SetString(whole+fraction+strings.Repeat("0", c.Scale-len(fraction)), 10)
		if !ok {
			return parquet.Value{}, errors.New("not a number")
		}
		n.Mod(n, new(big.Int).Lsh(big.NewInt(1), 128))
		return parquet.FixedLenByteArrayValue(n.FillBytes(make([]byte, 16))), nil
	case "BYTES", "BLOB":
		data, err := hex.DecodeString(text)
		return parquet.ByteArrayValue(data), err
	case "DATE":
		day, err := time.Parse(time.DateOnly, text)
		return parquet.Int32Value(int32(day.Unix() / (24 * 60 * 60))), err
	case "TIME":
		moment, err := time.Parse(time.DateTime, "1970-01-01 "+text)
		return parquet.Int32Value(int32(moment.UnixMilli())), err
	case "DATETIME":
		moment, err := time.Parse(time.DateTime, text)
		return parquet.Int64Value(moment.UnixMicro()), err
	}
	return parquet.ByteArrayValue([]byte(text)), nil
}
