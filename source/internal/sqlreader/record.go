package sqlreader

import (
	"bytes"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/ctcast/ctcast/source"
)

// Record is a row as the driver gives it.
type Record []Cell

// Clone returns a copy that outlasts the query.
func (r Record) Clone() Record {
	clone := slices.Clone(r)
	for i, cell := range clone {
		switch cell.value.(type) {
		case []byte, *[]byte:
			clone[i].value = bytes.Clone(cell.Bytes())
		}
	}
	return clone
}

// Cell is one value of a Record. Its methods are for catalogs and a change's
// header, and give zero for NULL. A table's own values go through a Decoder.
type Cell struct{ value driver.Value }

// Scan implements sql.Scanner, without copying.
func (c *Cell) Scan(value any) error {
	c.value = value
	return nil
}

// IsNull reports whether the cell is NULL.
func (c Cell) IsNull() bool { return c.value == nil }

// Bytes returns binary data or text, valid as long as the Record is and not to be changed.
func (c Cell) Bytes() []byte {
	switch v := c.value.(type) {
	case nil:
		return nil
	case []byte:
		return v
	case *[]byte:
		return *v
	case string:
		return unsafe.Slice(unsafe.StringData(v), len(v))
	}
	return fmt.Append(nil, c.value)
}

// Unpadded is Bytes without the blanks that pad a CHAR.
func (c Cell) Unpadded() []byte { return bytes.TrimRight(c.Bytes(), " ") }

// Text returns a copy of Unpadded.
func (c Cell) Text() string { return string(c.Unpadded()) }

// Int returns a whole number or a boolean, or zero for anything else.
func (c Cell) Int() int64 {
	number, _ := c.integer()
	return number
}

func (c Cell) integer() (int64, bool) {
	switch v := c.value.(type) {
	case int64:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	number, err := strconv.ParseInt(string(c.Unpadded()), 10, 64)
	return number, err == nil
}

// Time returns a timestamp, which is taken to be in zone unless it is text that
// has an offset. It is the zero Time for NULL or anything else.
func (c Cell) Time(zone *time.Location) time.Time {
	if c.IsNull() {
		return time.Time{}
	}
	if value, ok := c.moment(source.DateTime); ok {
		wall := time.Unix(value.Int, 0).UTC()
		return time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), int(value.Nanos), zone)
	}
	if value, ok := c.moment(source.Zoned); ok {
		return time.Unix(value.Int-60*int64(value.Offset), int64(value.Nanos)).In(zone)
	}
	return time.Time{}
}
