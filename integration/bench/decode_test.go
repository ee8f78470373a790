package bench_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// step is what a record says of a row, in the letters of contents.history.
type step struct {
	id           int
	op, quantity byte
}

type decoder func(*kgo.Record) (step, error)

func tombstone(id int) step { return step{id, '-', '-'} }

// decodeJSON searches Debezium's envelope, in which after follows before.
func decodeJSON(record *kgo.Record) (step, error) {
	id, err := strconv.Atoi(string(bytes.TrimSuffix(bytes.TrimPrefix(record.Key, []byte(`{"id":`)), []byte("}"))))
	if err != nil || record.Value == nil {
		return tombstone(id), err
	}
	op, quantity := byteAfterLast(record.Value, `"op":"`), byteAfterLast(record.Value, `"quantity":`)
	if op == 0 || quantity == 0 {
		return step{}, errors.New("the value is not an envelope")
	}
	return step{id, op, quantity}, nil
}

func byteAfterLast(text []byte, marker string) (last byte) {
	for {
		_, rest, _ := bytes.Cut(text, []byte(marker))
		if len(rest) == 0 {
			return last
		}
		text, last = rest, rest[0]
	}
}

// Reading with these schemas skips every other field.
const (
	keySchema      = `{"type":"record","name":"Key","fields":[{"name":"id","type":"int"}]}`
	envelopeSchema = `{"type":"record","name":"Envelope","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","fields":[{"name":"quantity","type":["null","int"]}]}]},
		{"name":"after","type":["null","Value"]},{"name":"op","type":"string"}]}`
)

type avroKey struct {
	ID int `avro:"id"`
}

type avroImage struct {
	Quantity *int32 `avro:"quantity"`
}

type avroEnvelope struct {
	Before *avroImage `avro:"before"`
	After  *avroImage `avro:"after"`
	Op     string     `avro:"op"`
}

func newAvroDecoder(ctx context.Context, registry *sr.Client) decoder {
	readKey := avroPart[avroKey](ctx, registry, keySchema)
	readEnvelope := avroPart[avroEnvelope](ctx, registry, envelopeSchema)
	return func(record *kgo.Record) (step, error) {
		key, err := readKey(record.Key)
		if err != nil || record.Value == nil {
			return tombstone(key.ID), err
		}
		envelope, err := readEnvelope(record.Value)
		if err != nil {
			return step{}, err
		}
		image := cmp.Or(envelope.After, envelope.Before)
		if image == nil || image.Quantity == nil || len(envelope.Op) != 1 {
			return step{}, errors.New("the envelope lacks its operation or quantity")
		}
		return step{key.ID, envelope.Op[0], byte('0' + *image.Quantity)}, nil
	}
}

// avroPart returns a function that reads the fields of wanted from a framed record.
func avroPart[T avroKey | avroEnvelope](ctx context.Context, registry *sr.Client, wanted string) func([]byte) (T, error) {
	resolved := map[int]*avro.Schema{}
	return func(framed []byte) (part T, err error) {
		id, body, err := new(sr.ConfluentHeader).DecodeID(framed)
		if err != nil {
			return part, err
		}
		if resolved[id] == nil {
			if resolved[id], err = resolve(ctx, registry, id, wanted); err != nil {
				return part, fmt.Errorf("schema %d: %w", id, err)
			}
		}
		_, err = resolved[id].Decode(body, &part)
		return part, err
	}
}

func resolve(ctx context.Context, registry *sr.Client, id int, wanted string) (*avro.Schema, error) {
	registered, err := registry.SchemaByID(ctx, id)
	if err != nil {
		return nil, err
	}
	writer, err := avro.Parse(registered.Schema)
	if err != nil {
		return nil, err
	}
	return avro.Resolve(writer, avro.MustParse(wanted))
}
