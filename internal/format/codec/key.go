package codec

import (
	"bytes"
	"fmt"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/source"
)

// AppendKey appends the key of a row to dst. It appends nothing if it fails, or
// if the table has no key. JSON has no use for the schema id.
func (e *Encoder) AppendKey(dst []byte, schemaID int, row source.Row) ([]byte, error) {
	if len(e.keyColumns) == 0 {
		return dst, nil
	}
	if err := e.checkKey(row); err != nil {
		return dst, err
	}
	var out []byte
	var err error
	if e.debezium != nil {
		out, err = e.debezium.appendKey(dst, schemaID, row)
	} else {
		out, err = avro.AppendFrame(dst, schemaID)
		for i := 0; err == nil && i < len(e.keyColumns); i++ {
			out, err = e.key.Fields[i].Append(out, &row[e.keyColumns[i]])
		}
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

func (e *Encoder) checkKey(row source.Row) error {
	if err := e.checkWidth(row); err != nil {
		return err
	}
	for _, key := range e.table.Key {
		switch name, state := e.fields[key.Column].Name, row[key.Column].State; {
		case state == source.Unavailable:
			return fmt.Errorf("the source did not supply the key column %q; choose another key for the table", name)
		case state == source.Null && !key.Nullable:
			return fmt.Errorf("the key column %q is NULL, which the topic's key cannot hold; "+
				"choose another key for the table, with a new topic", name)
		}
	}
	return nil
}

// DecodeKey is the inverse of AppendKey. The row has the table's full width,
// and the columns outside the key are unavailable. Bytes that AppendKey would
// not have written with this schema id fail with ErrForeign.
func (e *Encoder) DecodeKey(key []byte, schemaID int) (source.Row, error) {
	if len(e.keyColumns) == 0 {
		return nil, foreignf("the table has no key")
	}
	if id, _, err := avro.SplitFrame(key); err == nil && id != schemaID {
		return nil, foreignf("the key has schema id %d, not %d", id, schemaID)
	}
	values, err := e.readKey(key)
	if err != nil {
		return nil, err
	}
	row := e.widen(values)
	// One value can be encoded in several ways, and Kafka takes those for different keys.
	if again, err := e.AppendKey(make([]byte, 0, len(key)), schemaID, row); err != nil || !bytes.Equal(again, key) {
		return nil, foreignf("the key is not encoded as ctcast would encode the same values")
	}
	return row, nil
}

// readKey returns the values of the key's columns, or nil if the table has none.
func (e *Encoder) readKey(key []byte) (values source.Row, err error) {
	switch {
	case len(e.keyColumns) == 0:
		return nil, nil
	case e.debezium != nil:
		return e.debezium.readKey(key)
	}
	_, key, err = avro.SplitFrame(key)
	if err == nil {
		values, _, err = e.key.Read(key)
	}
	if err != nil {
		return nil, foreignf("the key %w", err)
	}
	return values, nil
}

// widen returns a row in which all but the key's values are unavailable.
func (e *Encoder) widen(key source.Row) source.Row {
	row := make(source.Row, len(e.fields))
	for i := range row {
		row[i].State = source.Unavailable
	}
	for i, column := range e.keyColumns {
		row[column] = key[i]
	}
	return row
}
