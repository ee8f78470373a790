package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// stallLimit is how long a read with an end waits for a record. It is longer than the
// usual timeout of a transaction that a dead producer left open.
const stallLimit = 2 * time.Minute

// ErrEndSpan is returned by a Read's callback to skip the rest of that record's partition.
var ErrEndSpan = errors.New("end of span")

// Read calls each for the committed records of the spans, in order within a partition.
// It knows the end of a span by the offsets, including those of transaction markers. An
// empty poll never counts as the end.
func Read(ctx context.Context, opts []kgo.Opt, spans []Span, each func(*kgo.Record) error) error {
	return read(ctx, opts, kgo.ReadCommitted(), spans, withoutMarkers(each))
}

// ReadUncommitted is Read with the records of open and aborted transactions.
func ReadUncommitted(ctx context.Context, opts []kgo.Opt, spans []Span, each func(*kgo.Record) error) error {
	return read(ctx, opts, kgo.ReadUncommitted(), spans, withoutMarkers(each))
}

func withoutMarkers(each func(*kgo.Record) error) func(*kgo.Record) error {
	return func(record *kgo.Record) error {
		if record.Attrs.IsControl() {
			return nil
		}
		return each(record)
	}
}

// ReadLast is Read for the last few records of each span. It looks further back
// until it has passed markers and aborted records.
func ReadLast(ctx context.Context, opts []kgo.Opt, spans []Span, each func(*kgo.Record)) error {
	found := map[partition]bool{}
	for back := int64(4); len(spans) > 0; back *= 16 {
		var ends []Span
		ends, spans = CutEnds(spans, back)
		err := Read(ctx, opts, ends, func(record *kgo.Record) error {
			found[partition{record.Topic, record.Partition}] = true
			each(record)
			return nil
		})
		if err != nil {
			return err
		}
		spans = slices.DeleteFunc(spans, func(span Span) bool { return found[partition{span.Topic, span.Partition}] })
	}
	return nil
}

// Compacted returns those of the spans in which some offset has no record of any kind.
func Compacted(ctx context.Context, opts []kgo.Opt, spans []Span) ([]Span, error) {
	counts := map[partition]int64{}
	err := read(ctx, opts, kgo.ReadUncommitted(), spans, func(record *kgo.Record) error {
		counts[partition{record.Topic, record.Partition}]++
		return nil
	})
	if err != nil {
		return nil, err
	}
	whole := func(span Span) bool { return counts[partition{span.Topic, span.Partition}] >= span.To-span.From }
	return slices.DeleteFunc(slices.Clone(spans), whole), nil
}

type partition struct {
	topic  string
	number int32
}

type reader struct {
	client *kgo.Client
	// ends has the end offset of each partition that is not finished.
	ends map[partition]int64
	// follows is true if some span has no end.
	follows bool
	// ended has the partitions that have finished since the last poll. They are paused
	// together, because each call to pause takes time in proportion to all paused
	// partitions.
	ended map[string][]int32
}

func read(ctx context.Context, opts []kgo.Opt, isolation kgo.IsolationLevel, spans []Span, each func(*kgo.Record) error) (err error) {
	r := reader{ends: map[partition]int64{}, ended: map[string][]int32{}}
	starts := map[string]map[int32]kgo.Offset{}
	for _, span := range spans {
		if span.Empty() {
			continue
		}
		if starts[span.Topic] == nil {
			starts[span.Topic] = map[int32]kgo.Offset{}
		}
		starts[span.Topic][span.Partition] = kgo.NewOffset().At(span.From)
		r.ends[partition{span.Topic, span.Partition}] = span.To
		r.follows = r.follows || span.To == Follow
	}
	if len(r.ends) == 0 {
		return nil
	}
	// The limit applies before decompression, so it is small to keep memory flat.
	const fetchBytes = 1 << 20
	r.client, err = Connect(ctx, opts, kgo.ConsumePartitions(starts), kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxWait(500*time.Millisecond), kgo.ConsumeResetOffset(kgo.NoResetOffset()))
	if err != nil {
		return err
	}
	defer r.client.Close()
	for len(r.ends) > 0 {
		fetches, err := r.poll(ctx)
		if err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if !r.within(record) {
				continue
			}
			if err := each(record); errors.Is(err, ErrEndSpan) {
				r.end(partition{record.Topic, record.Partition})
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) poll(ctx context.Context) (kgo.Fetches, error) {
	if len(r.ended) > 0 {
		r.client.PauseFetchPartitions(r.ended)
		clear(r.ended)
	}
	limited := ctx
	if !r.follows {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, stallLimit)
		defer cancel()
	}
	fetches := r.client.PollFetches(limited)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if limited.Err() != nil && fetches.Empty() {
		for p, end := range r.ends {
			return nil, fmt.Errorf("partition %d of %s did not reach offset %d in %v; its broker is down, or a producer holds a transaction open there",
				p.number, p.topic, end, stallLimit)
		}
	}
	for _, failed := range fetches.Errors() {
		if _, unfinished := r.ends[partition{failed.Topic, failed.Partition}]; unfinished || failed.Partition < 0 {
			return nil, fmt.Errorf("cannot read partition %d of %s: %w", failed.Partition, failed.Topic, NeedsOnTopic(failed.Err, "Read", failed.Topic))
		}
	}
	return fetches, nil
}

// within reports whether a record is in its span, and notes the span's end.
func (r *reader) within(record *kgo.Record) bool {
	p := partition{record.Topic, record.Partition}
	end, unfinished := r.ends[p]
	if unfinished && record.Offset >= end-1 {
		r.end(p)
	}
	return unfinished && record.Offset < end
}

func (r *reader) end(p partition) {
	delete(r.ends, p)
	r.ended[p.topic] = append(r.ended[p.topic], p.number)
}
