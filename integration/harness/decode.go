package harness

import (
	"context"
	"fmt"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// decoder reads Confluent-framed Avro with the schemas that the registry has.
type decoder struct {
	registry *sr.Client
	codecs   map[int]*goavro.Codec
}

func newDecoder(registry *sr.Client) decoder {
	return decoder{registry: registry, codecs: map[int]*goavro.Codec{}}
}

func (d decoder) decode(ctx context.Context, record *kgo.Record) (Event, error) {
	event := Event{Record: record, Tombstone: record.Value == nil}
	for _, header := range record.Headers {
		if header.Key == "ctcast.position" {
			event.Position = string(header.Value)
		}
	}
	var err error
	event.Key, event.KeySchemaID, err = d.record(ctx, record.Key)
	if err != nil {
		return event, fmt.Errorf("key: %w", err)
	}
	var envelope Row
	envelope, event.ValueSchemaID, err = d.record(ctx, record.Value)
	if err != nil {
		return event, fmt.Errorf("value: %w", err)
	}
	event.Op, _ = envelope["op"].(string)
	event.Before, _ = envelope["before"].(Row)
	event.After, _ = envelope["after"].(Row)
	event.Source, _ = envelope["source"].(Row)
	event.Transaction, _ = envelope["transaction"].(Row)
	event.PublishMillis = envelope.Int("ts_ms")
	event.Changed, event.Unavailable = texts(envelope["changed"]), texts(envelope["unavailable"])
	return event, nil
}

func (d decoder) record(ctx context.Context, framed []byte) (Row, int, error) {
	if framed == nil {
		return nil, 0, nil
	}
	id, body, err := new(sr.ConfluentHeader).DecodeID(framed)
	if err != nil {
		return nil, 0, err
	}
	codec, err := d.codec(ctx, id)
	if err != nil {
		return nil, 0, err
	}
	native, rest, err := codec.NativeFromBinary(body)
	if err != nil {
		return nil, 0, err
	}
	fields, isRecord := native.(map[string]any)
	if !isRecord || len(rest) > 0 {
		return nil, 0, fmt.Errorf("want one record of schema %d, got a %T and %d more bytes", id, native, len(rest))
	}
	return toRow(fields), id, nil
}

func (d decoder) codec(ctx context.Context, id int) (*goavro.Codec, error) {
	if codec := d.codecs[id]; codec != nil {
		return codec, nil
	}
	schema, err := d.registry.SchemaByID(ctx, id)
	if err == nil {
		d.codecs[id], err = goavro.NewCodec(schema.Schema)
	}
	return d.codecs[id], err
}

// toRow unwraps a record's unions, which goavro gives as maps with one entry.
// The only records with one field are a key and a row image, and neither is
// the direct value of a field.
func toRow(fields map[string]any) Row {
	for name, value := range fields {
		if union, ok := value.(map[string]any); ok && len(union) == 1 {
			for _, branch := range union {
				value = branch
			}
		}
		if record, ok := value.(map[string]any); ok {
			value = toRow(record)
		}
		fields[name] = value
	}
	return fields
}

// texts converts an array of strings, and keeps null apart from empty.
func texts(value any) []string {
	items, ok := value.([]any)
	if !ok {
		return nil
	}
	converted := make([]string, len(items))
	for i, item := range items {
		converted[i] = fmt.Sprint(item)
	}
	return converted
}
