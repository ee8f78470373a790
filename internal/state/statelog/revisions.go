package statelog

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
)

// RecordReader returns a reader of a table's records, in whichever format they are.
// It refuses a schema id that does not mean what the pipeline's state says, and
// reads that state again when it meets a newer id or revision.
func RecordReader(decoder *codec.Decoder, client *kgo.Client, pipeline string, t *offsets.Table) (*codec.Reader, error) {
	id := t.ID()
	return decoder.Reader(t, func(ctx context.Context, enough func(*offsets.Table) bool) (record *offsets.Table, _ error) {
		r := NewReader(client, pipeline)
		// An event can be visible a moment before the state that was committed
		// with it, so the second read waits for open transactions.
		for _, list := range []spanLister{kafka.StableSpans, kafka.Spans} {
			state, err := r.read(ctx, list)
			if err != nil {
				return nil, err
			}
			record = cmp.Or(state.Find(id), record)
			if record != nil && enough(record) {
				break
			}
		}
		return record, nil
	})
}
