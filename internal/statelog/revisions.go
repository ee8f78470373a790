package statelog

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// RecordReader returns a reader of a table's records, in whichever format they
// are. It reads the pipeline's state again when it meets newer columns.
func RecordReader(decoder *codec.Decoder, opts []kgo.Opt, pipeline string, t *offsets.Table) (*codec.Reader, error) {
	topic := t.Topic
	return decoder.Reader(t.Revisions, func(ctx context.Context) ([]schema.Table, error) {
		state, err := Read(ctx, opts, pipeline)
		if err != nil {
			return nil, err
		}
		for i := range state.Tables {
			if state.Tables[i].Topic == topic {
				return state.Tables[i].Revisions, nil
			}
		}
		return nil, nil
	})
}
