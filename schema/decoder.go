package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/source"
)

// ErrForeign means that a key or value is not one that ctcast wrote in the
// expected format, or is damaged. Trying again will not help.
var ErrForeign = errors.New("not a ctcast message")

func foreignf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrForeign, fmt.Errorf(format, args...))
}

// Message is a decoded Kafka record. KeyColumns and Columns are shared between
// messages and must not be changed.
type Message struct {
	// Key has a value for each of KeyColumns. It is nil for a table without a key.
	Key        source.Row
	KeyColumns []Column
	// Tombstone marks the record that follows a delete, which has only a key. A key's schema
	// holds only Avro names and types. So in a tombstone, each column has its Field as its
	// Name and no SQLType, and a time that is written as text has the kind Text.
	Tombstone bool

	Op source.Op
	// Columns are those that the table had when the event was published.
	Columns []Column
	// Before and After have a value for each of Columns, or are nil.
	Before, After source.Row
	// Changed holds the indexes of the columns that an update set.
	Changed []int
	Source  Origin
	// Transaction is zero for a row of a snapshot.
	Transaction Transaction
	PublishTime time.Time
}

// Origin says where and when an event happened.
type Origin struct {
	Connector, Pipeline, Database, Schema, Table string

	CommitTime time.Time
	// CommitLSN and ChangeLSN are empty where the envelope has null.
	CommitLSN, ChangeLSN string
	// Position orders the events of one table: for a key, the greatest wins.
	Position string
}

// Transaction places an event in its source transaction, counting from 1.
type Transaction struct {
	ID                     string
	TotalOrder, TableOrder int64
}

// Schemas finds a schema's text by its id. A Registry is one.
type Schemas interface {
	Schema(ctx context.Context, id int) (string, error)
}

// Decoder reads records in ctcast's own envelope, each by the schema with which
// it was written. It is safe for concurrent use.
type Decoder struct {
	schemas Schemas
	mutex   sync.Mutex
	layouts map[schemaIDs]*layout
}

// absent is the schema id of a null key or value.
const absent = -1

type schemaIDs struct{ key, value int }

// layout is what it takes to read the records of one pair of schemas.
type layout struct {
	key                 *avro.RowCodec
	envelope            *envelopeCodec
	keyColumns, columns []Column
}

// NewDecoder returns a decoder that remembers the schemas that it fetches.
func NewDecoder(schemas Schemas) *Decoder {
	return &Decoder{schemas: schemas, layouts: map[schemaIDs]*layout{}}
}

// Decode reads a record's key and value, and keeps neither. It fails with
// ErrForeign, or with the error of fetching a schema.
func (d *Decoder) Decode(ctx context.Context, key, value []byte) (*Message, error) {
	if key == nil && value == nil {
		return nil, foreignf("the record has neither key nor value")
	}
	if err := avro.CheckRecordSize(key, value); err != nil {
		return nil, foreignf("%w", err)
	}
	valueID, value, err := splitOptionalFrame(value)
	if err != nil {
		return nil, foreignf("the value %w", err)
	}
	keyID, key, err := splitOptionalFrame(key)
	if err != nil {
		return nil, foreignf("the key %w", err)
	}
	l, err := d.layout(ctx, schemaIDs{key: keyID, value: valueID})
	if err != nil {
		return nil, err
	}
	m := &Message{KeyColumns: l.keyColumns, Columns: l.columns, Tombstone: l.envelope == nil}
	if l.key != nil {
		m.Key, key, err = l.key.Read(key)
		if err != nil {
			return nil, foreignf("the key %w", err)
		}
	}
	if l.envelope != nil {
		value, err = l.envelope.read(m, value)
		if err != nil {
			return nil, foreignf("the value %w", err)
		}
	}
	if len(key)+len(value) > 0 {
		return nil, foreignf("the record has more bytes than its schemas describe")
	}
	return m, nil
}

// Columns returns the key's and the row's columns in the records of two schemas,
// as Decode does. A keyID of zero stands for a table without a key.
func (d *Decoder) Columns(ctx context.Context, keyID, valueID int) (key, all []Column, err error) {
	l, err := d.layout(ctx, schemaIDs{key: cmp.Or(keyID, absent), value: valueID})
	if err != nil {
		return nil, nil, err
	}
	return l.keyColumns, l.columns, nil
}

// DecodeKey reads a key alone, such as a tombstone's, with the kinds that its
// columns have in events of the given value schema.
func (d *Decoder) DecodeKey(ctx context.Context, key []byte, valueID int) (source.Row, error) {
	keyID, key, err := avro.SplitFrame(key)
	if err != nil {
		return nil, foreignf("the key %w", err)
	}
	l, err := d.layout(ctx, schemaIDs{key: keyID, value: valueID})
	if err != nil {
		return nil, err
	}
	row, rest, err := l.key.Read(key)
	if err != nil {
		return nil, foreignf("the key %w", err)
	}
	if len(rest) > 0 {
		return nil, foreignf("the key has more bytes than its schema describes")
	}
	return row, nil
}

func splitOptionalFrame(message []byte) (schemaID int, data []byte, err error) {
	if message == nil {
		return absent, nil, nil
	}
	return avro.SplitFrame(message)
}

// layout does not hold the lock while it fetches, so that a slow registry does not delay
// records whose schemas are known.
func (d *Decoder) layout(ctx context.Context, ids schemaIDs) (*layout, error) {
	d.mutex.Lock()
	l := d.layouts[ids]
	d.mutex.Unlock()
	if l != nil {
		return l, nil
	}
	fields, err := d.fetch(ctx, ids.value, false)
	if err != nil {
		return nil, err
	}
	keyFields, err := d.fetch(ctx, ids.key, true)
	if err != nil {
		return nil, err
	}
	l, err = newLayout(keyFields, fields)
	if err != nil {
		return nil, foreignf("%w", err)
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.layouts[ids] = l
	return l, nil
}

func (d *Decoder) fetch(ctx context.Context, id int, isKey bool) ([]avro.Field, error) {
	if id == absent {
		return nil, nil
	}
	text, err := d.schemas.Schema(ctx, id)
	if err != nil {
		return nil, err
	}
	parsed, err := avro.ParseSchema(text)
	switch {
	case err != nil:
		return nil, foreignf("schema %d: %w; check that the topic is ctcast's and the registry the pipeline's", id, err)
	case parsed.IsKey != isKey:
		return nil, foreignf("schema %d is a key where a value belongs, or the reverse; check that the registry is the pipeline's", id)
	case len(parsed.Fields) == 0:
		return nil, foreignf("schema %d has no columns", id)
	}
	return parsed.Fields, nil
}

func newLayout(keyFields, fields []avro.Field) (*layout, error) {
	for i := range keyFields {
		// Only the envelope's schema knows a column's name and SQL type.
		key := &keyFields[i]
		if described := avro.FindField(fields, key.Field); described != nil && described.Type() == key.Type() {
			key.Column, key.TimeAsText = described.Column, described.TimeAsText
		}
	}
	l := &layout{keyColumns: columnsOf(keyFields), columns: columnsOf(fields)}
	var keyErr, envelopeErr error
	if keyFields != nil {
		l.key, keyErr = avro.NewRowCodec(keyFields)
	}
	if fields != nil {
		l.envelope, envelopeErr = newEnvelopeCodec(fields)
	}
	return l, errors.Join(keyErr, envelopeErr)
}

func columnsOf(fields []avro.Field) []Column {
	var columns []Column
	for i := range fields {
		columns = append(columns, Column{Column: fields[i].Column, Field: fields[i].Field})
	}
	return columns
}
