package codec

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// keyCodec writes and reads one table's keys in one encoding.
type keyCodec interface {
	// schema returns "" in an encoding that has none.
	schema() string
	// append takes a row of the table's full width.
	append(dst []byte, schemaID int, row source.Row) ([]byte, error)
	// read returns the values of the key's columns.
	read(key []byte) (source.Row, error)
	// spelling is equal for two codecs that give every row the same key.
	spelling() string
}

// tableKey is some of a table's columns, and the codec that makes a key of them.
type tableKey struct {
	// codec is nil if there are no parts.
	codec keyCodec
	parts []schema.KeyField
}

func (e *Encoder) prepareKeys() (err error) {
	table := &e.table
	for _, parts := range [][]schema.KeyField{table.Key, table.Identity} {
		for i, part := range parts {
			if part.Column < 0 || part.Column >= len(e.fields) || hasColumn(parts[:i], part.Column) {
				return fmt.Errorf("part %d of the key is repeated or is not among the table's columns", i+1)
			}
		}
	}
	if len(table.Key) == 0 {
		return nil
	}
	if err := e.checkOriginField(); err != nil {
		return err
	}
	e.key.parts = table.Key
	e.key.codec, err = newKeyCodec(table, e.fields)
	if err != nil {
		return err
	}
	e.rowKey = e.key
	if table.Format.Key.Shared {
		e.rowKey, err = newRowKey(table, e.fields)
	}
	return err
}

func hasColumn(parts []schema.KeyField, column int) bool {
	return slices.ContainsFunc(parts, func(part schema.KeyField) bool { return part.Column == column })
}

func newKeyCodec(table *schema.Table, fields []avro.Field) (keyCodec, error) {
	encoding, bare := table.Format.KeyEncoding(), table.Format.Key.IsBare()
	switch {
	case bare && len(table.Key) > 1:
		return nil, fmt.Errorf("its key has %d columns, and a bare key is the value of one; under table-settings, set `key` to one column, "+
			"or leave out `bare-key` and choose a `key-format` other than integer and long", len(table.Key))
	case encoding == schema.NativeAvroKey && !bare:
		return newNativeKey(table, fields)
	case encoding == schema.StringKey:
		return newStringKey(table, fields)
	case encoding == schema.IntegerKey, encoding == schema.LongKey:
		return newNumberKey(table, fields)
	}
	return newConnectKey(table, fields)
}

// AppendKey appends the key of a row's record to dst. It appends nothing if it fails, or
// if the table has no key. Only Avro has a use for the schema id.
func (e *Encoder) AppendKey(dst []byte, schemaID int, row source.Row) ([]byte, error) {
	return e.appendKey(&e.key, dst, schemaID, row)
}

func (e *Encoder) appendKey(key *tableKey, dst []byte, schemaID int, row source.Row) ([]byte, error) {
	if key.codec == nil {
		return dst, nil
	}
	if err := e.checkKey(key, row); err != nil {
		return dst, err
	}
	out, err := key.codec.append(dst, schemaID, row)
	if err != nil {
		return dst, err
	}
	return out, nil
}

func (e *Encoder) checkKey(key *tableKey, row source.Row) error {
	if err := e.checkWidth(row); err != nil {
		return err
	}
	for _, part := range key.parts {
		switch name, state := e.fields[part.Column].Name, row[part.Column].State; {
		case state == source.Unavailable:
			return fmt.Errorf("the source did not supply the key column %q; choose another key for the table", name)
		case state != source.Null:
		case !part.Nullable, e.HasNullKey(row) && !e.table.Format.Key.Shared:
			return fmt.Errorf("the key column %q is NULL, which the topic's key cannot hold; "+
				"choose another key for the table, with a new topic", name)
		}
	}
	return nil
}

// HasNullKey reports whether a row's record has no key, as its bare key is NULL. AppendKey
// appends nothing for it, as for the empty text. Only a shared key may be NULL in that way.
func (e *Encoder) HasNullKey(row source.Row) bool {
	bare, isBare := e.key.codec.(interface{ isNull(source.Row) bool })
	return isBare && bare.isNull(row)
}

// DecodeKey is the inverse of AppendKey. The row has the table's full width,
// and the columns outside the key are unavailable. Bytes that AppendKey would
// not have written with this schema id fail with ErrForeign.
func (e *Encoder) DecodeKey(key []byte, schemaID int) (source.Row, error) {
	if id, _, err := avro.SplitFrame(key); err == nil && id != schemaID && e.table.Format.KeyEncoding().NeedsRegistry() {
		return nil, foreignf("the key has schema id %d, not %d", id, schemaID)
	}
	return e.decodeKey(&e.key, key, schemaID)
}

func (e *Encoder) decodeKey(key *tableKey, encoded []byte, schemaID int) (source.Row, error) {
	if key.codec == nil {
		return nil, foreignf("the table has no key")
	}
	values, err := key.codec.read(encoded)
	if err != nil {
		return nil, err
	}
	row := e.widen(key, values)
	// One value can be encoded in several ways, and Kafka takes those for different keys.
	if again, err := e.appendKey(key, make([]byte, 0, len(encoded)), schemaID, row); err != nil || !bytes.Equal(again, encoded) {
		return nil, foreignf("the key is not encoded as ctcast would encode the same values")
	}
	return row, nil
}

// readKey returns the values of the key's columns, or nil if the table has none.
func (e *Encoder) readKey(key []byte) (source.Row, error) {
	if e.key.codec == nil {
		return nil, nil
	}
	return e.key.codec.read(key)
}

// widen returns a row in which all but a key's values are unavailable.
func (e *Encoder) widen(key *tableKey, values source.Row) source.Row {
	row := make(source.Row, len(e.fields))
	for i := range row {
		row[i].State = source.Unavailable
	}
	for i, part := range key.parts {
		row[part.Column] = values[i]
	}
	return row
}

// KeySchema returns the schema of the keys, or "" if there are no keys or they have none.
func (e *Encoder) KeySchema() string {
	if e.key.codec == nil {
		return ""
	}
	return e.key.codec.schema()
}

// SameKeys reports whether two encoders give every row the same key, if their
// schema ids are the same.
func (e *Encoder) SameKeys(other *Encoder) bool {
	return e.key.spelling() == other.key.spelling() && e.rowKey.spelling() == other.rowKey.spelling()
}

func (k *tableKey) spelling() string {
	if k.codec == nil {
		return ""
	}
	return k.codec.spelling()
}

func errOtherKey() error { return foreignf("the key is not one of this table's") }

// errNoKeyForm ends the refusal of a column that a key's encoding cannot hold.
var errNoKeyForm = errors.New("choose another `key` or `key-format` under table-settings")
