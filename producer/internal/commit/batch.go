package commit

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/producer/internal/tables"
)

const (
	blockBytes   = 256 << 10
	blockHeaders = 2048
)

// Batch is records and the state that they lead to, which go into one Kafka
// transaction. Its memory is used again once Kafka has answered.
type Batch struct {
	records []kgo.Record
	// state are the records for the offsets topic, the pipeline's last.
	state       []*kgo.Record
	afterCommit []func()
	// bytes is the size of the keys, values and headers.
	bytes     int
	omissions []omission
	published time.Time
	// backlog says that the next batch follows without a pause, and may share the transaction.
	backlog bool

	data    slab[byte]
	headers slab[kgo.RecordHeader]
}

// omission is an event that lost an oversized value, by its index in records.
type omission struct {
	table  *tables.Table
	record int
}

// Len returns the number of records.
func (b *Batch) Len() int { return len(b.records) }

// Bytes returns about how large the records are.
func (b *Batch) Bytes() int { return b.bytes }

// Time returns the time that all the batch's events carry, which is that of the first call.
func (b *Batch) Time() time.Time {
	if b.published.IsZero() {
		b.published = time.Now()
	}
	return b.published
}

// Add copies a record into the batch.
func (b *Batch) Add(topic string, partition int32, key, value []byte, headers []kgo.RecordHeader) {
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
	record.Topic, record.Partition = topic, partition
	record.Timestamp = b.Time()
	record.Key, record.Value = keep(key), keep(value)
	record.Headers = b.headers.take(len(headers), blockHeaders)
	for i := range headers {
		record.Headers[i].Key, record.Headers[i].Value = headers[i].Key, keep(headers[i].Value)
	}
}

// Backdate gives the last record a timestamp of its own.
func (b *Batch) Backdate(to time.Time) { b.records[len(b.records)-1].Timestamp = to }

// NoteOmission says that the next record lacks a value that was too large for its table's topic.
func (b *Batch) NoteOmission(t *tables.Table) {
	b.omissions = append(b.omissions, omission{table: t, record: len(b.records)})
}

// Truncate takes back the records after the first n.
func (b *Batch) Truncate(n int) {
	clear(b.records[n:])
	b.records = b.records[:n]
	b.omissions = slices.DeleteFunc(b.omissions, func(o omission) bool { return o.record >= n })
}

// Drop takes back some of the records after the first n.
func (b *Batch) Drop(n int, unwanted func(kgo.Record) bool) {
	kept := slices.DeleteFunc(b.records[n:], unwanted)
	b.records = b.records[:n+len(kept)]
}

// ExpectMore says that the next batch follows without a pause, and may share the transaction.
func (b *Batch) ExpectMore() { b.backlog = true }

// AfterCommit has the committer's goroutine call a function once the batch is committed.
func (b *Batch) AfterCommit(call func()) { b.afterCommit = append(b.afterCommit, call) }

// Committed returns a wait for the batch, and so all that was planned before it, to be committed.
func (b *Batch) Committed() func(context.Context) error {
	committed := make(chan struct{})
	b.AfterCommit(func() { close(committed) })
	return func(ctx context.Context) error {
		select {
		case <-committed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Reset empties the batch, but keeps its memory.
func (b *Batch) Reset() {
	clear(b.records)
	*b = Batch{records: b.records[:0], data: slab[byte]{blocks: b.data.blocks}, headers: slab[kgo.RecordHeader]{blocks: b.headers.blocks}}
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
