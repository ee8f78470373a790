package event

import (
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// writeOutboxChange adds the message of an insert, and drops any other change. A dropped
// change still counts among its transaction's events, as it does in Debezium, unless it is skipped.
func (w *Writer) writeOutboxChange(b *commit.Batch, t *tables.Table, change *source.Change) (Written, error) {
	if t.Feed().Skips(change.Op) {
		return Written{}, nil
	}
	written := Written{Events: 1}
	if change.Op != source.Create || wasSent(t.Stream().Seam(), change.Position) {
		return written, nil
	}
	err := w.writeMessage(b, t, change.After, &change.Position, schema.PartChange)
	if _, waits := errors.AsType[*feed.RouteNeeded](err); err == nil || waits {
		return written, err
	}
	return Written{}, fault.Holdf("the message at LSN %s cannot be sent: %w. To go on without that message, run %s",
		w.lsns.AppendCommitLSN(nil, change.Position), err, t.Routes().SkipCommand(change.Position))
}

// writeOldRows adds the messages of rows that were read from the table itself, all or none.
func (w *Writer) writeOldRows(b *commit.Batch, t *tables.Table, rows []source.Row) error {
	first, at := b.Len(), t.Position()
	for _, row := range rows {
		if err := w.writeMessage(b, t, row, &at, schema.PartLoadedRow); err != nil {
			b.Truncate(first)
			return fault.Holdf("an old row cannot be sent: %w. Or correct that row, or delete it", err)
		}
	}
	return nil
}

func (w *Writer) writeMessage(b *commit.Batch, t *tables.Table, row source.Row, at *source.Position, part schema.Part) error {
	f, m := t.Feed(), &w.message
	row = f.MaskAfter.Apply(row)
	route, err := f.Outbox.RouteOf(row)
	if err != nil {
		return err
	}
	w.position = schema.AppendPosition(w.position[:0], t.Generation(), at, w.rowBytes, part)
	// A value that is too long for every topic has not been read.
	unread := f.Outbox.Encoder.LongestValue(row)
	if unread <= f.MaxBytes {
		err = f.Outbox.Encode(m, row, route, w.position)
	} else if route.Partitions == 0 {
		err = &feed.RouteNeeded{Topic: route.Topic}
	}
	if err != nil {
		if need, waits := errors.AsType[*feed.RouteNeeded](err); waits {
			need.At = *at
		}
		return err
	}
	size := unread
	if unread <= f.MaxBytes {
		size = len(m.Key) + len(m.Value) + extraHeaderBytes(m.Headers.List)
	}
	if size > route.MaxBytes {
		return source.Errorf(ErrOversized, "it has about %d bytes, and topic %s takes %d; raise that topic's max.message.bytes, and --max-request-bytes if that is lower",
			size, route.Topic, route.MaxBytes)
	}
	partition, err := w.partitionOfMessage(route, at)
	if err != nil {
		return err
	}
	b.Add(route.Topic, partition, m.Key, m.Value, m.Headers.List)
	if !m.Time.IsZero() {
		b.Backdate(m.Time)
	}
	return nil
}

func (w *Writer) partitionOfMessage(route *feed.Route, at *source.Position) (int32, error) {
	switch m := &w.message; {
	case m.Partition >= int64(route.TopicPartitions):
		return 0, fmt.Errorf("it names a partition beyond the %d of topic %s; add partitions to that topic", route.TopicPartitions, route.Topic)
	case m.Partition >= 0:
		return int32(m.Partition), nil
	case m.Key == nil:
		// Without a key, a source transaction at least stays in one partition.
		w.commitLSN = w.lsns.AppendCommitLSN(w.commitLSN[:0], *at)
		return w.partitionOf(w.commitLSN, route.Partitions), nil
	default:
		return w.partitionOf(m.Key, route.Partitions), nil
	}
}
