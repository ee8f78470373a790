package bench_test

import (
	"context"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/harness"
)

const largeValueSize = 400_000

// size returns how many events the replay benchmark publishes.
func size(testing.TB) int { return 4 * *sizeFlag }

// avroReader decodes whole records with goavro, as a baseline for replay.
type avroReader struct {
	registry *sr.Client
	codecs   map[int]*goavro.Codec
}

func (r avroReader) decode(ctx context.Context, framed []byte) (harness.Row, error) {
	id, body, err := new(sr.ConfluentHeader).DecodeID(framed)
	if err != nil {
		return nil, err
	}
	if r.codecs[id] == nil {
		schema, err := r.registry.SchemaByID(ctx, id)
		if err != nil {
			return nil, err
		}
		if r.codecs[id], err = goavro.NewCodec(schema.Schema); err != nil {
			return nil, err
		}
	}
	native, _, err := r.codecs[id].NativeFromBinary(body)
	fields, _ := native.(map[string]any)
	return fields, err
}
