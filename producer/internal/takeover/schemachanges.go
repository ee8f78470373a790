package takeover

import (
	"bytes"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/side"
	"github.com/ctcast/ctcast/source"
)

// findDescriptions returns what the connector has told its topic of schema changes about a
// table: the columns at its offset, and perhaps already those of a later capture.
func (x *examiner) findDescriptions(ctx context.Context, f *feed.Feed, origin *source.Table) (offsets.Announced, error) {
	topic := x.pipeline.Side.SchemaChangeTopic()
	if !x.topics[topic].Exists {
		return offsets.Announced{}, nil
	}
	told := offsets.Announced{Topic: topic, Digests: []string{side.Digest(f.Capture.Declarations())}}
	newest := &origin.Captures[len(origin.Captures)-1]
	if newest.ID == f.Capture.ID || newest.Fault != nil {
		return told, nil
	}
	columns := newest.Declarations()
	id, description := f.Encoder.SchemaChangeParts(columns)
	ahead := false
	err := kafka.Read(ctx, x.client, x.spansOf(topic), func(record *kgo.Record) error {
		if bytes.Contains(record.Value, id) {
			ahead = bytes.Contains(record.Value, description)
		}
		return nil
	})
	if ahead {
		told.Digests = slices.Compact(append(told.Digests, side.Digest(columns)))
	}
	return told, err
}
