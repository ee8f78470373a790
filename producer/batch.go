package producer

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	eventHeader  = "ctcast.event"
	blockBytes   = 256 << 10
	blockHeaders = 2048
)

// batch is records and the state that they lead to, which go into one Kafka
// transaction. Its memory is used again once Kafka has answered.
type batch struct {
	records []kgo.Record
	// state are the offsets records, the pipeline's last.
	state []*kgo.Record
	// news runs after the commit.
	news []func()
	// bytes is the size of the keys, values and headers.
	bytes     int
	omissions []omission
	// published is the time that its events carry.
	published time.Time
	// backlog says that the next batch follows without a pause, and may share the transaction.
	backlog bool

	data    slab[byte]
	headers slab[kgo.RecordHeader]
}

// slab hands out slices of a few blocks that it keeps. Unlike one growing slice
// it leaves no outgrown copies behind, which the records would keep alive.
type slab[T any] struct {
	// The blocks before next are in use.
	blocks [][]T
	next   int
	free   []T
}

func (s *slab[T]) take(n, blockSize int) []T {
	if n > blockSize/4 {
		return make([]T, n)
	}
	if n > len(s.free) || s.free == nil {
		if s.next == len(s.blocks) {
			s.blocks = append(s.blocks, make([]T, blockSize))
		}
		s.free = s.blocks[s.next]
		s.next++
	}
	taken := s.free[:n:n]
	s.free = s.free[n:]
	return taken
}

// omission is an event that lost an oversized value, by its index in records.
type omission struct {
	table  *table
	record int
}

func (b *batch) reset() {
	clear(b.records)
	*b = batch{records: b.records[:0], data: slab[byte]{blocks: b.data.blocks}, headers: slab[kgo.RecordHeader]{blocks: b.headers.blocks}}
}

func (b *batch) add(topic string, partition int32, key, value []byte, headers []kgo.RecordHeader) {
	size := len(key) + len(value)
	for i := range headers {
		size += len(headers[i].Value)
		b.bytes += len(headers[i].Key)
	}
	b.bytes += size
	room := b.data.take(size, blockBytes)
	// Nil stays nil, which Kafka tells from empty.
	keep := func(data []byte) (kept []byte) {
		if data != nil {
			n := copy(room, data)
			kept, room = room[:n:n], room[n:]
		}
		return kept
	}
	b.records = append(b.records, kgo.Record{})
	record := &b.records[len(b.records)-1]
	record.Topic, record.Partition, record.Timestamp = topic, partition, b.published
	record.Key, record.Value, record.Headers = keep(key), keep(value), b.headers.take(len(headers), blockHeaders)
	for i := range headers {
		record.Headers[i].Key, record.Headers[i].Value = headers[i].Key, keep(headers[i].Value)
	}
}

// truncate takes back the records after the first n.
func (b *batch) truncate(n int) {
	clear(b.records[n:])
	b.records = b.records[:n]
	b.omissions = slices.DeleteFunc(b.omissions, func(o omission) bool { return o.record >= n })
}
