package datafile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ctcast/ctcast/source"
)

const (
	readBufferBytes = 32 << 10
	valuesPerRead   = 256
)

// File is an open Parquet file, written by ctcast or by another engine.
type File struct{ content *parquet.File }

// Open reads a file's footer.
func Open(from io.ReaderAt, size int64) (File, error) {
	content, err := parquet.OpenFile(from, size,
		parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(readBufferBytes))
	return File{content}, err
}

// Scan reads just the given columns, a page at a time. One that the file lacks
// is NULL. A row is valid only during the call, which may change it.
func (f File) Scan(columns []Column, each func(Row) error) (err error) {
	cursors := make([]*cursor, len(columns))
	for i, column := range columns {
		cursors[i], err = f.cursor(column)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, cursors[i].close()) }()
	}
	row := make(Row, len(columns))
	for range f.content.NumRows() {
		for i, c := range cursors {
			row[i], err = c.next()
			if err != nil {
				return fmt.Errorf("column %q: %w", columns[i].Name, err)
			}
		}
		if err := each(row); err != nil {
			return err
		}
	}
	return nil
}

// cursor walks one column. The nil cursor yields NULLs.
type cursor struct {
	pages          parquet.Pages
	page           parquet.Page
	values         parquet.ValueReader
	buffer, unread []parquet.Value
	// adapt is nil if the file stores the type in the way that ctcast does.
	adapt func(parquet.Value) parquet.Value
	// legacy is the file, if it has the column in Spark's legacy calendar.
	legacy     *File
	columnType Type
}

func (f File) cursor(column Column) (*cursor, error) {
	found := f.content.Root().Column(column.Name)
	for _, other := range f.content.Root().Columns() {
		if found == nil && strings.EqualFold(other.Name(), column.Name) {
			found = other
		}
	}
	if found == nil {
		return nil, nil
	}
	if found.Leaf() && !found.Repeated() {
		if adapt, ok := column.Type.adapter(found.Type()); ok {
			c := &cursor{pages: found.Pages(), buffer: make([]parquet.Value, valuesPerRead), adapt: adapt, columnType: column.Type}
			if f.isLegacy(found.Type()) {
				c.legacy = &f
			}
			return c, nil
		}
	}
	return nil, fmt.Errorf("column %q is stored as %s, which is not the table's %s", column.Name, found.Type(), column.Type.Name)
}

func (c *cursor) next() (parquet.Value, error) {
	if c == nil {
		return parquet.Value{}, nil
	}
	for len(c.unread) == 0 {
		if err := c.fill(); err != nil {
			return parquet.Value{}, err
		}
	}
	v := c.unread[0]
	c.unread = c.unread[1:]
	if c.adapt != nil && !v.IsNull() {
		v = c.adapt(v)
	}
	if c.legacy != nil && c.columnType.isAncient(v) {
		return c.legacy.rebase(c.columnType, v)
	}
	return v, nil
}

func (c *cursor) fill() (err error) {
	if c.values == nil {
		parquet.Release(c.page)
		c.page, err = c.pages.ReadPage()
		if err != nil {
			return err
		}
		c.values = c.page.Values()
	}
	n, err := c.values.ReadValues(c.buffer)
	c.unread = c.buffer[:n]
	if errors.Is(err, io.EOF) {
		c.values = nil
		return nil
	}
	return err
}

func (c *cursor) close() error {
	if c == nil {
		return nil
	}
	parquet.Release(c.page)
	return c.pages.Close()
}

// adapter returns what turns a file's values into the form that ctcast writes.
func (t Type) adapter(stored parquet.Type) (adapt func(parquet.Value) parquet.Value, ok bool) {
	own := t.node().Type()
	var logical format.LogicalTypeValue
	if annotation := stored.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	switch {
	case t.kind == source.Decimal:
		if decimal, ok := logical.(*format.DecimalType); !ok || int(decimal.Scale) != t.scale || int(decimal.Precision) > t.precision {
			return nil, false
		}
		if stored.Kind() != own.Kind() || stored.Length() != own.Length() {
			adapt = func(v parquet.Value) parquet.Value { return t.decimalValue(unscaledOf(v)) }
		}
		return adapt, true
	case t.Name != Timestamp && t.Name != TimestampNTZ:
		return nil, stored.Kind() == own.Kind()
	case stored.Kind() == parquet.Int96:
		return microsOfInt96, true
	}
	timestamp, ok := logical.(*format.TimestampType)
	if !ok {
		return nil, false
	}
	switch timestamp.Unit.Value.(type) {
	case *format.MilliSeconds:
		adapt = func(v parquet.Value) parquet.Value { return parquet.Int64Value(v.Int64() * 1000) }
	case *format.NanoSeconds:
		adapt = func(v parquet.Value) parquet.Value { return parquet.Int64Value(v.Int64() / 1000) }
	}
	return adapt, true
}

// microsOfInt96 reads Spark's old timestamp: nanoseconds of the day, then a Julian day.
func microsOfInt96(v parquet.Value) parquet.Value {
	const julianDayOf1970 = 2_440_588
	words := v.Int96()
	nanos := int64(words[1])<<32 | int64(words[0])
	return parquet.Int64Value((int64(words[2])-julianDayOf1970)*microsPerDay + nanos/1000)
}
