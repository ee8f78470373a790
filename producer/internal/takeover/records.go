package takeover

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
)

var errNotDebezium = errors.New("it is not what Debezium writes with these settings; check the converters and transforms, in the worker's properties too")

func (x *examiner) newReader() *codec.ConnectorReader {
	return codec.NewConnectorReader(x.format, x.pipeline.Registry)
}

func readRecord(ctx context.Context, reader *codec.ConnectorReader, record *kgo.Record) (codec.ConnectorRecord, error) {
	fields, err := reader.Read(ctx, record.Value)
	switch {
	case errors.Is(err, schema.ErrForeign):
		return fields, notDebezium(record)
	case err != nil:
		return fields, fmt.Errorf("%s: its schema cannot be had: %w; check --registry", describeRecord(record), err)
	}
	return fields, nil
}

// schemaIDOf returns zero for a key that lacks Confluent's framing.
func schemaIDOf(key []byte) int {
	id, _, _ := avro.SplitFrame(key)
	return id
}

func notDebezium(record *kgo.Record) error {
	return fmt.Errorf("%s: %w", describeRecord(record), errNotDebezium)
}

func describeRecord(record *kgo.Record) string {
	return fmt.Sprintf("the record at offset %d of partition %d of topic %s", record.Offset, record.Partition, record.Topic)
}
