package producer

import (
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
)

// transaction is what is kept of a Kafka transaction's batches, whose memory may
// be used again before it is committed.
type transaction struct {
	began   time.Time
	batches int
	// records counts by topic, without the state.
	records map[string]int64
	bytes   int
	state   []*kgo.Record
	news    []func()
	sent    int
	results produceResults
}

func newTransaction() *transaction {
	return &transaction{began: time.Now(), records: map[string]int64{}}
}

func (t *transaction) add(b *batch) {
	t.batches, t.bytes, t.sent = t.batches+1, t.bytes+b.bytes, t.sent+len(b.records)+len(b.state)
	t.state, t.news = append(t.state, b.state...), append(t.news, b.news...)
	first := 0
	for i := range b.records {
		if topic := b.records[i].Topic; i+1 == len(b.records) || b.records[i+1].Topic != topic {
			t.records[topic] += int64(i + 1 - first)
			first = i + 1
		}
	}
}

// checkAcknowledged fails unless Kafka has taken every record.
func (t *transaction) checkAcknowledged() error { return t.results.check(t.sent, t.state[0].Topic) }

// produceResults collects the answers to one transaction's records.
type produceResults struct {
	mu           sync.Mutex
	acknowledged int
	// spans are the offsets that the records were given, each partition's in order.
	spans []kafka.Span
	err   error
	topic string
}

func (r *produceResults) add(record *kgo.Record, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
		r.acknowledged++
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

func (r *produceResults) check(sent int, offsetsTopic string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.acknowledged == sent {
		return nil
	}
	if r.err == nil {
		return fromKafka(fmt.Errorf("only %d of %d records were acknowledged", r.acknowledged, sent))
	}
	failed := &kafkaError{cause: fmt.Errorf("writing to topic %s failed: %w", r.topic, kafka.NeedsOnTopic(r.err, "Write", r.topic))}
	if r.topic != offsetsTopic && kafka.RefusedByTopic(r.err) {
		failed.topic = r.topic
	}
	return failed
}
