package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// Watch knows the offset that each partition must give to the session's next record.
// Any other means that the partition has lost records or has another writer. The
// planner and the committer share it.
type Watch struct {
	mu     sync.Mutex
	topics map[string]*watchedTopic
}

// Grower keeps the evidence of how a topic ends. A tables.Topic is one.
type Grower interface {
	// Grow takes how a batch that adds some records leaves a partition.
	Grow(partition int32, end offsets.End, added int64)
	// Table returns the table whose records those are.
	Table() *tables.Table
}

type watchedTopic struct {
	// table is nil for the offsets topic and for shared ones, which have sharers by their origins.
	table      *tables.Table
	sharers    map[string]*watchedSharer
	partitions []watchedPartition
	written    bool
}

type watchedPartition struct {
	// end follows the last record that was seen or acknowledged. If that was the
	// session's own, its transaction's marker takes one more offset.
	end, markers int64
	// planned counts the records that are on their way.
	planned int64
	// added counts those of the batch that is being submitted, and last is the last of them.
	added int64
	last  *kgo.Record
	// witness matters only in a shared topic.
	witness witness
}

func (p *watchedPartition) next() int64 { return p.end + p.markers }

func (t *watchedTopic) partition(number int32) *watchedPartition {
	for int(number) >= len(t.partitions) {
		t.partitions = append(t.partitions, watchedPartition{})
	}
	return &t.partitions[number]
}

// Expect watches a table's topic, or with a nil table the offsets topic. Nothing may
// be on its way there. Partitions without a span are empty.
func (w *Watch) Expect(topic string, t *tables.Table, spans []kafka.Span) {
	w.mu.Lock()
	defer w.mu.Unlock()
	watched := &watchedTopic{table: t}
	for _, span := range spans {
		watched.partition(span.Partition).end = span.To
	}
	w.topics[topic] = watched
}

// HasWritten reports whether a topic has been given records since Expect.
func (w *Watch) HasWritten(topic string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.topics[topic] != nil && w.topics[topic].written
}

// end returns the offset that follows the last known record of a topic's first partition, or zero.
func (w *Watch) end(topic string) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.topics[topic] == nil {
		return 0
	}
	return w.topics[topic].partition(0).end
}

func (w *Watch) isOffsetsTopic(topic string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.topics[topic].table == nil
}

// plan takes note of a batch before it is sent, and tells each table how the batch will leave its
// partitions. It returns those tables.
func (w *Watch) plan(b *Batch) (written []Grower) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var firsts []*kgo.Record
	var topic *watchedTopic
	shared := sharedGrowth{}
	for i, record := range b.records {
		if i == 0 || record.Topic != b.records[i-1].Topic {
			topic = w.topics[record.Topic]
		}
		if topic == nil {
			continue // heartbeats and transactions, which may have other writers
		}
		if topic.sharers != nil {
			shared.add(topic, record)
			continue
		}
		p := topic.partition(record.Partition)
		if p.added == 0 {
			firsts = append(firsts, record)
		}
		p.added++
		p.last = record
	}
	for _, record := range firsts {
		topic := w.topics[record.Topic]
		p := topic.partition(record.Partition)
		p.planned += p.added
		end := offsets.End{Last: topicend.FingerprintOf(p.last), Tombstone: p.last.Value == nil, From: p.next(), Count: p.planned}
		topic.table.Topic().Grow(record.Partition, end, p.added)
		topic.written = true
		p.added, p.last = 0, nil
		written = append(written, topic.table.Topic())
	}
	return append(written, shared.report()...)
}

// check fails unless a transaction's records follow those that came before them, so
// that a commit never hides a loss or another writer's records.
func (w *Watch) check(ctx context.Context, client *kgo.Client, acknowledged []kafka.Span, producerID int64) error {
	skipped, gaps, err := w.confirm(acknowledged, producerID)
	if err != nil {
		return err
	}
	faults, err := w.inspect(ctx, client, gaps)
	if err := errors.Join(slices.AppendSeq([]error{err}, maps.Values(faults))...); err != nil {
		return err
	}
	// A broker may write a marker twice, so only a record among these is a fault.
	for _, span := range skipped {
		err := kafka.ReadUncommitted(ctx, client, []kafka.Span{span}, func(record *kgo.Record) error {
			if w.isOffsetsTopic(record.Topic) && !statelog.IsState(record) {
				return nil
			}
			return writtenByOthers(record)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func writtenByOthers(record *kgo.Record) error {
	return fmt.Errorf("something else has written to partition %d of topic %s, at offset %d", record.Partition, record.Topic, record.Offset)
}

// confirm takes the offsets of a transaction's records. It fails if a partition has
// shrunk, and returns the offsets that were taken by something else: as gaps in shared topics.
func (w *Watch) confirm(acknowledged []kafka.Span, producerID int64) (skipped []kafka.Span, gaps []gap, _ error) {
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
			return nil, nil, fmt.Errorf("partition %d of topic %s has lost records: it had reached offset %d, and now goes on at %d",
				span.Partition, span.Topic, p.end, span.From)
		}
		between := kafka.Span{Topic: span.Topic, Partition: span.Partition, From: p.end, To: span.From}
		switch {
		case span.From <= p.next():
		case topic.sharers == nil:
			skipped = append(skipped, between)
		default:
			gaps = append(gaps, gap{Span: between, witness: p.witness})
		}
		p.witness = witnessAt(span.Topic, span.Partition, span.To-1, producerID)
		p.end, p.markers = span.To, 0
		p.planned -= span.To - span.From
		written = append(written, p)
	}
	for _, p := range written {
		p.markers = 1
	}
	return skipped, gaps, nil
}

// Expected is where the partitions of some topics should end, as of one moment.
type Expected map[string]watchedTopic

// Expected must be called by the planner, before it asks Kafka where the topics end.
func (w *Watch) Expected(topics []string) Expected {
	w.mu.Lock()
	defer w.mu.Unlock()
	expected := make(Expected, len(topics))
	for _, topic := range topics {
		watched := *w.topics[topic]
		watched.partitions = slices.Clone(watched.partitions)
		expected[topic] = watched
	}
	return expected
}

// Contradicts reports whether a partition to which nothing was on its way ends elsewhere than expected.
func (e Expected) Contradicts(span kafka.Span) bool {
	var p watchedPartition
	topic := e[span.Topic]
	if int(span.Partition) < len(topic.partitions) {
		p = topic.partitions[span.Partition]
	}
	grewUnasked := span.To > p.next() && topic.sharers == nil
	return p.planned == 0 && (span.To < p.end || grewUnasked)
}
