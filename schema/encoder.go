package schema

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// Table is everything that decides a table's schemas and bytes.
type Table struct {
	Connector, Pipeline, Database, Schema, Name, Topic string

	Columns []source.Column
	// Fields maps column names to Avro names, as FieldNames does.
	Fields map[string]string
	// Key is empty for a table whose messages have no key.
	Key []KeyField
	// MicrosecondTimes drops the seventh digit of times, and ReplaceInvalidText
	// writes U+FFFD for what is not UTF-8. Neither applies to the key's columns.
	MicrosecondTimes, ReplaceInvalidText bool
}

// KeyField is one column of a key, by its index in Table.Columns.
type KeyField struct {
	Column   int
	Nullable bool
}

// Event is the content of one envelope.
type Event struct {
	Op source.Op
	// Before and After are nil where the event has no such image.
	Before, After source.Row
	// Changed holds the indexes of the columns that an update set.
	Changed                     []int
	CommitMillis, PublishMillis int64
	// CommitLSN, ChangeLSN and Position are text. An empty LSN is written as null.
	CommitLSN, ChangeLSN, Position []byte
	// TotalOrder is zero for an event outside any transaction. The id of a
	// transaction is its CommitLSN.
	TotalOrder, TableOrder int64
}

// Encoder writes the keys and values of one table. It is safe for concurrent
// use, and allocates only to grow the buffer that it is given. Its errors name
// the column and never the value.
type Encoder struct {
	fields     []field
	key        *rowCodec
	keyColumns []int
	// origin is the start of the source record, which is the same in every event.
	origin                 []byte
	keySchema, valueSchema string
}

// NewEncoder returns the encoder of a table.
func NewEncoder(table Table) (*Encoder, error) {
	fields, err := valueFields(&table)
	if err != nil {
		return nil, err
	}
	e := &Encoder{fields: fields, valueSchema: envelopeSchema(table.Topic, fields)}
	for _, name := range []string{table.Connector, table.Pipeline, table.Database, table.Schema, table.Name} {
		e.origin = appendRepaired(e.origin, []byte(name))
	}
	if len(table.Key) == 0 {
		return e, nil
	}
	keyFields := make([]field, len(table.Key))
	for i, key := range table.Key {
		if key.Column < 0 || key.Column >= len(fields) || slices.Contains(e.keyColumns, key.Column) {
			return nil, fmt.Errorf("part %d of the key is repeated or is not among the table's columns", i+1)
		}
		e.keyColumns = append(e.keyColumns, key.Column)
		keyFields[i] = fields[key.Column]
		keyFields[i].optional = key.Nullable
	}
	e.keySchema = keySchema(table.Topic, keyFields)
	if e.key, err = newRowCodec(keyFields); err != nil {
		return nil, err
	}
	return e, nil
}

func valueFields(table *Table) ([]field, error) {
	if len(table.Columns) == 0 {
		return nil, errors.New("the table has no columns to publish; check its columns setting")
	}
	fields := make([]field, len(table.Columns))
	taken := make(map[string]bool, len(fields))
	for i, column := range table.Columns {
		f, err := exactField(column, table.Fields[column.Name])
		if err != nil {
			return nil, err
		}
		if taken[f.Field] {
			return nil, fmt.Errorf("column %q has the Avro name %s of another column; take the names from FieldNames", f.Name, f.Field)
		}
		taken[f.Field], f.optional = true, true
		// A loss in a key's column could make two rows one.
		if !slices.ContainsFunc(table.Key, func(key KeyField) bool { return key.Column == i }) {
			f.replace = table.ReplaceInvalidText
			if table.MicrosecondTimes && f.timeAsText && f.Kind != source.Zoned {
				f.timeAsText, f.truncate = false, true
			}
		}
		fields[i] = f
	}
	return fields, nil
}

// KeySchema returns the Avro schema of the keys, or "" for a table without one.
func (e *Encoder) KeySchema() string { return e.keySchema }

// ValueSchema returns the Avro schema of the envelope.
func (e *Encoder) ValueSchema() string { return e.valueSchema }

// AppendKey appends the framed key of a row to dst. It appends nothing if it
// fails, or if the table has no key.
func (e *Encoder) AppendKey(dst []byte, schemaID int, row source.Row) ([]byte, error) {
	if e.key == nil {
		return dst, nil
	}
	if err := e.checkWidth(row); err != nil {
		return dst, err
	}
	out, err := appendFrame(dst, schemaID)
	if err != nil {
		return dst, err
	}
	for i, column := range e.keyColumns {
		f, v := &e.key.fields[i], &row[column]
		switch {
		case v.State == source.Unavailable:
			return dst, fmt.Errorf("the source did not supply the key column %q; choose another key for the table", f.Name)
		case v.State == source.Null && !f.optional:
			return dst, fmt.Errorf("the key column %q is NULL, which the topic's key cannot hold; "+
				"choose another key for the table, with a new topic", f.Name)
		}
		if out, err = f.append(out, v); err != nil {
			return dst, err
		}
	}
	return out, nil
}

// DecodeKey is the inverse of AppendKey. The row has the table's full width,
// and the columns outside the key are unavailable. Bytes that AppendKey would
// not have written with this schema id fail with ErrForeign.
func (e *Encoder) DecodeKey(key []byte, schemaID int) (source.Row, error) {
	if e.key == nil {
		return nil, foreignf("the table has no key")
	}
	id, data, err := splitFrame(key)
	if err != nil {
		return nil, foreignf("the key %w", err)
	}
	if id != schemaID {
		return nil, foreignf("the key has schema id %d, not %d", id, schemaID)
	}
	values, _, err := e.key.read(data)
	if err != nil {
		return nil, foreignf("the key %w", err)
	}
	row := make(source.Row, len(e.fields))
	for i := range row {
		row[i].State = source.Unavailable
	}
	for i, column := range e.keyColumns {
		row[column] = values[i]
	}
	// Avro has several spellings of one value, and Kafka takes them for different keys.
	if again, err := e.AppendKey(make([]byte, 0, len(key)), schemaID, row); err != nil || !bytes.Equal(again, key) {
		return nil, foreignf("the key is not spelt as ctcast spells it")
	}
	return row, nil
}

// AppendValue appends the framed envelope of an event to dst. It appends
// nothing if it fails.
func (e *Encoder) AppendValue(dst []byte, schemaID int, event *Event) ([]byte, error) {
	if !validOp(event.Op) {
		return dst, fmt.Errorf("%q is not an operation", rune(event.Op))
	}
	out, err := appendFrame(dst, schemaID)
	if err != nil {
		return dst, err
	}
	if out, err = e.appendImage(out, event.Before); err != nil {
		return dst, err
	}
	if out, err = e.appendImage(out, event.After); err != nil {
		return dst, err
	}
	if out, err = e.appendChanged(e.appendFacts(out, event), event); err != nil {
		return dst, err
	}
	return e.appendUnavailable(out, event), nil
}

func validOp(op source.Op) bool {
	return op == source.Create || op == source.Update || op == source.Delete || op == source.Read
}

func (e *Encoder) checkWidth(row source.Row) error {
	if len(row) != len(e.fields) {
		return fmt.Errorf("a row has %d values, and its table %d columns", len(row), len(e.fields))
	}
	return nil
}

func (e *Encoder) appendImage(dst []byte, row source.Row) ([]byte, error) {
	if row == nil {
		return append(dst, nullBranch), nil
	}
	err := e.checkWidth(row)
	dst = append(dst, valueBranch)
	for i := 0; err == nil && i < len(row); i++ {
		dst, err = e.fields[i].append(dst, &row[i])
	}
	return dst, err
}

func (e *Encoder) appendFacts(dst []byte, event *Event) []byte {
	dst = append(dst, e.origin...)
	dst = binary.AppendVarint(dst, event.CommitMillis)
	dst = appendOptional(dst, event.CommitLSN)
	dst = appendOptional(dst, event.ChangeLSN)
	dst = appendBytes(dst, event.Position)
	dst = append(appendCount(dst, 1), byte(event.Op))
	dst = binary.AppendVarint(dst, event.PublishMillis)
	if event.TotalOrder == 0 {
		return append(dst, nullBranch)
	}
	dst = appendBytes(append(dst, valueBranch), event.CommitLSN)
	dst = binary.AppendVarint(dst, event.TotalOrder)
	return binary.AppendVarint(dst, event.TableOrder)
}

func (e *Encoder) appendChanged(dst []byte, event *Event) ([]byte, error) {
	if event.Op != source.Update {
		return append(dst, nullBranch), nil
	}
	dst = append(dst, valueBranch)
	if len(event.Changed) > 0 {
		dst = appendCount(dst, len(event.Changed))
	}
	for _, column := range event.Changed {
		if column < 0 || column >= len(e.fields) {
			return dst, fmt.Errorf("an update changed column %d of a table with %d", column+1, len(e.fields))
		}
		name := e.fields[column].Field
		dst = append(appendCount(dst, len(name)), name...)
	}
	return append(dst, endOfArray), nil
}

// The prefixes of the entries in an envelope's unavailable list.
const (
	beforePrefix = "before."
	afterPrefix  = "after."
)

func (e *Encoder) appendUnavailable(dst []byte, event *Event) []byte {
	if count := countUnavailable(event.Before) + countUnavailable(event.After); count > 0 {
		dst = appendCount(dst, count)
		dst = e.appendUnavailableNames(dst, beforePrefix, event.Before)
		dst = e.appendUnavailableNames(dst, afterPrefix, event.After)
	}
	return append(dst, endOfArray)
}

func countUnavailable(row source.Row) int {
	count := 0
	for i := range row {
		if row[i].State == source.Unavailable {
			count++
		}
	}
	return count
}

func (e *Encoder) appendUnavailableNames(dst []byte, prefix string, row source.Row) []byte {
	for i := range row {
		if row[i].State == source.Unavailable {
			name := e.fields[i].Field
			dst = appendCount(dst, len(prefix)+len(name))
			dst = append(append(dst, prefix...), name...)
		}
	}
	return dst
}

const frameBytes = 5

func appendFrame(dst []byte, schemaID int) ([]byte, error) {
	if schemaID < 0 || schemaID > math.MaxInt32 {
		return dst, fmt.Errorf("the schema id %d does not fit the four bytes of a message's frame", schemaID)
	}
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(schemaID)), nil
}

func splitFrame(message []byte) (schemaID int, data []byte, err error) {
	if len(message) < frameBytes || message[0] != 0 {
		return 0, nil, errors.New("does not start with a zero byte and a schema id")
	}
	return int(binary.BigEndian.Uint32(message[1:])), message[frameBytes:], nil
}
