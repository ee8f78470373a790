package schema

import (
	"strings"
	"time"

	"github.com/ctcast/ctcast/source"
)

// envelopeCodec reads the envelopes of one schema, part by part.
type envelopeCodec struct {
	image *rowCodec
	// columns maps a field's name to its index.
	columns map[string]int
}

func newEnvelopeCodec(fields []field) (*envelopeCodec, error) {
	image, err := newRowCodec(fields)
	if err != nil {
		return nil, err
	}
	c := &envelopeCodec{image: image, columns: make(map[string]int, len(fields))}
	for i := range fields {
		c.columns[fields[i].Field] = i
	}
	return c, nil
}

func (c *envelopeCodec) read(m *Message, data []byte) (rest []byte, err error) {
	if m.Before, data, err = c.readImage(data); err != nil {
		return nil, err
	}
	if m.After, data, err = c.readImage(data); err != nil {
		return nil, err
	}
	if data, err = readFacts(m, data); err != nil {
		return nil, err
	}
	if data, err = c.readChanged(m, data); err != nil {
		return nil, err
	}
	return c.readUnavailable(m, data)
}

func readBranch(data []byte) (present bool, rest []byte, err error) {
	w := wire{data: data}
	present = w.present()
	rest, err = w.rest()
	return present, rest, err
}

func (c *envelopeCodec) readImage(data []byte) (row source.Row, rest []byte, err error) {
	present, data, err := readBranch(data)
	if !present {
		return nil, data, err
	}
	return c.image.read(data)
}

// readFacts reads the fields of factFields, in their order.
func readFacts(m *Message, data []byte) (rest []byte, err error) {
	w := wire{data: data}
	m.Source = Origin{
		Connector: w.text(), Pipeline: w.text(), Database: w.text(), Schema: w.text(), Table: w.text(),
		CommitTime: time.UnixMilli(w.long()).UTC(),
		CommitLSN:  w.optionalText(), ChangeLSN: w.optionalText(), Position: w.text(),
	}
	op := w.bytes()
	if len(op) != 1 || !validOp(source.Op(op[0])) {
		return nil, errDamaged
	}
	m.Op, m.PublishTime = source.Op(op[0]), time.UnixMilli(w.long()).UTC()
	if w.present() {
		m.Transaction = Transaction{ID: w.text(), TotalOrder: w.long(), TableOrder: w.long()}
	}
	return w.rest()
}

func (c *envelopeCodec) readChanged(m *Message, data []byte) (rest []byte, err error) {
	present, data, err := readBranch(data)
	if !present {
		return data, err
	}
	return readNames(data, func(name string) bool {
		column, known := c.columns[name]
		m.Changed = append(m.Changed, column)
		return known
	})
}

func (c *envelopeCodec) readUnavailable(m *Message, data []byte) (rest []byte, err error) {
	return readNames(data, func(entry string) bool {
		var row source.Row
		name, inBefore := strings.CutPrefix(entry, beforePrefix)
		if inBefore {
			row = m.Before
		} else if after, inAfter := strings.CutPrefix(entry, afterPrefix); inAfter {
			row, name = m.After, after
		}
		column, known := c.columns[name]
		if !known || row == nil {
			return false
		}
		row[column] = source.Value{State: source.Unavailable}
		return true
	})
}

// readNames reads an array of strings.
func readNames(data []byte, accept func(name string) bool) (rest []byte, err error) {
	w := wire{data: data}
	for count := w.long(); count != 0; count = w.long() {
		if count < 0 {
			// Other writers may follow a negated count with the block's length.
			count, _ = -count, w.long()
		}
		for range count {
			if name := w.text(); w.damaged || !accept(name) {
				return nil, errDamaged
			}
		}
	}
	return w.rest()
}
