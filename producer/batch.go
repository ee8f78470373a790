package producer

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	positionHeader = "ctcast.position"
	eventHeader    = "ctcast.event"
	blockBytes     = 256 << 10
)

// batch is the content of one Kafka transaction. Its memory is used again once
// it is committed.
type batch struct {
	records []kgo.Record
	headers []kgo.RecordHeader
	// state are the offsets records, the pipeline's last.
	state []*kgo.Record
	// news runs after the commit.
	news []func()
	// bytes is the size of the keys and values.
	bytes     int
	omissions []omission
	// published is the time that its events carry.
	published time.Time

	// blocks hold the records' bytes; those before next are in use.
	blocks [][]byte
	next   int
	free   []byte
}

// omission is an event that lost an oversized value, by its index in records.
type omission struct {
	table  *table
	record int
}

func (b *batch) reset() {
	clear(b.records)
	*b = batch{records: b.records[:0], headers: b.headers[:0], blocks: b.blocks}
}

// keep copies bytes into the batch. Nil stays nil, which Kafka tells from empty.
func (b *batch) keep(data []byte) []byte {
	switch {
	case data == nil:
		return nil
	case len(data) > blockBytes/4:
		return append([]byte(nil), data...)
	case len(data) > len(b.free):
		if b.next == len(b.blocks) {
			b.blocks = append(b.blocks, make([]byte, blockBytes))
		}
		b.free = b.blocks[b.next]
		b.next++
	}
	kept := b.free[:len(data):len(data)]
	b.free = b.free[copy(kept, data):]
	return kept
}

func (b *batch) add(topic string, partition int32, key, value []byte, headers []kgo.RecordHeader) {
	first := len(b.headers)
	for _, header := range headers {
		b.headers = append(b.headers, kgo.RecordHeader{Key: header.Key, Value: b.keep(header.Value)})
	}
	b.records = append(b.records, kgo.Record{
		Topic: topic, Partition: partition, Key: b.keep(key), Value: b.keep(value),
		Headers: slices.Clip(b.headers[first:]), Timestamp: b.published,
	})
	b.bytes += len(key) + len(value)
}

// truncate takes back the records after the first n.
func (b *batch) truncate(n int) {
	clear(b.records[n:])
	b.records = b.records[:n]
	b.omissions = slices.DeleteFunc(b.omissions, func(o omission) bool { return o.record >= n })
}
