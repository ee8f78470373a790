package codec

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// PartitionOf returns a key's partition, as Kafka's Java client chooses it.
func PartitionOf(key []byte, partitions int) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, partitions))
}

// Keys converts between the values of a table's key and its records' keys, for a reader
// that looks for one. A row here has one value for each of Columns.
type Keys struct {
	// Columns is empty for a table without a key.
	Columns []schema.Column
	// Framed says that a key begins with a schema id.
	Framed bool
	// Encode returns nil for a record without a key.
	Encode func(source.Row) ([]byte, error)
	Decode func(key []byte) (source.Row, error)
}

// Keys returns the keys of the reader's table.
func (r *Reader) Keys(ctx context.Context) (*Keys, error) {
	schemaID, newest := r.schemas.record.KeySchemaID, r.newest()
	if newest == nil {
		return r.nativeKeys(ctx)
	}
	keys := &Keys{Columns: slices.Clone(newest.keyColumns), Framed: newest.table.Format.KeyEncoding().NeedsRegistry(), Decode: newest.readKey}
	for i, part := range newest.key.parts {
		keys.Columns[i].Nullable = part.Nullable
	}
	keys.Encode = func(values source.Row) ([]byte, error) {
		row := newest.widen(&newest.key, values)
		if newest.HasNullKey(row) {
			return nil, nil
		}
		return newest.AppendKey([]byte{}, schemaID, row)
	}
	return keys, nil
}

// nativeKeys goes by the registered schemas, as the state has no revision of such a table.
func (r *Reader) nativeKeys(ctx context.Context) (*Keys, error) {
	record := r.schemas.record
	if record.KeySchemaID == 0 {
		return &Keys{}, nil
	}
	columns, _, err := r.Columns(ctx, record.KeySchemaID, record.ValueSchemaID)
	if err != nil {
		return nil, err
	}
	text, err := r.schemas.Schema(ctx, record.KeySchemaID)
	if err != nil {
		return nil, err
	}
	parsed, err := avro.ParseSchema(text)
	if err != nil {
		return nil, err
	}
	columns = slices.Clone(columns)
	fields := parsed.Fields[:len(columns)]
	codec := &nativeKey{record: &avro.RowCodec{Fields: fields}}
	for i := range fields {
		// A key's schema alone does not say which of its texts are times.
		fields[i].TimeAsText = fields[i].Kind == source.Text && columns[i].Kind != source.Text
		columns[i].Nullable = fields[i].Optional
		fields[i].Column = columns[i].Column
		codec.parts = append(codec.parts, schema.KeyField{Column: i})
	}
	if record.Share.Field != "" {
		codec.origin = avro.AppendBytes(nil, []byte(record.Share.Origin))
	}
	encode := func(values source.Row) ([]byte, error) { return codec.append(nil, record.KeySchemaID, values) }
	return &Keys{Columns: columns, Framed: true, Encode: encode, Decode: codec.read}, nil
}
