package consume

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
)

// lastRecords returns the last committed record of each span, or nil for one that
// has none. It looks further back until it has passed markers and aborted records.
// No two spans may be of one partition.
func lastRecords(ctx context.Context, opts []kgo.Opt, spans []kafka.Span) ([]*kgo.Record, error) {
	const growth = 16
	lasts, places := make([]*kgo.Record, len(spans)), make(map[place]int, len(spans))
	for i, span := range spans {
		places[place{span.Topic, span.Partition}] = i
	}
	for searched, back := int64(0), int64(growth); ; searched, back = back, back*growth {
		var tails []kafka.Span
		for i, span := range spans {
			span.From, span.To = max(span.From, span.To-back), span.To-searched
			if lasts[i] == nil && !span.Empty() {
				tails = append(tails, span)
			}
		}
		if len(tails) == 0 {
			return lasts, nil
		}
		err := kafka.Read(ctx, opts, tails, func(record *kgo.Record) error {
			lasts[places[place{record.Topic, record.Partition}]] = record
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
}
