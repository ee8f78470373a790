package topicreader

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Event is a decoded record and where it was read. A tombstone becomes a delete with
// the table's newest columns, all of them unavailable except the key's.
type Event struct {
	*schema.Message
	Table     *Table
	Partition int32
	Offset    int64
	// RawKey is equal for the events of one row, and empty only for a table without a key.
	RawKey string
	// Bytes estimates the memory that the event holds.
	Bytes int
	// witness identifies the event's last record: its tombstone, if it has one.
	witness Witness
}

// Row returns the row as the event leaves it, or as it was before a delete.
func (e *Event) Row() source.Row {
	if e.Op == source.Delete {
		return e.Before
	}
	return e.After
}

// decodeRun decodes a run's records. If one fails, it returns the events before it too.
func (c *Client) decodeRun(ctx context.Context, r *run) ([]Event, error) {
	t := r.part.Table
	events := make([]Event, 0, len(r.records))
	for _, record := range r.records {
		empty := record.Key == nil && record.Value == nil && codec.PositionOf(record) == nil
		if empty && len(t.Revisions) > 0 {
			continue // Debezium writes a tombstone after each delete, even one without a key.
		}
		message, rowKey, err := c.decode(ctx, t, record)
		if message == nil && err == nil {
			continue
		}
		if err == nil {
			err = t.guard.CheckWriter(record, message)
		} else if errors.Is(err, schema.ErrForeign) && t.guard.MaySkip(record) {
			continue
		}
		if err != nil {
			return events, t.At(record.Partition, record.Offset, err)
		}
		values := len(message.Key) + len(message.Before) + len(message.After)
		events = append(events, Event{
			Message: message, Table: t, Partition: record.Partition, Offset: record.Offset, witness: witnessOf(record, record.Offset+1),
			RawKey: rawKeyOf(rowKey),
			Bytes:  int(unsafe.Sizeof(Event{})+unsafe.Sizeof(*message)+uintptr(values)*unsafe.Sizeof(source.Value{})) + len(record.Value),
		})
	}
	r.records = nil
	return events, nil
}

// rawKeyOf gives the empty text, which a bare key may be, a byte that no text has.
func rawKeyOf(rowKey []byte) string {
	if rowKey != nil && len(rowKey) == 0 {
		return "\xff"
	}
	return string(rowKey)
}

// decode returns no message for a record that concerns no one row.
func (c *Client) decode(ctx context.Context, t *Table, record *kgo.Record) (_ *schema.Message, rowKey []byte, _ error) {
	native := len(t.Revisions) == 0
	nullSharedKey := t.SharedKey && record.Key == nil
	keyHasSchemaID := native || t.KeySchemaID != 0 && !nullSharedKey
	if keyHasSchemaID && keySchemaOf(record) != t.KeySchemaID {
		return nil, nil, fmt.Errorf("%w: its key does not have the table's schema; something else writes to topic %s", schema.ErrForeign, t.Topic)
	}
	if native && record.Value == nil && record.Key != nil {
		key, err := t.records.DecodeKey(ctx, record.Key, t.ValueSchemaID)
		if err != nil {
			return nil, nil, err
		}
		return t.tombstone(record, key), record.Key, nil
	}
	message, rowKey, err := t.records.DecodeRow(ctx, record)
	switch {
	case message == nil:
		return nil, nil, err
	case message.Tombstone:
		return t.tombstone(record, message.Key), rowKey, nil
	case native && string(codec.PositionOf(record)) != message.Source.Position:
		return nil, nil, fmt.Errorf("%w: its ctcast.position header is missing or wrong; something else writes to topic %s", schema.ErrForeign, t.Topic)
	case message.Op == source.Delete && message.Before == nil, message.Op != source.Delete && message.After == nil:
		return nil, nil, fmt.Errorf("%w: it lacks the row that its operation needs", schema.ErrForeign)
	}
	return message, rowKey, nil
}

// keySchemaOf returns zero for a null key, and -1 for one without a schema.
func keySchemaOf(record *kgo.Record) int {
	const framingBytes = 5
	switch {
	case record.Key == nil:
		return 0
	case len(record.Key) < framingBytes || binary.BigEndian.Uint32(record.Key[1:]) == 0:
		return -1
	}
	return int(binary.BigEndian.Uint32(record.Key[1:]))
}

func (t *Table) tombstone(record *kgo.Record, key source.Row) *schema.Message {
	before := make(source.Row, len(t.Columns))
	for i, column := range t.Columns {
		before[i].State = source.Unavailable
		if k := IndexOf(t.KeyColumns, column.Field); k >= 0 {
			before[i] = key[k]
		}
	}
	return &schema.Message{
		Tombstone: true, Op: source.Delete, Key: key, KeyColumns: t.KeyColumns, Columns: t.Columns, Before: before,
		Source: schema.Origin{CommitTime: record.Timestamp.UTC(), Position: string(codec.PositionOf(record))}, PublishTime: record.Timestamp.UTC(),
	}
}

// IndexOf returns the index of the column with an Avro field, or -1.
func IndexOf(columns []schema.Column, field string) int {
	return slices.IndexFunc(columns, func(c schema.Column) bool { return c.Field == field })
}
