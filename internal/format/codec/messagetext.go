package codec

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// MessageText returns an outbox message's key and value for a person to read: text and
// JSON as they are, Avro as JSON, and other bytes as hex. Nil stays nil.
func (d *Decoder) MessageText(ctx context.Context, record *kgo.Record, outbox offsets.Outbox) (key, value []byte, err error) {
	key, err = d.textOf(ctx, record.Key, outbox.KeyForm)
	if err != nil {
		return nil, nil, err
	}
	value, err = d.textOf(ctx, record.Value, outbox.ValueForm)
	return key, value, err
}

// textOf takes a form of MessageEncoder.Forms.
func (d *Decoder) textOf(ctx context.Context, data []byte, form string) ([]byte, error) {
	if data == nil || form == "string" || strings.HasPrefix(form, "JSON") {
		return data, nil
	}
	if strings.HasPrefix(form, "Avro") {
		text, err := d.avroAsJSON(ctx, data)
		if !errors.Is(err, schema.ErrForeign) {
			return text, err
		}
	}
	return hex.AppendEncode([]byte("0x"), data), nil
}

func (d *Decoder) avroAsJSON(ctx context.Context, message []byte) ([]byte, error) {
	id, data, err := avro.SplitFrame(message)
	if err != nil {
		return nil, foreignf("it %w", err)
	}
	read, err := d.messages.readerOf(ctx, id)
	if err != nil {
		return nil, err
	}
	w := avro.Wire{Data: data}
	text, err := json.Marshal(read(&w))
	if rest, damaged := w.Rest(); err != nil || damaged != nil || len(rest) > 0 {
		return nil, foreignf("it %w", avro.ErrDamaged)
	}
	return text, nil
}

// SideText returns the value of a record in a side topic, such as that of schema changes, as
// one line of JSON without its schema. It fails with schema.ErrForeign for any other value.
func (d *Decoder) SideText(ctx context.Context, value []byte) ([]byte, error) {
	if _, _, err := avro.SplitFrame(value); err == nil {
		return d.avroAsJSON(ctx, value)
	}
	var wrapped struct{ Payload json.RawMessage }
	if json.Unmarshal(value, &wrapped) != nil {
		return nil, foreignf("it is neither Avro nor a JSON object")
	}
	if wrapped.Payload == nil {
		wrapped.Payload = value
	}
	return json.Marshal(wrapped.Payload)
}
