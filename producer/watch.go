package producer

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
)

// offsetWatch knows the offset that each partition must give to the session's next
// record. Any other means that the partition has lost records or has another
// writer. The planner and the committer share it.
type offsetWatch struct {
	mu     sync.Mutex
	topics map[string]*watchedTopic
}

type watchedTopic struct {
	// table is nil for the offsets topic.
	table      *table
	partitions []watchedPartition
	written    bool
}

type watchedPartition struct {
	// end follows the last record that was seen or acknowledged. If that was the
	// session's own, its transaction's marker takes one more offset.
	end, markers int64
	// planned counts the records that are on their way.
	planned int64
	// added counts those of the batch in hand, and last is the last of them.
	added int64
	last  *kgo.Record
}

func (p *watchedPartition) next() int64 { return p.end + p.markers }

func (t *watchedTopic) partition(number int32) *watchedPartition {
	for int(number) >= len(t.partitions) {
		t.partitions = append(t.partitions, watchedPartition{})
	}
	return &t.partitions[number]
}

// expect watches a topic to which nothing is on its way. Partitions without a span are empty.
func (w *offsetWatch) expect(topic string, t *table, spans []kafka.Span) {
	w.mu.Lock()
	defer w.mu.Unlock()
	watched := &watchedTopic{table: t}
	for _, span := range spans {
		watched.partition(span.Partition).end = span.To
	}
	w.topics[topic] = watched
}

func (w *offsetWatch) tableOf(topic string) *table {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.topics[topic].table
}

// hasWritten reports whether one of the tables has had records since its topic was last looked at.
func (w *offsetWatch) hasWritten(tables []*table) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(tables, func(t *table) bool { return w.topics[t.Topic] != nil && w.topics[t.Topic].written })
}

// plannedEnd is how a batch will leave a partition: with count records from an
// offset on, of which it has added some, ending with last.
type plannedEnd struct {
	table              *table
	last               *kgo.Record
	from, count, added int64
}

// plan takes note of a batch before it is sent.
func (w *offsetWatch) plan(b *batch) (ends []plannedEnd) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var firsts []*kgo.Record
	var topic *watchedTopic
	for i := range b.records {
		record := &b.records[i]
		if i == 0 || record.Topic != b.records[i-1].Topic {
			topic = w.topics[record.Topic]
		}
		if topic == nil {
			continue // heartbeats and transactions, which may have other writers
		}
		p := topic.partition(record.Partition)
		if p.added == 0 {
			firsts = append(firsts, record)
		}
		p.added, p.last = p.added+1, record
	}
	for _, record := range firsts {
		topic := w.topics[record.Topic]
		p := topic.partition(record.Partition)
		p.planned += p.added
		ends = append(ends, plannedEnd{table: topic.table, last: p.last, from: p.next(), count: p.planned, added: p.added})
		topic.written, p.added, p.last = true, 0, nil
	}
	return ends
}

// confirm takes the offsets of a transaction's records. It fails if a partition has
// shrunk, and returns the offsets that were taken by something else.
func (w *offsetWatch) confirm(acknowledged []kafka.Span) (skipped []kafka.Span, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var written []*watchedPartition
	for _, span := range acknowledged {
		topic := w.topics[span.Topic]
		if topic == nil {
			continue
		}
		p := topic.partition(span.Partition)
		if span.From < p.end {
			return nil, fmt.Errorf("partition %d of topic %s has lost records: it had reached offset %d, and now goes on at %d",
				span.Partition, span.Topic, p.end, span.From)
		}
		if span.From > p.next() {
			skipped = append(skipped, kafka.Span{Topic: span.Topic, Partition: span.Partition, From: p.end, To: span.From})
		}
		p.end, p.markers, p.planned = span.To, 0, p.planned-(span.To-span.From)
		written = append(written, p)
	}
	for _, p := range written {
		p.markers = 1
	}
	return skipped, nil
}

// checkOffsets fails unless a transaction's records follow those that came before
// them, so that a commit never hides a loss or another writer's records.
func (c *committer) checkOffsets(ctx context.Context, t *transaction) error {
	skipped, err := c.watch.confirm(t.results.spans)
	if err != nil {
		return err
	}
	// A broker may write a marker twice.
	for _, span := range skipped {
		err := kafka.ReadUncommitted(ctx, c.opts, []kafka.Span{span}, func(record *kgo.Record) error {
			if c.watch.tableOf(record.Topic) == nil && !statelog.IsState(record) {
				return nil
			}
			return fmt.Errorf("something else has written to partition %d of topic %s, at offset %d", record.Partition, record.Topic, record.Offset)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// idleOffsets has, by topic, the partitions as they stood at one moment.
type idleOffsets map[string][]watchedPartition

// idle must be called by the planner, before it lists the offsets.
func (w *offsetWatch) idle(tables []*table) idleOffsets {
	w.mu.Lock()
	defer w.mu.Unlock()
	idle := make(idleOffsets, len(tables))
	for _, t := range tables {
		idle[t.Topic] = slices.Clone(w.topics[t.Topic].partitions)
	}
	return idle
}

// moved reports whether a partition to which nothing was on its way ends elsewhere than expected.
func (o idleOffsets) moved(spans []kafka.Span) bool {
	return slices.ContainsFunc(spans, func(span kafka.Span) bool {
		var p watchedPartition
		if known := o[span.Topic]; int(span.Partition) < len(known) {
			p = known[span.Partition]
		}
		return p.planned == 0 && (span.To < p.end || span.To > p.next())
	})
}
