package schema

import (
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/source"
)

// envelopeCodec reads the envelopes of one schema, part by part.
type envelopeCodec struct {
	image *avro.RowCodec
	// columns maps a field's name to its index.
	columns map[string]int
}

func newEnvelopeCodec(fields []avro.Field) (*envelopeCodec, error) {
	image, err := avro.NewRowCodec(fields)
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
	m.Before, data, err = c.readImage(data)
	if err != nil {
		return nil, err
	}
	m.After, data, err = c.readImage(data)
	if err != nil {
		return nil, err
	}
	data, err = readFacts(m, data)
	if err != nil {
		return nil, err
	}
	data, err = c.readChanged(m, data)
	if err != nil {
		return nil, err
	}
	return c.readUnavailable(m, data)
}

func readBranch(data []byte) (present bool, rest []byte, err error) {
	w := avro.Wire{Data: data}
	present = w.Present()
	rest, err = w.Rest()
	return present, rest, err
}

func (c *envelopeCodec) readImage(data []byte) (row source.Row, rest []byte, err error) {
	present, data, err := readBranch(data)
	if !present {
		return nil, data, err
	}
	return c.image.Read(data)
}

// readFacts reads the fields between the row images and the lists of names.
func readFacts(m *Message, data []byte) (rest []byte, err error) {
	w := avro.Wire{Data: data}
	m.Source = Origin{
		Connector: w.Text(), Pipeline: w.Text(), Database: w.Text(), Schema: w.Text(), Table: w.Text(),
		CommitTime: time.UnixMilli(w.Long()).UTC(),
		CommitLSN:  w.OptionalText(), ChangeLSN: w.OptionalText(), Position: w.Text(),
	}
	op := w.Bytes()
	if len(op) != 1 || !avro.ValidOp(source.Op(op[0])) {
		return nil, avro.ErrDamaged
	}
	m.Op, m.PublishTime = source.Op(op[0]), time.UnixMilli(w.Long()).UTC()
	if w.Present() {
		m.Transaction = Transaction{ID: w.Text(), TotalOrder: w.Long(), TableOrder: w.Long()}
	}
	return w.Rest()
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
		name, inBefore := strings.CutPrefix(entry, avro.BeforePrefix)
		if inBefore {
			row = m.Before
		} else if after, inAfter := strings.CutPrefix(entry, avro.AfterPrefix); inAfter {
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
	w := avro.Wire{Data: data}
	for range w.Items() {
		name := w.Text()
		if w.Damaged || !accept(name) {
			return nil, avro.ErrDamaged
		}
	}
	return w.Rest()
}
