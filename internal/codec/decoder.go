package codec

import (
	"context"
	"fmt"
	"sync"

	"github.com/ctcast/ctcast/internal/avro"
	"github.com/ctcast/ctcast/schema"
)

// Decoder adds Readers for the other formats to the decoder of ctcast's own
// envelope. It is safe for concurrent use.
type Decoder struct {
	*schema.Decoder
	schemas schema.Schemas
	mutex   sync.Mutex
	codecs  map[int]avroReader
}

// NewDecoder returns a decoder that remembers the schemas that it fetches.
func NewDecoder(schemas schema.Schemas) *Decoder {
	return &Decoder{Decoder: schema.NewDecoder(schemas), schemas: schemas, codecs: map[int]avroReader{}}
}

func foreignf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", schema.ErrForeign, fmt.Errorf(format, args...))
}

// readFramed reads Avro by the schema with which it was written.
func (d *Decoder) readFramed(ctx context.Context, message []byte) (payload, error) {
	id, data, err := avro.SplitFrame(message)
	if err != nil {
		return nil, foreignf("it %w", err)
	}
	d.mutex.Lock()
	codec := d.codecs[id]
	d.mutex.Unlock()
	if codec == nil {
		text, err := d.schemas.Schema(ctx, id)
		if err != nil {
			return nil, err
		}
		if codec, err = newAvroReader(text); err != nil {
			return nil, err
		}
		d.mutex.Lock()
		d.codecs[id] = codec
		d.mutex.Unlock()
	}
	return codec.payload(data)
}
