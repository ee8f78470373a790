package kafka

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Follow is a Span.To that makes a read go on for ever.
const Follow = math.MaxInt64

// Span is the offsets of a partition from From up to, but not including, To.
type Span struct {
	Topic     string
	Partition int32
	From, To  int64
}

// Empty reports whether the span has no offsets.
func (s Span) Empty() bool { return s.From >= s.To }

// CutEnds splits each span into its last few offsets and the rest. It leaves out empty rests.
func CutEnds(spans []Span, offsets int64) (ends, rests []Span) {
	for _, rest := range spans {
		end := rest
		end.From = max(rest.From, rest.To-offsets)
		rest.To = end.From
		ends = append(ends, end)
		if !rest.Empty() {
			rests = append(rests, rest)
		}
	}
	return ends, rests
}

// Spans returns every partition from its log start to its high watermark.
// Reading them waits for transactions that are still open.
func Spans(ctx context.Context, client *kgo.Client, topics ...string) ([]Span, error) {
	return spansTo(ctx, client, (*kadm.Client).ListEndOffsets, topics)
}

// StableSpans ends each partition before its first open transaction. Reading
// them does not wait, but misses whatever was committed behind that one.
func StableSpans(ctx context.Context, client *kgo.Client, topics ...string) ([]Span, error) {
	return spansTo(ctx, client, (*kadm.Client).ListCommittedOffsets, topics)
}

// ReachableSpans is Spans by topic, without the partitions that do not answer.
func ReachableSpans(ctx context.Context, client *kgo.Client, topics ...string) map[string][]Span {
	// On an error these still return the partitions that answered.
	starts, _ := kadm.NewClient(client).ListStartOffsets(ctx, topics...)
	ends, _ := kadm.NewClient(client).ListEndOffsets(ctx, topics...)
	spans := map[string][]Span{}
	for _, span := range spansBetween(starts, ends) {
		spans[span.Topic] = append(spans[span.Topic], span)
	}
	return spans
}

type lister func(*kadm.Client, context.Context, ...string) (kadm.ListedOffsets, error)

func spansTo(ctx context.Context, client *kgo.Client, listEnds lister, topics []string) ([]Span, error) {
	if len(topics) == 0 {
		return nil, nil // to the client, no topics means all
	}
	list := func(with lister) (listed kadm.ListedOffsets, err error) {
		err = withRetries(ctx, func(ctx context.Context) error {
			listed, err = with(kadm.NewClient(client), ctx, topics...)
			if err != nil {
				return err
			}
			return listed.Error()
		})
		if err != nil {
			return nil, fmt.Errorf("cannot list the offsets of %s: %w", topics, NeedsOnTopic(err, "Describe", strings.Join(topics, " and ")))
		}
		return listed, nil
	}
	starts, err := list((*kadm.Client).ListStartOffsets)
	if err != nil {
		return nil, err
	}
	ends, err := list(listEnds)
	if err != nil {
		return nil, err
	}
	return spansBetween(starts, ends), nil
}

func spansBetween(starts, ends kadm.ListedOffsets) (spans []Span) {
	ends.Each(func(end kadm.ListedOffset) {
		if start, _ := starts.Lookup(end.Topic, end.Partition); start.Err == nil && end.Err == nil {
			spans = append(spans, Span{Topic: end.Topic, Partition: end.Partition, From: start.Offset, To: end.Offset})
		}
	})
	slices.SortFunc(spans, func(a, b Span) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return spans
}
