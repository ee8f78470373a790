package sqlserver

import (
	"database/sql/driver"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/ctcast/ctcast/internal/mssqlclient"
	"github.com/ctcast/ctcast/source"
)

const (
	secondsPerDay = 24 * 60 * 60
	valueBytes    = int(unsafe.Sizeof(source.Value{}))
)

// cell says how one column is selected and decoded.
type cell struct {
	name string
	// kind is zero for a column that is not selected and reads as NULL.
	kind source.Kind
	// toUTF8 converts the stored bytes of a text column, in place if it can.
	toUTF8 func([]byte) []byte
}

// rowReader turns selected columns into Rows. Change tables and source tables
// go through the same one, so that stream and snapshot give the same values.
type rowReader struct {
	cells []cell
	// selected are the expressions that read expects, in order.
	selected []string
	space    rowSpace
	// bytes is the memory held by the rows read so far.
	bytes int
}

// recycling makes the reader take its rows' memory from a pool.
func (r *rowReader) recycling(pool *sync.Pool) *rowReader {
	r.space.pool = pool
	return r
}

// newRowReader reads NULL for each nil column.
func newRowReader(columns []*column) *rowReader {
	r := &rowReader{cells: make([]cell, len(columns))}
	for i, c := range columns {
		if c == nil {
			continue
		}
		name := mssqlclient.QuoteName(c.name)
		_, kind := c.baseType()
		r.cells[i] = cell{name: c.name, kind: kind}
		switch {
		case kind == source.Text:
			name, r.cells[i].toUTF8 = selectText(c)
		case kind == source.Variant:
			name = selectVariant(name)
		case c.systemType == typeCLR:
			name = "CAST(" + name + " AS varbinary(max))"
		}
		r.selected = append(r.selected, name)
	}
	return r
}

// selectList returns the given expressions followed by the reader's own.
func (r *rowReader) selectList(first ...string) string {
	return strings.Join(slices.Concat(first, r.selected), ", ")
}

func (r *rowReader) read(from record) (source.Row, error) {
	row := r.space.newRow(len(r.cells))
	r.bytes += len(row) * valueBytes
	for i := range r.cells {
		c, ok := &r.cells[i], true
		switch c.kind {
		case 0:
			continue
		case source.Variant:
			row[i], ok = decodeVariant(from[:variantWidth])
			from = from[variantWidth:]
		default:
			if from[0] != nil {
				ok = c.decode(from[0], &row[i])
			}
			from = from[1:]
		}
		if !ok {
			return nil, source.Errorf(source.ErrUnreadable, "column %q does not have the type that the catalog gave; if that lasts, leave it out with `columns` under table-settings", c.name)
		}
		r.bytes += cap(row[i].Bytes)
	}
	return row, nil
}

// decode reports false if the value is not of the column's type.
func (c *cell) decode(raw driver.Value, v *source.Value) (ok bool) {
	v.State = source.Present
	switch c.kind {
	case source.Int32, source.Int64:
		v.Int, ok = raw.(int64)
	case source.Text:
		if v.Bytes, ok = raw.([]byte); ok {
			v.Bytes = c.toUTF8(v.Bytes)
		}
	case source.Decimal, source.Binary:
		v.Bytes, ok = raw.([]byte)
	case source.UUID:
		v.Bytes, _ = raw.([]byte)
		ok = printedOrder(v.Bytes)
	case source.Bool:
		var set bool
		if set, ok = raw.(bool); set {
			v.Int = 1
		}
	case source.Float32, source.Float64:
		var f float64
		f, ok = raw.(float64)
		v.Int = int64(math.Float64bits(f))
	default:
		var t time.Time
		t, ok = raw.(time.Time)
		setTime(v, c.kind, t)
	}
	return ok
}

// printedOrder turns a GUID's three little-endian groups around.
func printedOrder(guid []byte) bool {
	if len(guid) != 16 {
		return false
	}
	slices.Reverse(guid[:4])
	slices.Reverse(guid[4:6])
	slices.Reverse(guid[6:8])
	return true
}

func formatGUID(guid []byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", guid[:4], guid[4:6], guid[6:8], guid[8:10], guid[10:])
}

func setTime(v *source.Value, kind source.Kind, t time.Time) {
	_, offset := t.Zone()
	v.Int, v.Nanos, v.Offset = t.Unix()+int64(offset), int32(t.Nanosecond()), int16(offset/60)
	switch kind {
	case source.Date:
		v.Int /= secondsPerDay // exact, as it is a midnight
	case source.Time:
		hour, minute, second := t.Clock()
		v.Int = int64(hour*3600 + minute*60 + second)
	default:
	}
}
