package topicend

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// Cluster is where the topics are.
type Cluster struct {
	Client *kgo.Client
	// Patience is how long to wait for open transactions to end.
	Patience time.Duration
}

// partition is what was seen of one partition.
type partition struct {
	kafka.Span
	// open says that a transaction is open on it. Its records are then not read.
	open bool
	// stableTo is where the first open transaction begins, or else To.
	stableTo int64
	// last is its last committed record, if it has one.
	last *lastRecord

	// lookCloser sets the next three, and only for a partition that is in doubt.

	// hasLast is true if the partition has the last record that the state names.
	hasLast bool
	// extra is true if it has more records at its end than the state counts.
	extra bool
	// cleaned is true if offsets are missing where the state's last record was.
	cleaned bool
}

// lastRecord is a record without its value, as the values of a thousand topics may be large.
type lastRecord struct {
	*kgo.Record
	end offsets.End
}

func newLastRecord(record *kgo.Record) *lastRecord {
	kept := &kgo.Record{Topic: record.Topic, Partition: record.Partition, Offset: record.Offset, ProducerID: record.ProducerID, Key: slices.Clone(record.Key)}
	for _, header := range record.Headers {
		kept.Headers = append(kept.Headers, kgo.RecordHeader{Key: header.Key, Value: slices.Clone(header.Value)})
	}
	return &lastRecord{Record: kept, end: offsets.End{Last: FingerprintOf(record), Tombstone: record.Value == nil, From: record.Offset, Count: 1}}
}

type place struct {
	topic     string
	partition int32
}

func placeOf(record *kgo.Record) place { return place{record.Topic, record.Partition} }

// look finds the last committed record of every partition of some topics.
func (c Cluster) look(ctx context.Context, topics []string) ([]*partition, error) {
	partitions, err := c.measure(ctx, topics, false)
	if err != nil {
		return nil, err
	}
	var unread []kafka.Span
	for _, p := range partitions {
		if !p.open {
			unread = append(unread, p.Span)
		}
	}
	lasts := map[place]*lastRecord{}
	err = kafka.ReadLast(ctx, c.Client, unread, func(record *kgo.Record) { lasts[placeOf(record)] = newLastRecord(record) })
	if err != nil {
		return nil, err
	}
	for _, p := range partitions {
		p.last = lasts[place{p.Topic, p.Partition}]
	}
	return partitions, nil
}

// measure returns the offsets of each partition. It waits up to Patience for open
// transactions to end. In shared topics, where there may always be one, it waits only
// for those that were open at first.
func (c Cluster) measure(ctx context.Context, topics []string, shared bool) (_ []*partition, err error) {
	giveUp := time.Now().Add(c.Patience)
	var spans []kafka.Span
	for pause := 5 * time.Millisecond; ; pause *= 2 {
		if spans == nil || !shared {
			spans, err = kafka.Spans(ctx, c.Client, topics...)
		}
		if err != nil {
			return nil, err
		}
		stable, err := kafka.StableSpans(ctx, c.Client, topics...)
		if err != nil {
			return nil, err
		}
		stableTo := make(map[place]int64, len(stable))
		for _, span := range stable {
			stableTo[place{span.Topic, span.Partition}] = span.To
		}
		partitions := make([]*partition, len(spans))
		for i, span := range spans {
			p := &partition{Span: span, stableTo: min(stableTo[place{span.Topic, span.Partition}], span.To)}
			p.open = p.stableTo < span.To
			partitions[i] = p
		}
		if !slices.ContainsFunc(partitions, func(p *partition) bool { return p.open }) || !time.Now().Before(giveUp) {
			return partitions, nil
		}
		if err := backoff.Sleep(ctx, min(pause, time.Until(giveUp))); err != nil {
			return nil, err
		}
	}
}

// lookCloser reads the offsets at which the state expects each partition's last records.
func (c Cluster) lookCloser(ctx context.Context, doubtful map[*partition]offsets.End) error {
	// An End does not count the markers among its records, of which there are a few at most.
	const mostMarkers = 16
	var spans, surroundings []kafka.Span
	byPlace, counts := map[place]*partition{}, map[*partition]int64{}
	for p, end := range doubtful {
		span := p.Span
		span.From = max(p.From, end.From)
		spans, byPlace[place{p.Topic, p.Partition}] = append(spans, span), p
	}
	err := kafka.Read(ctx, c.Client, spans, func(record *kgo.Record) error {
		p := byPlace[placeOf(record)]
		counts[p]++
		if counts[p] > doubtful[p].Count {
			p.extra = true
			return kafka.ErrEndSpan
		}
		p.hasLast = p.hasLast || isLast(record, doubtful[p])
		return nil
	})
	if err != nil {
		return err
	}
	for p, end := range doubtful {
		span := p.Span
		span.From, span.To = end.Least()-1, min(p.To, end.Least()+mostMarkers)
		p.cleaned = span.From < p.From
		if !p.hasLast && !p.cleaned {
			surroundings = append(surroundings, span)
		}
	}
	cleaned, err := kafka.Compacted(ctx, c.Client, surroundings)
	for _, span := range cleaned {
		byPlace[place{span.Topic, span.Partition}].cleaned = true
	}
	return err
}
