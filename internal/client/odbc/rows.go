package odbc

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"unsafe"

	"github.com/ctcast/ctcast/internal/widetext"
)

const (
	// A batch is what one call of run fetches.
	batchRows  = 512
	batchBytes = 256 << 10
	// pieceBytes is how much of a value of unknown length is asked for at first.
	pieceBytes = 16 << 10

	indicatorBytes = 8
)

// rows reads a result in batches: by one fetch into bound columns if all have a
// known width, and else value by value.
type rows struct {
	conn    *conn
	ctx     context.Context
	columns []column
	// stride is the size of a bound row, or zero if nothing is bound.
	stride int
	// fetched and length are written by the driver.
	fetched, length *indicator

	batch
	next int
	// end is returned after the batch: io.EOF or a failure. The statement is reset by then.
	end error
}

// batch has values row after row, and their bytes.
type batch struct {
	cells []cell
	data  []byte
}

type cell struct {
	from, to int
	null     bool
}

func (r *rows) open() error {
	c := r.conn
	var count int16
	if err := c.checkStmt(c.api.numResultCols.call(c.stmt.Load(), uintptr(unsafe.Pointer(&count)))); err != nil {
		return err
	}
	if count == 0 {
		r.finish(io.EOF)
		return nil
	}
	r.columns = make([]column, count)
	r.fetched = new(indicator)
	r.length = new(indicator)
	for i := range r.columns {
		var err error
		r.columns[i], err = c.describe(i + 1)
		if err != nil {
			return err
		}
	}
	if c.buffer == nil {
		c.buffer = make([]byte, batchBytes)
	}
	r.batch, c.spare = c.spare, batch{}
	if r.data == nil {
		r.data = []byte{}
	}
	if err := r.bind(); err != nil {
		return err
	}
	return r.fill()
}

// bind lays rows out one after the other. In arrays by column, the indicators'
// places would depend on how wide the driver takes them to be.
func (r *rows) bind() error {
	c, stride := r.conn, 0
	for i := range r.columns {
		if r.columns[i].width == 0 {
			return nil
		}
		r.columns[i].offset = stride
		stride += indicatorBytes + (r.columns[i].width+7)&^7
	}
	stmt := c.stmt.Load()
	if stride > len(c.buffer) || c.connector.overflowed.Load() {
		return nil
	}
	c.pinned.Pin(r.fetched)
	c.pinned.Pin(&c.buffer[0])
	if !succeeded(c.api.setStmtAttr.call(stmt, attrRowBindType, uintptr(stride), 0)) ||
		!succeeded(c.api.setStmtAttr.call(stmt, attrRowsFetchedPtr, uintptr(unsafe.Pointer(r.fetched)), 0)) ||
		!succeeded(c.api.setStmtAttr.call(stmt, attrRowArraySize, uintptr(min(len(c.buffer)/stride, batchRows)), 0)) {
		return nil
	}
	for i, column := range r.columns {
		if err := c.checkStmt(c.api.bindCol.call(stmt, uintptr(i+1), uintptr(column.form), uintptr(unsafe.Pointer(&c.buffer[column.offset+indicatorBytes])),
			uintptr(column.width), uintptr(unsafe.Pointer(&c.buffer[column.offset])))); err != nil {
			return err
		}
	}
	r.stride = stride
	return nil
}

func (r *rows) finish(end error) {
	r.end = end
	r.conn.reset()
}

// fill replaces the batch. The rows before a failure are delivered first.
func (r *rows) fill() error {
	r.cells = r.cells[:0]
	r.data = r.data[:0]
	r.next = 0
	for len(r.cells) < batchRows*len(r.columns) && len(r.data) < batchBytes {
		whole := len(r.cells)
		if err := r.fetch(); err != nil {
			r.cells = r.cells[:whole]
			r.finish(err)
			break
		}
	}
	return nil
}

func (r *rows) fetch() error {
	c := r.conn
	*r.fetched = 0
	status := c.api.fetch.call(c.stmt.Load())
	switch {
	case status == noData:
		return io.EOF
	case !succeeded(status):
		return c.checkStmt(status)
	case r.stride == 0:
		return r.getRow()
	case status == successWithInfo:
		// The failure of one row in a block is reported as a mere warning.
		if err := c.failureAmongWarnings(); err != nil {
			return err
		}
	}
	for row := range slices.Chunk(c.buffer[:r.fetched.length()*r.stride], r.stride) {
		if err := r.takeBound(row); err != nil {
			return err
		}
	}
	return nil
}

func (r *rows) takeBound(row []byte) error {
	for i := range r.columns {
		column := &r.columns[i]
		length := indicator(binary.LittleEndian.Uint64(row[column.offset:])).length()
		if length == nullData {
			r.cells = append(r.cells, cell{null: true})
			continue
		}
		if size := column.form.fixedSize(); size > 0 {
			length = size
		}
		if length < 0 || length > column.width-column.form.terminator() {
			r.conn.connector.overflowed.Store(true)
			return &Error{State: StateOverflow, Message: fmt.Sprintf("column %q holds more than the driver declared, and will be read in pieces from now on", column.name)}
		}
		r.keep(column.form, row[column.offset+indicatorBytes:][:length])
	}
	return nil
}

func (r *rows) getRow() error {
	for i := range r.columns {
		if err := r.getValue(i+1, r.columns[i].form); err != nil {
			return err
		}
	}
	return nil
}

// getValue reads a value of any length. Its pieces are joined before they are
// decoded, since one may end inside a character.
func (r *rows) getValue(number int, form cType) error {
	c := r.conn
	value, room := c.buffer[:0], pieceBytes
	for {
		value = slices.Grow(value, room)
		piece := value[len(value):][:room]
		*r.length = 0
		status := c.api.getData.call(c.stmt.Load(), uintptr(number), uintptr(form), uintptr(unsafe.Pointer(&piece[0])), uintptr(room), uintptr(unsafe.Pointer(r.length)))
		left, fits := r.length.length(), room-form.terminator()
		switch {
		case status == noData:
			left = 0
		case !succeeded(status):
			return c.checkStmt(status)
		case left == nullData:
			r.cells = append(r.cells, cell{null: true})
			return nil
		case form.fixedSize() > 0:
			left = form.fixedSize()
		case left == noTotal || left > fits:
			value = value[:len(value)+fits]
			room = max(room, len(value), left-fits+2) &^ 1
			continue
		case left < 0:
			return &Error{State: "HY000", Message: fmt.Sprintf("the ODBC driver gave the length %d for a value", left)}
		}
		r.keep(form, value[:len(value)+left])
		return nil
	}
}

func (r *rows) keep(form cType, value []byte) {
	from := len(r.data)
	if form == cWide {
		r.data = widetext.AppendDecoded(r.data, value)
	} else {
		r.data = append(r.data, value...)
	}
	r.cells = append(r.cells, cell{from: from, to: len(r.data)})
}

func (r *rows) Next(dest []driver.Value) error {
	for r.next == len(r.cells) {
		if r.end != nil {
			return r.end
		}
		if err := r.conn.run(r.ctx, r.fill); err != nil {
			return err
		}
	}
	for i, cell := range r.cells[r.next:][:len(dest)] {
		value := r.data[cell.from:cell.to:cell.to]
		switch form := r.columns[i].form; {
		case cell.null:
			dest[i] = nil
		case form == cInt64:
			dest[i] = int64(binary.LittleEndian.Uint64(value))
		case form == cDouble:
			dest[i] = math.Float64frombits(binary.LittleEndian.Uint64(value))
		case form == cBit:
			dest[i] = value[0] != 0
		default:
			dest[i] = value
		}
	}
	r.next += len(dest)
	return nil
}

func (r *rows) Columns() []string {
	names := make([]string, len(r.columns))
	for i, column := range r.columns {
		names[i] = column.name
	}
	return names
}

func (r *rows) Close() error {
	c := r.conn
	c.reading = false
	if c.abandoned {
		return nil
	}
	// After a cancellation the caller may still be looking at a row.
	if r.ctx.Err() == nil && cap(r.data) <= 4*batchBytes {
		c.spare = r.batch
	}
	if r.end != nil {
		return nil
	}
	if c.run(r.ctx, func() error { r.finish(io.EOF); return nil }) != nil {
		c.abandon(nil)
	}
	return nil
}
