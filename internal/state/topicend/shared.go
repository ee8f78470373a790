package topicend

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
)

// In a shared topic, a table's evidence describes only its own records. Its last one may lie
// anywhere among those of other tables, so it has to be searched for.
//
// A lost record is always noticed. One that the state does not know is looked for in two
// stretches, so that an idle table in a busy topic does not cost a read of all of it.
const (
	// searchedAtEnd is the stretch at the end of each partition, in offsets.
	searchedAtEnd = 100_000
	// searchedAfterLast is the stretch after the last record that the state knows.
	searchedAfterLast = 1000
)

// sharedPatience is how long a table that lacks evidence waits for other writers' transactions.
// Any other table need not wait, so a pipeline that has died holds up no neighbour's start.
const sharedPatience = 5 * time.Second

// ownPartition is a partition of a shared topic, as far as it concerns one table.
type ownPartition struct {
	*partition
	claim codec.Claim
	// end is zero if the state knows no record of the table there.
	end offsets.End
	// floor is where the search for the table's last record may stop.
	floor int64
}

// lookShared is look and lookCloser for tables that share their topics.
func (c Cluster) lookShared(ctx context.Context, shared []*comparison) error {
	if len(shared) == 0 {
		return nil
	}
	names := make([]string, len(shared))
	for i, t := range shared {
		names[i] = t.Topic
	}
	c.Patience = 0
	if slices.ContainsFunc(shared, func(t *comparison) bool { return !t.knowsOffsets() }) {
		c.Patience = sharedPatience
	}
	whole, err := c.measure(ctx, slices.Compact(slices.Sorted(slices.Values(names))), true)
	if err != nil {
		return err
	}
	var readable []*ownPartition
	for _, t := range shared {
		for _, p := range whole {
			if p.Topic != t.Topic {
				continue
			}
			own := t.ownPart(*p)
			t.partitions = append(t.partitions, own.partition)
			if !own.open {
				readable = append(readable, own)
			}
		}
	}
	if err := c.findOwnLasts(ctx, readable); err != nil {
		return err
	}
	if err := c.findHiddenLasts(ctx, doubtfulOf(readable)); err != nil {
		return err
	}
	return c.findKnownLasts(ctx, doubtfulOf(readable))
}

// doubtfulOf returns the partitions that have not been seen to end as the state says.
func doubtfulOf(all []*ownPartition) []*ownPartition {
	return slices.DeleteFunc(slices.Clone(all), func(p *ownPartition) bool { return p.end.Count == 0 || p.endsWith(p.end) })
}

func (t *comparison) knowsOffsets() bool {
	return t.TopicID != "" && t.Ends != nil && kafka.SameID(t.TopicID, t.topic.ID)
}

func (t *comparison) ownPart(p partition) *ownPartition {
	own := &ownPartition{partition: &p, claim: codec.NewClaim(t.Share)}
	if t.knowsOffsets() {
		own.end = t.Ends[p.Partition]
		own.floor = p.stableTo - searchedAtEnd
		own.open = false
	}
	return own
}

// findOwnLasts reads backwards, in ever longer stretches, to each table's last record.
func (c Cluster) findOwnLasts(ctx context.Context, sought []*ownPartition) error {
	const longestStretch = searchedAtEnd / 2
	sought = slices.Clone(sought)
	for searched, stretch := int64(0), int64(64); len(sought) > 0; stretch = min(8*stretch, longestStretch) {
		spans := make([]kafka.Span, len(sought))
		for i, p := range sought {
			spans[i] = p.Span
			spans[i].From, spans[i].To = max(p.From, p.stableTo-searched-stretch), p.stableTo-searched
		}
		err := kafka.ReadEach(ctx, c.Client, spans, func(i int, record *kgo.Record) error {
			if sought[i].claim.Covers(record) {
				sought[i].last = newLastRecord(record)
			}
			return nil
		})
		if err != nil {
			return err
		}
		searched += stretch
		sought = slices.DeleteFunc(sought, func(p *ownPartition) bool { return p.last != nil || p.stableTo-searched <= max(p.From, p.floor) })
	}
	return nil
}

// findHiddenLasts looks behind other writers' open transactions. Kafka does not say there
// what was aborted, so only the record that the state names can count.
func (c Cluster) findHiddenLasts(ctx context.Context, doubtful []*ownPartition) error {
	spans := make([]kafka.Span, len(doubtful))
	for i, p := range doubtful {
		spans[i] = p.Span
		spans[i].From = max(p.stableTo, p.end.From)
	}
	return kafka.ReadEachUncommitted(ctx, c.Client, spans, func(i int, record *kgo.Record) error {
		if p := doubtful[i]; p.claim.Covers(record) && isLast(record, p.end) {
			p.last = newLastRecord(record)
		}
		return nil
	})
}

// findKnownLasts reads forwards from where the state expects each table's last record.
func (c Cluster) findKnownLasts(ctx context.Context, doubtful []*ownPartition) error {
	spans := make([]kafka.Span, len(doubtful))
	for i, p := range doubtful {
		spans[i] = p.Span
		spans[i].From, spans[i].To = max(p.From, p.end.From), p.stableTo
	}
	foundAt := make([]int64, len(doubtful))
	err := kafka.ReadEach(ctx, c.Client, spans, func(i int, record *kgo.Record) error {
		p := doubtful[i]
		if p.hasLast && record.Offset > foundAt[i]+searchedAfterLast {
			return kafka.ErrEndSpan
		}
		if !p.claim.Covers(record) {
			return nil
		}
		if p.last == nil || p.last.Offset < record.Offset {
			p.last = newLastRecord(record)
		}
		if isLast(record, p.end) {
			p.hasLast, foundAt[i] = true, record.Offset
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, p := range doubtful {
		if p.hasLast {
			continue
		}
		compacted, err := kafka.Compacted(ctx, c.Client, spans[i:i+1])
		if err != nil {
			return err
		}
		p.cleaned = p.end.From < p.From || len(compacted) > 0
	}
	return nil
}
