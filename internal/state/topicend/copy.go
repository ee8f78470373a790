package topicend

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
)

// CheckCopy reads the whole of a topic that looks like a copy, and fails if it lacks or
// repeats events. It reports false if the topic is the original. It cannot find missing
// events in a topic that may have been compacted.
func (c Cluster) CheckCopy(ctx context.Context, pipeline string, e Evidence) (isCopy bool, _ error) {
	findings, err := c.Verify(ctx, pipeline, []Evidence{e})
	if err != nil {
		return false, err
	}
	found := findings[e.ID()]
	if !errors.Is(found.Mismatch, ErrCopy) {
		return false, found.Mismatch
	}
	configs, err := kafka.Configs(ctx, c.Client, e.Topic)
	if err != nil {
		return true, err
	}
	counts, positions := map[int32]int64{}, map[int32]schema.Position{}
	oldest, claim := time.Now(), codec.NewClaim(e.Share)
	err = kafka.Read(ctx, c.Client, found.Spans, func(record *kgo.Record) error {
		if !claim.Covers(record) {
			return nil
		}
		counts[record.Partition]++
		if record.Timestamp.Before(oldest) {
			oldest = record.Timestamp
		}
		// A position's Part orders only the events of one key, so it is left out here.
		position := schema.Position(codec.PositionOf(record)).Place()
		if position < positions[record.Partition] {
			return fmt.Errorf("the events in partition %d of topic %s are out of order at offset %d, so the copy has duplicates or aborted records",
				record.Partition, e.Topic, record.Offset)
		}
		positions[record.Partition] = position
		return nil
	})
	if err != nil {
		return true, err
	}
	lag, _ := strconv.ParseInt(configs["min.compaction.lag.ms"], 10, 64) // a missing setting counts as zero
	compacted := strings.Contains(configs["cleanup.policy"], "compact") && time.Since(oldest).Milliseconds() >= lag
	for _, span := range found.Spans {
		count, total := counts[span.Partition], e.Ends[span.Partition].Total
		differs := count > total || count < total && !compacted
		if total > 0 && differs {
			return true, fmt.Errorf("partition %d of topic %s has %d records, but %d were published to it", span.Partition, e.Topic, count, total)
		}
	}
	return true, nil
}
