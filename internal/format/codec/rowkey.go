package codec

import (
	"context"
	"net/url"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// A row key tells a row from the others in its topic. It is the record's key, unless many
// rows share that. Then it is the table's own key together with the shared one. A row that
// moves to another shared key thus gets another row key, so all events of a row key are in
// one partition, and no reader needs an order between partitions.

// rowKeyHeader holds the row key of a flattened delete without a value, if its key is shared.
const rowKeyHeader = "ctcast.row"

// newRowKey returns the row key of a table with a shared key. It is in the values' format,
// so that a row which was read from a value has the same one.
func newRowKey(table *schema.Table, fields []avro.Field) (_ tableKey, err error) {
	own := *table
	own.Key = slices.Clone(table.Identity)
	for _, part := range table.Key {
		if !hasColumn(own.Key, part.Column) {
			own.Key = append(own.Key, part)
		}
	}
	own.Format.Key, own.OriginField = schema.KeyFormat{}, ""
	if own.Format.Encoding != schema.NativeAvro {
		own.Format.Encoding, own.Format.Debezium.NoKeySchemas = schema.DebeziumJSON, true
	}
	codec, err := newKeyCodec(&own, fields)
	return tableKey{codec: codec, parts: own.Key}, err
}

// AppendRowKey is AppendKey for the row key.
func (e *Encoder) AppendRowKey(dst []byte, schemaID int, row source.Row) ([]byte, error) {
	return e.appendKey(&e.rowKey, dst, e.rowKeyID(schemaID), row)
}

// DecodeRowKey is DecodeKey for the row key.
func (e *Encoder) DecodeRowKey(key []byte, schemaID int) (source.Row, error) {
	return e.decodeKey(&e.rowKey, key, e.rowKeyID(schemaID))
}

func (e *Encoder) rowKeyID(schemaID int) int {
	if e.table.Format.Key.Shared {
		return 0
	}
	return schemaID
}

// RowKeyColumns returns the indexes of the row key's columns. There are none if nothing
// tells the table's rows apart.
func (e *Encoder) RowKeyColumns() (columns []int) {
	if e.table.Format.Key.Shared && len(e.table.Identity) == 0 {
		return nil
	}
	for _, part := range e.rowKey.parts {
		columns = append(columns, part.Column)
	}
	return columns
}

// addRowKey gives a delete the row key in a header, if nothing else in its record has that.
func (e *Encoder) addRowKey(h *Headers, event *Event) error {
	format := &e.table.Format
	emptyIsDelete := format.Flatten.Enabled && format.Flatten.Deletes == ""
	if !format.Key.Shared || event.Op != source.Delete || !emptyIsDelete {
		return nil
	}
	key, err := e.AppendRowKey(h.values, 0, event.Before)
	h.add(rowKeyHeader, key)
	return err
}

// deletedRow returns what is known of the row of a flattened delete without a value.
func (r *revision) deletedRow(record *kgo.Record, key source.Row) (source.Row, error) {
	if r.table.Format.Key.Shared {
		return r.DecodeRowKey(headerOf(record, rowKeyHeader), 0)
	}
	return r.widen(&r.key, key), nil
}

// DecodeRow is Decode for a reader that keeps the table's rows. It also returns the row key,
// and the message has that as its Key. The tombstone of a shared key concerns no one row, and
// gives a nil message.
func (r *Reader) DecodeRow(ctx context.Context, record *kgo.Record) (_ *schema.Message, rowKey []byte, _ error) {
	m, known, err := r.decode(ctx, record)
	switch {
	case err != nil || known == nil || !known.table.Format.Key.Shared:
		return m, record.Key, err
	case m.Tombstone:
		return nil, nil, nil
	}
	m.Key, m.KeyColumns = nil, known.rowKeyColumns
	if m.KeyColumns == nil {
		return m, nil, nil
	}
	row := m.After
	if m.Op == source.Delete {
		row = m.Before
	}
	rowKey, err = known.AppendRowKey(nil, 0, row)
	if err != nil {
		return nil, nil, foreignf("it does not say which row it concerns: %w", err)
	}
	for _, part := range known.rowKey.parts {
		m.Key = append(m.Key, row[part.Column])
		// ctcast publishes such an update as a delete and a create, but Debezium does not.
		if m.Before != nil && !sameValue(&m.Before[part.Column], &row[part.Column]) {
			return nil, nil, foreignf("it is a connector's update of the table's own key; load the table again with `ctcast snapshot`")
		}
	}
	return m, rowKey, nil
}

// RecoverRowKey finds the row key of a record with a shared key, for which DecodeRow has
// returned ErrUnknownRevision. It goes by the names of the fields.
func (r *Reader) RecoverRowKey(ctx context.Context, record *kgo.Record) (rowKey []byte, op source.Op, _ error) {
	newest := r.newest()
	read := newest.debeziumKeyColumns
	if newest.debezium == nil {
		read = newest.nativeKeyColumns
	}
	row, op, err := read(ctx, record)
	if err != nil {
		return nil, 0, err
	}
	rowKey, err = newest.AppendRowKey(nil, 0, row)
	if err != nil {
		return nil, 0, foreignf("it does not say which row it concerns: %w", err)
	}
	return rowKey, op, nil
}

// debeziumKeyColumns returns an event's row with only the row key's columns.
func (r *revision) debeziumKeyColumns(ctx context.Context, record *kgo.Record) (source.Row, source.Op, error) {
	image, err := r.payload(ctx, record.Value)
	if err != nil {
		return nil, 0, err
	}
	notes, _ := url.ParseQuery(string(headerOf(record, eventHeader))) // DecodeRow has checked it
	letter := notes.Get("op")
	if !r.table.Format.Flatten.Enabled {
		letter = image.textOf("op")
		side := "after"
		if letter == string(source.Delete) {
			side = "before"
		}
		image = image.child(side)
	}
	row := make(source.Row, len(r.fields))
	for _, part := range r.rowKey.parts {
		row[part.Column], err = r.debezium.cellOf(part.Column).read(image)
		if err != nil {
			return nil, 0, err
		}
	}
	op, err := parseOp(letter)
	return row, op, err
}

// nativeKeyColumns is debeziumKeyColumns for ctcast's own envelope.
func (r *revision) nativeKeyColumns(ctx context.Context, record *kgo.Record) (source.Row, source.Op, error) {
	if r.table.Format.Flatten.Enabled {
		return nil, 0, foreignf("it is a flattened row with other columns")
	}
	m, err := r.native.Decode(ctx, nil, record.Value)
	if err != nil {
		return nil, 0, err
	}
	image := m.After
	if m.Op == source.Delete {
		image = m.Before
	}
	row := make(source.Row, len(r.fields))
	for _, part := range r.rowKey.parts {
		name := r.columns[part.Column].Name
		at := slices.IndexFunc(m.Columns, func(c schema.Column) bool { return c.Name == name })
		if at < 0 || image == nil {
			return nil, 0, foreignf("it has no value of column %q", name)
		}
		row[part.Column] = image[at]
	}
	return row, m.Op, nil
}
