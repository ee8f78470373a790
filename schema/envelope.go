package schema

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/ctcast/ctcast/source"
)

// envelopeCodec reads the envelopes of one schema, part by part.
type envelopeCodec struct {
	image *rowCodec
	facts *goavro.Codec
	// columns maps a field's name to its index.
	columns map[string]int
}

func newEnvelopeCodec(fields []field) (*envelopeCodec, error) {
	image, err := newRowCodec(fields)
	if err != nil {
		return nil, err
	}
	facts, err := recordCodec(factFields)
	if err != nil {
		return nil, err
	}
	c := &envelopeCodec{image: image, facts: facts, columns: make(map[string]int, len(fields))}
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
	if data, err = c.readFacts(m, data); err != nil {
		return nil, err
	}
	if data, err = c.readChanged(m, data); err != nil {
		return nil, err
	}
	return c.readUnavailable(m, data)
}

func readBranch(data []byte) (present bool, rest []byte, err error) {
	if len(data) == 0 || data[0] != nullBranch && data[0] != valueBranch {
		return false, nil, errDamaged
	}
	return data[0] == valueBranch, data[1:], nil
}

func (c *envelopeCodec) readImage(data []byte) (row source.Row, rest []byte, err error) {
	present, data, err := readBranch(data)
	if !present {
		return nil, data, err
	}
	return c.image.read(data)
}

func (c *envelopeCodec) readFacts(m *Message, data []byte) (rest []byte, err error) {
	facts, rest, err := readObject(c.facts, data)
	if err != nil {
		return nil, err
	}
	op := as[string](facts["op"])
	if len(op) != 1 || !validOp(source.Op(op[0])) {
		return nil, errDamaged
	}
	m.Op = source.Op(op[0])
	m.PublishTime = time.UnixMilli(as[int64](facts["ts_ms"])).UTC()
	origin := as[object](facts["source"])
	m.Source = Origin{
		Connector:  as[string](origin["connector"]),
		Pipeline:   as[string](origin["name"]),
		Database:   as[string](origin["db"]),
		Schema:     as[string](origin["schema"]),
		Table:      as[string](origin["table"]),
		CommitTime: time.UnixMilli(as[int64](origin["ts_ms"])).UTC(),
		CommitLSN:  as[string](branch(origin["commit_lsn"])),
		ChangeLSN:  as[string](branch(origin["change_lsn"])),
		Position:   as[string](origin["position"]),
	}
	transaction := as[object](branch(facts["transaction"]))
	m.Transaction = Transaction{
		ID:         as[string](transaction["id"]),
		TotalOrder: as[int64](transaction["total_order"]),
		TableOrder: as[int64](transaction["data_collection_order"]),
	}
	return rest, nil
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

// readNames reads an array of strings. It does not use goavro, which reserves
// memory for as many items as a damaged message claims to have.
func readNames(data []byte, accept func(name string) bool) (rest []byte, err error) {
	for {
		count, size := binary.Varint(data)
		if size <= 0 {
			return nil, errDamaged
		}
		data = data[size:]
		if count == 0 {
			return data, nil
		}
		if count < 0 {
			// Other writers may follow a negated count with the block's length.
			if _, size = binary.Varint(data); size <= 0 {
				return nil, errDamaged
			}
			count, data = -count, data[size:]
		}
		for range count {
			length, size := binary.Varint(data)
			if size <= 0 || length < 0 || length > int64(len(data)-size) || !accept(string(data[size:][:length])) {
				return nil, errDamaged
			}
			data = data[size:][length:]
		}
	}
}
