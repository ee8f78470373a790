package files

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ctcast/ctcast/source"
)

// parquetRecords reads a Parquet file, a page of each column at a time.
type parquetRecords struct {
	reader parquet.Rows
	stored []storedColumn
	// row is the present one, and unread are those of the buffer that follow it.
	buffer, unread []parquet.Row
	row            parquet.Row
	// number is the present row's, out of count.
	number, count int64
}

// storedColumn is a column as Parquet's schema has it.
type storedColumn struct {
	source.Column
	unsigned bool
	// unit is that of a time.
	unit time.Duration
}

// errNotParquet stands for the library's errors and panics, which may quote values.
var errNotParquet = errors.New("it is not valid Parquet, or is still being written")

// guarded runs a call of the library, which panics on some damaged files.
func guarded(call func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errNotParquet
		}
	}()
	if call() != nil {
		return errNotParquet
	}
	return nil
}

func newParquetRecords(from io.ReaderAt, size int64) (*parquetRecords, error) {
	const rowsAtOnce = 64
	r := &parquetRecords{buffer: make([]parquet.Row, rowsAtOnce)}
	var content *parquet.File
	err := guarded(func() (err error) {
		content, err = parquet.OpenFile(from, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(bufferBytes/4))
		if err == nil {
			r.reader, r.count = parquet.MultiRowGroup(content.RowGroups()...).Rows(), content.NumRows()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, c := range content.Root().Columns() {
		if !c.Leaf() || c.Repeated() {
			return nil, fmt.Errorf("its column %q is nested, which Replicate's never are", c.Name())
		}
		r.stored = append(r.stored, storedAs(c.Name(), c.Type()))
	}
	return r, nil
}

// storedAs reverses Replicate's mapping of its types to Parquet's.
func storedAs(name string, stored parquet.Type) (c storedColumn) {
	var logical format.LogicalTypeValue
	if annotation := stored.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	dataType := stored.String()
	var precision, scale int
	switch logical := logical.(type) {
	case nil:
		plain := map[parquet.Kind]string{
			parquet.Boolean: "BOOLEAN", parquet.Int32: "INT4", parquet.Int64: "INT8", parquet.Float: "REAL4", parquet.Double: "REAL8",
			parquet.ByteArray: "BYTES", parquet.FixedLenByteArray: "BYTES", parquet.Int96: "INT96",
		}
		dataType = plain[stored.Kind()]
	case *format.StringType:
		dataType = "STRING"
	case *format.IntType:
		dataType, c.unsigned = "INT"+strconv.Itoa(int(logical.BitWidth/8)), !logical.IsSigned
		if c.unsigned {
			dataType = "U" + dataType
		}
	case *format.DecimalType:
		dataType = "NUMERIC"
		precision, scale = int(logical.Precision), int(logical.Scale)
	case *format.DateType:
		dataType = "DATE"
	case *format.TimeType:
		dataType = "TIME"
		c.unit, scale = unitOf(logical.Unit)
	case *format.TimestampType:
		dataType = "DATETIME"
		c.unit, scale = unitOf(logical.Unit)
	}
	c.Column = typed(name, dataType, 0, precision, scale)
	if dataType == "NUMERIC" && c.Kind != source.Decimal {
		c.Kind = 0
	}
	return c
}

func unitOf(unit format.TimeUnit) (length time.Duration, digits int) {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond, 3
	case *format.MicroSeconds:
		return time.Microsecond, 6
	}
	return time.Nanosecond, 9
}

func (r *parquetRecords) where() string { return fmt.Sprintf("row %d", r.number) }

func (r *parquetRecords) next() error {
	r.number++
	if len(r.unread) == 0 {
		err := guarded(func() error {
			n, err := r.reader.ReadRows(r.buffer)
			r.unread = r.buffer[:n]
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	switch ended := len(r.unread) == 0; {
	case ended != (r.number > r.count):
		return errNotParquet
	case ended:
		return io.EOF
	}
	r.row, r.unread = r.unread[0], r.unread[1:]
	if len(r.row) != len(r.stored) {
		return errNotParquet
	}
	size := 0
	for i := range r.row {
		size += len(bytesOf(r.row[i]))
	}
	if size > maxRecordBytes {
		return errTooLarge
	}
	return nil
}

func bytesOf(v parquet.Value) []byte {
	if kind := v.Kind(); kind == parquet.ByteArray || kind == parquet.FixedLenByteArray {
		return v.ByteArray()
	}
	return nil
}

func (r *parquetRecords) text(place int) []byte { return bytesOf(r.row[place]) }

func (r *parquetRecords) read(place int, as *source.Column, d *decoder, into *source.Value) error {
	v, stored := r.row[place], &r.stored[place]
	if v.IsNull() {
		return nil
	}
	into.State = source.Present
	switch widened := stored.Kind == source.Float32 && as.Kind == source.Float64; {
	case stored.Kind == source.Text:
		return d.fromText(bytesOf(v), as, into)
	case stored.Kind == source.Decimal, as.Kind == source.Decimal && (stored.Kind == source.Int32 || stored.Kind == source.Int64):
		d.scratch = stored.appendNumber(d.scratch[:0], v)
		return d.keep(d.scratch, as, into)
	case stored.Kind == source.Int32 && as.Kind == source.Int64, stored.Kind == source.Int64 && as.Kind == source.Int32:
	case stored.Kind != as.Kind && !widened:
		return fmt.Errorf("is stored as %s", stored.SQLType)
	}
	switch stored.Kind {
	case source.Binary:
		return d.keep(bytesOf(v), as, into)
	case source.Float32:
		into.Int = int64(math.Float64bits(float64(v.Float())))
	case source.Float64:
		into.Int = int64(math.Float64bits(v.Double()))
	case source.Time, source.DateTime:
		perSecond, ticks := int64(time.Second/stored.unit), stored.integer(v)
		moment := time.Unix(ticks/perSecond, ticks%perSecond*int64(stored.unit))
		into.Int, into.Nanos = moment.Unix(), int32(moment.Nanosecond())
	default:
		into.Int = stored.integer(v)
	}
	if as.Kind == source.Int32 && into.Int != int64(int32(into.Int)) || !fitsScale(into, as) {
		return errInexact
	}
	return nil
}

func (c *storedColumn) integer(v parquet.Value) int64 {
	switch {
	case v.Kind() != parquet.Int32:
		return v.Int64()
	case c.unsigned:
		return int64(v.Uint32())
	}
	return int64(v.Int32())
}

// appendNumber appends an integer or a decimal as text.
func (c *storedColumn) appendNumber(dst []byte, v parquet.Value) []byte {
	switch data := bytesOf(v); {
	case c.unsigned:
		dst = strconv.AppendUint(dst, uint64(c.integer(v)), 10)
	case data == nil:
		dst = strconv.AppendInt(dst, c.integer(v), 10)
	default:
		dst = appendTwosComplement(dst, data)
	}
	if c.Scale == 0 {
		return dst
	}
	sign := 0
	if dst[0] == '-' {
		sign = 1
	}
	for len(dst)-sign <= c.Scale {
		dst = slices.Insert(dst, sign, '0')
	}
	return slices.Insert(dst, len(dst)-c.Scale, '.')
}

func appendTwosComplement(dst, data []byte) []byte {
	if len(data) == 16 {
		high, low := int64(binary.BigEndian.Uint64(data)), int64(binary.BigEndian.Uint64(data[8:]))
		if high == low>>63 {
			return strconv.AppendInt(dst, low, 10)
		}
	}
	n := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return n.Append(dst, 10)
}
