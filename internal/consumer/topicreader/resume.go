package topicreader

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
)

// tablePartition names a partition as one table reads it.
type tablePartition struct {
	tableID   string
	partition int32
}

// bookmark is a verified cursor's place in one partition.
type bookmark struct {
	witness  Witness
	previous string
}

// Resume verifies a stored cursor for each table, and returns the cursors to read from.
// It fails with ErrLost if a topic is no longer the one that was read, and with
// ErrUnsound if the start that a new reader needs is gone.
//
// If a table without a key has been loaded again, its reader must start afresh, and
// Resume returns the zero Cursor for it.
func (c *Client) Resume(ctx context.Context, tables []*Table, stored []Cursor) ([]Cursor, error) {
	resumed := make([]Cursor, len(tables))
	var checks []check
	for i, t := range tables {
		from, err := c.applyKeylessLoad(ctx, t, stored[i])
		if err != nil {
			return nil, err
		}
		if err := t.checkSpans(&from); err != nil {
			return nil, err
		}
		if !from.Started() {
			continue
		}
		to := &resumed[i]
		*to = Cursor{
			TopicID: from.TopicID, Seen: from.Seen, Offsets: make([]int64, len(t.spans)), previous: make([]string, len(t.spans)),
			Evidence: Evidence{Witnesses: make([]Witness, len(t.spans)), First: from.Evidence.First},
		}
		for _, span := range t.spans {
			witness, found := from.witness(span.Partition)
			known, verified := c.verified[tablePartition{t.ID(), span.Partition}]
			unchanged := found && verified && known.witness == witness
			if unchanged && witness.next == span.To {
				to.set(span.Partition, known)
				continue
			}
			span.To = from.offset(span.Partition)
			checks = append(checks, check{table: t, read: span, from: &from, to: to})
		}
	}
	return resumed, c.verify(ctx, checks)
}

func (c *Cursor) set(partition int32, at bookmark) {
	c.Offsets[partition] = at.witness.next
	c.Evidence.Witnesses[partition] = at.witness
	c.previous[partition] = at.previous
}

// checkSpans verifies a cursor against the first and last offsets of each partition.
func (t *Table) checkSpans(from *Cursor) error {
	if len(from.Offsets) > len(t.spans) {
		return t.lost(int32(len(t.spans)), from.Offsets[len(t.spans)], "the current topic %s has no such partition, so it was created again", t.Topic)
	}
	if !from.Started() {
		// Compaction moves a topic's start without removing any live row.
		if t.retention.onlyCompacted && (t.Rebuilt || !t.StartInDoubt()) {
			return nil
		}
		return t.CheckWhole()
	}
	for _, span := range t.spans {
		if err := t.checkCursor(from, span); err != nil {
			return err
		}
	}
	return nil
}

// check compares a cursor with the part of one partition that lies before it.
type check struct {
	table    *Table
	read     kafka.Span
	from, to *Cursor
}

// verify compares each cursor's witness with the record that now precedes the cursor.
func (c *Client) verify(ctx context.Context, checks []check) error {
	spans := make([]kafka.Span, len(checks))
	for i := range checks {
		spans[i] = checks[i].read
	}
	lasts, err := c.lastRecords(ctx, spans)
	if err != nil {
		return fromKafka(err)
	}
	for _, k := range checks {
		last := lasts[k.read]
		witness, same := k.compare(last)
		if !same {
			return k.table.lost(k.read.Partition, k.read.To, "the records before that are not those that were read, "+
				"so topic %s has lost some and been written again, as after a restore or an unclean election", k.read.Topic)
		}
		at := bookmark{witness: witness}
		if last != nil && codec.NewClaim(k.table.Share).Covers(last) {
			at.previous = k.table.guard.livePosition(last)
		}
		k.to.set(k.read.Partition, at)
		c.verified[tablePartition{k.table.ID(), k.read.Partition}] = at
	}
	return nil
}

// lastRecords returns the last record of each span that has one. Tables that share a
// partition may stand at different offsets, and are then looked at in turn.
func (c *Client) lastRecords(ctx context.Context, spans []kafka.Span) (map[kafka.Span]*kgo.Record, error) {
	lasts := map[kafka.Span]*kgo.Record{}
	for len(spans) > 0 {
		turn := map[partitionKey]kafka.Span{}
		for _, span := range spans {
			turn[partitionKey{span.Topic, span.Partition}] = span
		}
		err := kafka.ReadLast(ctx, c.kafka, slices.Collect(maps.Values(turn)), func(record *kgo.Record) {
			lasts[turn[partitionKey{record.Topic, record.Partition}]] = record
		})
		if err != nil {
			return nil, err
		}
		spans = slices.DeleteFunc(spans, func(span kafka.Span) bool { return turn[partitionKey{span.Topic, span.Partition}] == span })
	}
	return lasts, nil
}

// compare returns the cursor's witness, and whether the last record that the
// partition now has before the cursor agrees with it.
func (k check) compare(last *kgo.Record) (_ Witness, same bool) {
	now := witnessOf(last, k.read.To)
	stored, found := k.from.witness(k.read.Partition)
	if !found {
		return now, last == nil || k.from.Greatest == "" || string(codec.PositionOf(last)) <= k.from.Greatest
	}
	removable := k.table.retention.compacted || stored.offset < k.read.From
	return stored, now == stored || removable && stored.outlivedBy(now)
}
