package codec

import (
	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// nativeKey is the key of ctcast's own format: an Avro record of its columns.
type nativeKey struct {
	parts      []schema.KeyField
	record     *avro.RowCodec
	schemaText string
}

func newNativeKey(table *schema.Table, fields []avro.Field) (*nativeKey, error) {
	keyFields := make([]avro.Field, len(table.Key))
	for i, part := range table.Key {
		keyFields[i] = fields[part.Column]
		keyFields[i].Optional = part.Nullable
		if table.Format.Encoding != schema.NativeAvro {
			keyFields[i].Field = avro.Name(keyFields[i].Field) // Debezium's names need not be Avro's
		}
	}
	record, err := avro.NewRowCodec(keyFields)
	return &nativeKey{parts: table.Key, record: record, schemaText: avro.KeySchema(table.Topic, keyFields)}, err
}

func (k *nativeKey) schema() string   { return k.schemaText }
func (k *nativeKey) spelling() string { return k.schemaText }

func (k *nativeKey) append(dst []byte, schemaID int, row source.Row) ([]byte, error) {
	dst, err := avro.AppendFrame(dst, schemaID)
	for i := 0; err == nil && i < len(k.parts); i++ {
		dst, err = k.record.Fields[i].Append(dst, &row[k.parts[i].Column])
	}
	return dst, err
}

func (k *nativeKey) read(key []byte) (values source.Row, err error) {
	_, key, err = avro.SplitFrame(key)
	if err == nil {
		values, _, err = k.record.Read(key)
	}
	if err != nil {
		return nil, foreignf("the key %w", err)
	}
	return values, nil
}
