package bench_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ledger follows each row through its history, in one byte for each row.
type ledger struct {
	contents
	firstID int
	// decode is nil for records that can only be counted.
	decode          decoder
	progress        []uint8
	events, records int
	seen            int
}

func newLedger(c contents, firstID int, decode decoder) *ledger {
	l := &ledger{contents: c, firstID: firstID, decode: decode, progress: make([]uint8, c.rows()+1)}
	for id := firstID; id <= c.rows(); id++ {
		history := c.history(id)
		l.records += len(history) / 2
		l.events += len(strings.TrimSuffix(history, "--")) / 2
	}
	return l
}

// complete relies on enter, which admits nothing but the next step of a row.
func (l *ledger) complete() bool { return l.seen == l.records }

func (l *ledger) enter(record *kgo.Record) (id int, err error) {
	if l.seen++; l.seen > l.records {
		return 0, fmt.Errorf("there are more than %d records", l.records)
	}
	if l.decode == nil {
		return 0, nil
	}
	s, err := l.decode(record)
	if err != nil {
		return 0, err
	}
	if s.id < l.firstID || s.id > l.rows() {
		return 0, fmt.Errorf("row %d was never written", s.id)
	}
	rest := l.history(s.id)[l.progress[s.id]:]
	if rest == "" || rest[0] != s.op || rest[1] != s.quantity {
		return 0, fmt.Errorf("row %d has %c%c where %q was left", s.id, s.op, s.quantity, rest)
	}
	l.progress[s.id] += 2
	return s.id, nil
}

type partition struct {
	topic string
	index int32
}

// offsets holds, for each partition, the offset after some record.
type offsets map[partition]int64

func (o offsets) reach(other offsets) bool {
	for p, offset := range other {
		if o[p] < offset {
			return false
		}
	}
	return true
}

func (o offsets) sum() (total int) {
	for _, offset := range o {
		total += int(offset)
	}
	return total
}

// checker reads committed records into a ledger.
type checker struct {
	*ledger
	client *kgo.Client
	// read includes the markers of transactions, and data does not.
	read, data offsets
	onRecord   func(id int, record *kgo.Record)
}

func newChecker(tb testing.TB, brokers string, topics []string, l *ledger) *checker {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.ConsumeTopics(topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.MetadataMinAge(10*time.Millisecond))
	must(tb, err)
	tb.Cleanup(client.Close)
	return &checker{ledger: l, client: client, read: offsets{}, data: offsets{}, onRecord: func(int, *kgo.Record) {}}
}

func (c *checker) readUntil(ctx context.Context, done func() bool) error {
	for !done() {
		polling, cancel := context.WithTimeout(ctx, patience)
		fetches := c.client.PollFetches(polling)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read %d of %d records: %w", c.seen, c.records, err)
		}
		for record := range fetches.RecordsAll() {
			if err := c.take(record); err != nil {
				return fmt.Errorf("%s/%d@%d: %w", record.Topic, record.Partition, record.Offset, err)
			}
		}
	}
	return nil
}

func (c *checker) take(record *kgo.Record) error {
	p := partition{record.Topic, record.Partition}
	if c.read[p] = record.Offset + 1; record.Attrs.IsControl() {
		return nil
	}
	c.data[p] = record.Offset + 1
	id, err := c.enter(record)
	if err == nil {
		c.onRecord(id, record)
	}
	return err
}
