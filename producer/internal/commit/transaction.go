package commit

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
)

// Summary describes one Kafka transaction.
type Summary struct {
	Began time.Time
	// Records counts by the table's ID or the side topic, and Bytes is their size. Neither includes State.
	Records map[string]int64
	Bytes   int
	// State are its records in the offsets topic.
	State []*kgo.Record
}

// transaction is what is kept of a Kafka transaction's batches, whose memory may
// be used again before it is committed.
type transaction struct {
	Summary
	batches, sent int
	afterCommit   []func()
	results       produceResults
	// ids has the last table that was counted in each topic.
	ids map[string]tableInTopic
}

type tableInTopic struct{ origin, id string }

func (t *transaction) add(b *Batch) {
	t.batches++
	t.sent += len(b.records) + len(b.state)
	t.Bytes += b.bytes
	t.State = append(t.State, b.state...)
	t.afterCommit = append(t.afterCommit, b.afterCommit...)
	first := 0
	for i := range b.records {
		if topic := b.records[i].Topic; i+1 == len(b.records) || b.records[i+1].Topic != topic {
			t.count(b.records[first : i+1])
			first = i + 1
		}
	}
}

// count takes some records of one topic.
func (t *transaction) count(records []*kgo.Record) {
	topic := records[0].Topic
	for len(records) > 0 {
		origin, n := codec.OriginOf(records[0]), len(records)
		if origin != nil {
			for n = 1; n < len(records) && bytes.Equal(codec.OriginOf(records[n]), origin); {
				n++
			}
		}
		t.Records[t.idOf(topic, origin)] += int64(n)
		records = records[n:]
	}
}

// idOf is offsets.TableID without an allocation for each record, as an outbox's next one is often for another topic.
func (t *transaction) idOf(topic string, origin []byte) string {
	if last, known := t.ids[topic]; known && last.origin == string(origin) {
		return last.id
	}
	if t.ids == nil {
		t.ids = map[string]tableInTopic{}
	}
	t.ids[topic] = tableInTopic{origin: string(origin), id: offsets.TableID(topic, string(origin))}
	return t.ids[topic].id
}

// produceResults collects the answers to one transaction's records.
type produceResults struct {
	mu           sync.Mutex
	acknowledged int
	// spans are the offsets that the records were given, each partition's in order.
	spans      []kafka.Span
	producerID int64
	// err is the first failure, or the first for which a topic is to blame.
	err   error
	topic string
}

func (r *produceResults) add(record *kgo.Record, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
		r.acknowledged++
		r.producerID = record.ProducerID
		r.addOffset(record)
	case r.err == nil || kafka.RefusedByTopic(err) && !kafka.RefusedByTopic(r.err):
		r.err, r.topic = err, record.Topic
	}
}

func (r *produceResults) addOffset(record *kgo.Record) {
	if n := len(r.spans); n > 0 {
		last := &r.spans[n-1]
		if last.To == record.Offset && last.Partition == record.Partition && last.Topic == record.Topic {
			last.To++
			return
		}
	}
	r.spans = append(r.spans, kafka.Span{Topic: record.Topic, Partition: record.Partition, From: record.Offset, To: record.Offset + 1})
}

func (r *produceResults) failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err != nil
}

// check fails unless Kafka has taken every record that was sent.
func (r *produceResults) check(sent int, offsetsTopic string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.acknowledged == sent {
		return nil
	}
	if r.err == nil {
		return fault.FromKafka(fmt.Errorf("only %d of %d records were acknowledged", r.acknowledged, sent))
	}
	failed := &fault.KafkaError{Cause: fmt.Errorf("writing to topic %s failed: %w", r.topic, kafka.ExplainWrite(r.err, r.topic))}
	if r.topic != offsetsTopic && kafka.RefusedByTopic(r.err) {
		failed.RefusingTopic = r.topic
	}
	return failed
}
