package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

var forbiddenInTopic = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

// Topic returns the default topic of "schema.table", or the one that it shares.
func (e *Env) Topic(table string) string { return cmp.Or(e.sharedTopics[table], e.Origin(table)) }

// Origin returns the name of a table's default topic, which is also its origin in a shared one.
func (e *Env) Origin(table string) string {
	return forbiddenInTopic.ReplaceAllString(e.Name+"."+e.Database+"."+table, "_")
}

// Events returns a table's committed events, without tombstones, in the order
// of their positions.
func (e *Env) Events(table string) []Event {
	e.t.Helper()
	events := slices.DeleteFunc(e.TableLog(table), func(event Event) bool { return event.Tombstone })
	slices.SortStableFunc(events, func(a, b Event) int { return strings.Compare(a.Position, b.Position) })
	return events
}

// AwaitEvents waits until Events has at least n to return.
func (e *Env) AwaitEvents(table string, n int) []Event {
	e.t.Helper()
	var events []Event
	e.Await(fmt.Sprintf("%d events of %s", n, table), func() bool {
		events = e.Events(table)
		return len(events) >= n
	})
	return events
}

// WantEvents fails the test unless Events are exactly these, in the form of
// Event.String.
func (e *Env) WantEvents(table string, want ...string) {
	e.t.Helper()
	if got := Strings(e.Events(table)); !slices.Equal(got, want) {
		e.t.Fatalf("events of %s:\n  %s\nwant:\n  %s", table, strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

// Log decodes a topic's committed records, tombstones included, by partition
// and then by offset.
func (e *Env) Log(topic string) []Event {
	e.t.Helper()
	return e.log(topic, func(*kgo.Record) bool { return true })
}

func (e *Env) log(topic string, wanted func(*kgo.Record) bool) []Event {
	e.t.Helper()
	var events []Event
	markers := map[int32]int{}
	records := e.read(topic, kgo.ReadCommitted(), e.Admin.ListEndOffsets)
	// In a shared topic, another pipeline's marker ends none of this one's transactions.
	writers := map[int64]bool{}
	for _, record := range records {
		if !isControl(record) && wanted(record) {
			writers[record.ProducerID] = true
		}
	}
	for _, record := range records {
		if isControl(record) && writers[record.ProducerID] {
			markers[record.Partition]++
		}
		if isControl(record) || !wanted(record) {
			continue
		}
		event, err := e.decoder.decode(e.t.Context(), record)
		if err != nil {
			e.t.Fatalf("decode %s/%d@%d: %v", topic, record.Partition, record.Offset, err)
		}
		event.MarkersBefore = markers[record.Partition]
		events = append(events, event)
	}
	return events
}

// Records returns a topic's committed records undecoded, by partition and then
// by offset. A missing topic has none. It reads to the high watermark, so it
// waits for any open transaction, even one that a killed process left behind.
func (e *Env) Records(topic string) []*kgo.Record {
	e.t.Helper()
	return slices.DeleteFunc(e.read(topic, kgo.ReadCommitted(), e.Admin.ListEndOffsets), isControl)
}

// UncommittedRecords is Records for a careless consumer, which also sees open
// and aborted transactions and never waits.
func (e *Env) UncommittedRecords(topic string) []*kgo.Record {
	e.t.Helper()
	return slices.DeleteFunc(e.read(topic, kgo.ReadUncommitted(), e.Admin.ListEndOffsets), isControl)
}

func isControl(record *kgo.Record) bool { return record.Attrs.IsControl() }

// endFinder lists the offsets at which a read stops.
type endFinder func(context.Context, ...string) (kadm.ListedOffsets, error)

// read keeps control records, without which the end of a partition may never be seen.
func (e *Env) read(topic string, level kgo.IsolationLevel, findEnds endFinder) []*kgo.Record {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.t.Context(), patience)
	defer cancel()
	starts, ends := e.bounds(ctx, topic, findEnds)
	if len(ends) == 0 {
		return nil
	}
	client, err := kgo.NewClient(e.seeds(), kgo.FetchIsolationLevel(level), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(50*time.Millisecond), kgo.MetadataMinAge(10*time.Millisecond), kgo.DisableFetchSessions(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts}))
	e.must(err, "read "+topic)
	defer client.Close()
	var records []*kgo.Record
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		e.must(fetches.Err(), "read "+topic+" to its end")
		for record := range fetches.RecordsAll() {
			end, unfinished := ends[record.Partition]
			if unfinished && record.Offset < end {
				records = append(records, record)
			}
			if record.Offset >= end-1 {
				delete(ends, record.Partition)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return records
}

// bounds returns the start and end of each partition that has records.
func (e *Env) bounds(ctx context.Context, topic string, findEnds endFinder) (map[int32]kgo.Offset, map[int32]int64) {
	e.t.Helper()
	var first, last kadm.ListedOffsets
	for {
		var startErr, endErr error
		first, startErr = e.Admin.ListStartOffsets(ctx, topic)
		last, endErr = findEnds(ctx, topic)
		err := cmp.Or(startErr, endErr, first.Error(), last.Error())
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, nil
		}
		// A new topic's partitions have no leader at first, and a cluster's may just have lost theirs.
		if passing := kerr.IsRetriable(err) || err != nil && e.Cluster != nil; !passing || ctx.Err() != nil {
			e.must(err, "find the end of "+topic)
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	starts, ends := map[int32]kgo.Offset{}, map[int32]int64{}
	for partition, end := range last[topic] {
		if start := first[topic][partition].Offset; start < end.Offset {
			starts[partition], ends[partition] = kgo.NewOffset().At(start), end.Offset
		}
	}
	return starts, ends
}

// TransactionOpen reports whether the coordinator has an open transaction for
// the pipeline.
func (e *Env) TransactionOpen() bool {
	e.t.Helper()
	id := "ctcast." + e.Name
	described, err := e.Admin.DescribeTransactions(e.t.Context(), id)
	err = cmp.Or(err, described[id].Err)
	if !errors.Is(err, kerr.TransactionalIDNotFound) {
		e.must(err, "describe the transaction "+id)
	}
	return described[id].State == "Ongoing"
}
