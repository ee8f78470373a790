package commit

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/cpu"

	"github.com/ctcast/ctcast/producer/internal/tables"
)

// Batch is records and the state that they lead to, which go into one Kafka
// transaction. Its memory is used again once Kafka has answered.
type Batch struct {
	records []*kgo.Record
	// state are the records for the offsets topic, the pipeline's last.
	state       []*kgo.Record
	afterCommit []func()
	// bytes is the size of the keys, values and headers.
	bytes     int
	omissions []omission
	published time.Time
	// backlog says that the next batch follows without a pause, and may share the transaction.
	backlog bool

	parts  []*Batch
	memory memory
	// The padding keeps parts that are filled at once off each other's cache lines.
	_ cpu.CacheLinePad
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
	b.bytes += len(key) + len(value)
	for i := range headers {
		b.bytes += len(headers[i].Key) + len(headers[i].Value)
	}
	s := b.memory.shelfOf(partition)
	record := s.newRecord()
	record.Topic, record.Partition = topic, partition
	record.Timestamp = b.Time()
	record.Key, record.Value = s.keep(key), s.keep(value)
	record.Headers = b.keepHeaders(s, headers)
	b.records = append(b.records, record)
}

// keepHeaders copies only what differs from the last record's headers, as most are constant.
func (b *Batch) keepHeaders(s *shelf, headers []kgo.RecordHeader) []kgo.RecordHeader {
	var last []kgo.RecordHeader
	if len(b.records) > 0 {
		last = b.records[len(b.records)-1].Headers
	}
	same := 0
	for same < min(len(headers), len(last)) && sameHeader(&headers[same], &last[same]) {
		same++
	}
	if same == len(headers) {
		return last[:same:same]
	}
	kept := s.newHeaders(len(headers))
	for i := copy(kept, last[:same]); i < len(kept); i++ {
		kept[i] = kgo.RecordHeader{Key: headers[i].Key, Value: s.keep(headers[i].Value)}
	}
	return kept
}

func sameHeader(a, b *kgo.RecordHeader) bool {
	return a.Key == b.Key && bytes.Equal(a.Value, b.Value) && (a.Value == nil) == (b.Value == nil)
}

// Parts returns empty batches that other goroutines may fill at once, one each. Their records
// have this batch's time and memory, and it can Take them until Parts is called again.
func (b *Batch) Parts(n int) []*Batch {
	for len(b.parts) < n {
		b.parts = append(b.parts, &Batch{})
	}
	for _, part := range b.parts[:n] {
		part.records, part.bytes = part.records[:0], 0
		part.published = b.Time()
		part.memory.borrowFrom(&b.memory)
	}
	return b.parts[:n]
}

// Mark is a place between the records of a batch.
type Mark struct{ records, bytes int }

// End returns the place after the last record.
func (b *Batch) End() Mark { return Mark{records: len(b.records), bytes: b.bytes} }

// Take adds some records of one of the batch's parts, without copying them.
func (b *Batch) Take(part *Batch, from, to Mark) {
	b.records = append(b.records, part.records[from.records:to.records]...)
	b.bytes += to.bytes - from.bytes
}

// Backdate gives the last record a timestamp of its own.
func (b *Batch) Backdate(to time.Time) { b.records[len(b.records)-1].Timestamp = to }

// NoteOmission says that the next record lacks a value that was too large for its table's topic.
func (b *Batch) NoteOmission(t *tables.Table) {
	b.omissions = append(b.omissions, omission{table: t, record: len(b.records)})
}

// Truncate takes back the records after the first n.
func (b *Batch) Truncate(n int) {
	b.records = b.records[:n]
	b.omissions = slices.DeleteFunc(b.omissions, func(o omission) bool { return o.record >= n })
}

// Drop takes back some of the records after the first n.
func (b *Batch) Drop(n int, unwanted func(*kgo.Record) bool) {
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
	b.memory.reset()
	for _, part := range b.parts {
		*part = Batch{records: part.records[:0]}
	}
	*b = Batch{records: b.records[:0], parts: b.parts, memory: b.memory}
}
