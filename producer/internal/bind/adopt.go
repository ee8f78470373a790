package bind

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
)

// riseAboveTopic gives a table that starts again in a topic with records a generation and
// a revision above theirs. A restored state, or another writer, may have left higher ones.
func (b *binding) riseAboveTopic(ctx context.Context) error {
	var generation uint32
	claim := codec.NewClaim(b.draft.Record.Share)
	note := func(record *kgo.Record) error {
		if !claim.Covers(record) {
			return nil
		}
		generation = max(generation, codec.GenerationOf(record))
		// A number that the topic already has must not come to mean other columns.
		b.feed.FirstRevision = max(b.feed.FirstRevision, codec.RevisionOf(record))
		return nil
	}
	var unread []kafka.Span
	for _, last := range b.found.Lasts {
		_ = note(last) // which cannot fail
		// Positions are known to rise only where every record was counted as it was written.
		if b.found.Ends[last.Partition].Total == 0 {
			unread = append(unread, b.found.Spans[last.Partition])
		}
	}
	// The other tables wait meanwhile, so a large topic is read only as far back as time allows.
	const patience = 10 * time.Second
	for back := int64(256); len(unread) > 0; back *= 2 {
		var stretches []kafka.Span
		stretches, unread = kafka.CutEnds(unread, back)
		if err := kafka.Read(ctx, b.client, stretches, note); err != nil {
			return fault.FromTopic(err)
		}
		if time.Since(b.foundAt) > patience {
			break
		}
	}
	b.draft.RiseAbove(generation)
	return nil
}

// avoidTakenRevision numbers an adopted table anew if it changed while there was no
// state. Then ctcast's last records in its topic have its number, but another schema.
func (b *binding) avoidTakenRevision(ctx context.Context) error {
	f := b.feed
	var lasts []kafka.Span
	for _, last := range b.found.Lasts {
		if codec.GenerationOf(last) > 0 && codec.RevisionOf(last) == f.Described.Revision {
			lasts = append(lasts, kafka.Span{Topic: f.Topic, Partition: last.Partition, From: last.Offset, To: last.Offset + 1})
		}
	}
	taken := false
	err := kafka.Read(ctx, b.client, lasts, func(record *kgo.Record) error {
		taken = taken || record.Value != nil && !f.Encoder.HasSchema(record.Value, f.ValueID)
		return nil
	})
	if err != nil || !taken {
		return fault.FromTopic(err)
	}
	f.FirstRevision++
	return b.feeds.AddEncoder(f, &b.draft.Record)
}

// adoptTopic plans a load into a topic that has records, if their keys will compact with the table's.
func (b *binding) adoptTopic(ctx context.Context) error {
	f := b.feed
	b.draft.Adopt()
	if !f.Keyed() {
		return nil
	}
	for _, last := range b.found.Lasts {
		if _, err := f.Encoder.DecodeKey(last.Key, f.KeyID); err != nil {
			return fault.Holdf("the keys in topic %s have another schema than the table's; %s", f.Topic, feed.NewKeyRemedy(&b.draft.Record))
		}
	}
	return b.adoptPartitions(ctx)
}

// adoptPartitions keeps an adopted topic's keys in their partitions, although it may
// have been given more since they were written. Those would be its last, and empty.
func (b *binding) adoptPartitions(ctx context.Context) error {
	used, claim := 0, codec.NewClaim(b.draft.Record.Share)
	for _, last := range b.found.Lasts {
		used = max(used, int(last.Partition)+1)
	}
	if used >= b.feed.Partitions {
		return nil
	}
	var counts []int
	for count := used; count <= b.feed.Partitions; count++ {
		counts = append(counts, count)
	}
	err := kafka.Read(ctx, b.client, b.found.Spans, func(record *kgo.Record) error {
		if len(counts) == 1 {
			return kafka.ErrEndSpan
		}
		moves := func(count int) bool { return codec.PartitionOf(record.Key, count) != record.Partition }
		// A record that no count explains is another producer's.
		if fitting := slices.DeleteFunc(slices.Clone(counts), moves); record.Key != nil && len(fitting) > 0 && claim.Covers(record) {
			counts = fitting
		}
		return nil
	})
	if err != nil {
		return fault.FromTopic(err)
	}
	b.feed.Partitions = slices.Max(counts)
	b.draft.Record.Partitions = b.feed.Partitions
	return nil
}
