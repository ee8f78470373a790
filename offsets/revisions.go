package offsets

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/schema"
)

// Records returns a reader of the table's records, in whichever format they
// are. It reads the pipeline's state again when it meets newer columns.
func (t *Table) Records(decoder *schema.Decoder, opts []kgo.Opt, pipeline string) (*schema.Reader, error) {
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
