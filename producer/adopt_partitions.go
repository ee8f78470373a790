package producer

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
)

// adoptPartitions keeps an adopted topic's keys in their partitions, although it
// may have been given more since they were written. Those would be its last, and empty.
func (s *session) adoptPartitions(ctx context.Context, b *binding, f *feed) error {
	used := 0
	for _, last := range b.table.topic.found.Lasts {
		used = max(used, int(last.Partition)+1)
	}
	if !f.keyed() || used >= f.partitions {
		return nil
	}
	var counts []int
	for count := used; count <= f.partitions; count++ {
		counts = append(counts, count)
	}
	err := kafka.Read(ctx, s.cfg.Kafka, b.spans, func(record *kgo.Record) error {
		if len(counts) == 1 {
			return kafka.ErrEndSpan
		}
		moves := func(count int) bool { return partitionOf(record.Key, count) != record.Partition }
		// A record that no count explains is another producer's.
		if fitting := slices.DeleteFunc(slices.Clone(counts), moves); record.Key != nil && len(fitting) > 0 {
			counts = fitting
		}
		return nil
	})
	if err != nil {
		return topicError(err)
	}
	f.partitions = slices.Max(counts)
	b.record.Partitions = f.partitions
	return nil
}
