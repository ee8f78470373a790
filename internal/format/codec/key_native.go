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
	// origin follows the columns in a shared topic.
	origin []byte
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
	k := &nativeKey{parts: table.Key, record: record}
	if field := table.OriginField; field != "" {
		keyFields = append(keyFields, avro.Field{Field: field, Column: source.Column{Name: field, Kind: source.Text}})
		k.origin = avro.AppendBytes(nil, []byte(table.Origin))
	}
	k.schemaText = avro.KeySchema(table.Topic, keyFields)
	return k, err
}

func (k *nativeKey) schema() string   { return k.schemaText }
func (k *nativeKey) spelling() string { return k.schemaText }

func (k *nativeKey) append(dst []byte, schemaID int, row source.Row) ([]byte, error) {
	dst, err := avro.AppendFrame(dst, schemaID)
	for i := 0; err == nil && i < len(k.parts); i++ {
		dst, err = k.record.Fields[i].Append(dst, &row[k.parts[i].Column])
	}
	return append(dst, k.origin...), err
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
