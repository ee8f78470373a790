package tds

import "github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"

const (
	bulkMetadata = 0x81
	bulkRow      = 0xd1
	bulkDone     = 0xfd
	// bulkDoneSize counts what follows the token.
	bulkDoneSize         = 12
	textPointerTimestamp = 8
)

// Bulk is the data of a bulk load.
type Bulk struct {
	Types []sqltype.Type
	Rows  [][]sqltype.Value
	// Err says why the data cannot be read. It ends the load all the same.
	Err error
}

// parseBulk gives text without a known collation that of the database.
func parseBulk(body []byte, collation *sqltype.Collation) Bulk {
	d := &decoder{rest: body}
	var bulk Bulk
	var frames []framing
	if d.number(1) != bulkMetadata {
		d.fail(errMalformed)
	}
	for n := d.number(2); n > 0 && d.err == nil; n-- {
		t, frame := d.bulkColumn(collation)
		bulk.Types, frames = append(bulk.Types, t), append(frames, frame)
	}
	for len(d.rest) > 0 && d.rest[0] == bulkRow {
		d.bytes(1)
		row := make([]sqltype.Value, len(frames))
		for i, frame := range frames {
			row[i] = d.bulkValue(i, bulk.Types[i], frame)
		}
		bulk.Rows = append(bulk.Rows, row)
	}
	if len(d.rest) > 0 && (d.rest[0] != bulkDone || len(d.rest) != 1+bulkDoneSize) {
		d.fail(errMalformed)
	}
	bulk.Err = d.err
	return bulk
}

func (d *decoder) bulkColumn(collation *sqltype.Collation) (sqltype.Type, framing) {
	d.bytes(4 + 2) // The user type and flags, which the table decides.
	t, frame := d.collatedType(byte(d.number(1)), collation)
	if t.Kind == sqltype.XML {
		d.fail(sqltype.Errorf(4816, "Invalid column type from bcp client."))
	}
	if t.Kind.IsLegacyLOB() {
		d.text(d.number(2)) // The table's name.
	}
	d.text(d.number(1))
	return t, frame
}

func (d *decoder) bulkValue(column int, t sqltype.Type, frame framing) sqltype.Value {
	if frame == textPointer {
		size := d.number(1)
		if size == 0 {
			return sqltype.Null()
		}
		d.bytes(size + textPointerTimestamp)
	}
	b, isNull := d.valueBytes(t, frame)
	if isNull || d.err != nil {
		return sqltype.Null()
	}
	v, ok := t.FromWire(b)
	if !ok || frame == shortLength && len(b) > t.MaxLength() {
		d.fail(sqltype.Errorf(4815, "Received an invalid column length from the bcp client for colid %d.", column+1))
	}
	return v
}
