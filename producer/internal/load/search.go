package load

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/keyset"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/schemas"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Topics is what a sweep needs to read the tables' topics.
type Topics struct {
	Client   *kgo.Client
	Pipeline string
	Format   schema.Format
	Registry schemas.Registry
}

// search finds the row keys of one partition whose last record is one of the table's rows from before a generation.
type search struct {
	topics       Topics
	table, topic string
	partition    int32
	generation   uint32
	claim        codec.Claim
	// deletesHaveValues says that a delete has no tombstone, so that records must be decoded.
	deletesHaveValues bool
	// records is nil unless they may have to be.
	records *codec.Reader
	// sharedKey says that only a record's value tells which row it concerns.
	sharedKey bool
	// among is nil unless only the rows that match a condition are swept.
	among *sieve
}

func (t Topics) newSearch(record *offsets.Table, partition int32, generation uint32) search {
	s := search{topics: t, table: record.Name, topic: record.Topic, partition: partition, generation: generation, claim: codec.NewClaim(record.Share), sharedKey: record.SharedKey}
	hasValue, hasTombstone := codec.Deletes(t.Format)
	s.deletesHaveValues = hasValue && !hasTombstone
	if s.deletesHaveValues || record.Share.Shared() || s.sharedKey {
		// Without a reader, a key may be deleted a second time, which is harmless.
		s.records, _ = statelog.RecordReader(codec.NewDecoder(t.Registry), t.Client, t.Pipeline, record)
	}
	return s
}

// run hands over the keys, at most size of them at a time.
func (s search) run(ctx context.Context, size int, yield func([][]byte) error) error {
	spans, err := kafka.Spans(ctx, s.topics.Client, s.topic)
	if err != nil {
		return fault.FromTopic(err)
	}
	spans = slices.DeleteFunc(spans, func(span kafka.Span) bool { return span.Partition != s.partition })
	stale := keyset.New()
	defer stale.Close()
	var ownErr error
	err = kafka.Read(ctx, s.topics.Client, spans, func(record *kgo.Record) error {
		rowKey, isOld, err := s.identify(ctx, record)
		switch {
		case err != nil, rowKey == nil:
			ownErr = err
		case s.among != nil:
			ownErr = s.among.add(ctx, stale, rowKey, record, isOld)
		default:
			ownErr = noRoom(stale.Set(rowKey, isOld))
		}
		return ownErr
	})
	if err != nil {
		return cmp.Or(ownErr, fault.FromTopic(err))
	}
	if s.among != nil {
		if err := s.among.flush(ctx, stale); err != nil {
			return err
		}
	}
	return noRoom(stale.Drain(size, yield))
}

func noRoom(err error) error {
	if err == nil {
		return nil
	}
	return fault.Holdf("sorting the topic's keys failed: %w; point TMPDIR at a directory that is writable and has room for them", err)
}

// identify says which row a record concerns, if any, and whether it is that row from before the generation.
func (s search) identify(ctx context.Context, record *kgo.Record) (rowKey []byte, isOld bool, err error) {
	own, err := s.owns(ctx, record)
	if err != nil {
		return nil, false, fault.FromTopic(err)
	}
	isOld = own && codec.GenerationOf(record) < s.generation
	switch {
	case !s.sharedKey:
		return record.Key, isOld && !s.isDelete(ctx, record), nil
	case !own:
		return nil, false, nil
	case s.records == nil:
		return nil, false, fault.Holdf("the rows of topic %s cannot be read: the state's description of them is unusable", s.topic)
	}
	message, rowKey, err := s.records.DecodeRow(ctx, record)
	switch {
	case message != nil:
		return rowKey, isOld && message.Op != source.Delete, nil
	case errors.Is(err, codec.ErrUnknownRevision):
		rowKey, isRow, err := s.recoverRow(ctx, record)
		return rowKey, isOld && isRow, err
	case err == nil, errors.Is(err, schema.ErrForeign):
		return nil, false, nil
	}
	return nil, false, fault.Holdf("the rows of topic %s cannot be read: %w", s.topic, err)
}

// recoverRow identifies a record from before the state was lost. Were it passed over, its row could stay for ever.
func (s search) recoverRow(ctx context.Context, record *kgo.Record) (rowKey []byte, isRow bool, _ error) {
	rowKey, op, err := s.records.RecoverRowKey(ctx, record)
	switch {
	case err == nil:
		return rowKey, op != source.Delete, nil
	case !errors.Is(err, schema.ErrForeign):
		return nil, false, fault.Holdf("the rows of topic %s cannot be read: %w", s.topic, err)
	case codec.GenerationOf(record) == 0:
		return nil, false, nil // it is another producer's
	}
	return nil, false, fault.Holdf("its rows share their keys, and offset %d of partition %d of topic %s, from before the state was lost, does not tell its row: %w; "+
		"give the table a new `topic` under table-settings and run %s", record.Offset, record.Partition, s.topic, err, fault.Command("offsets reset", s.table))
}

// owns takes a record that may be any table's for another's.
func (s search) owns(ctx context.Context, record *kgo.Record) (bool, error) {
	if s.records == nil {
		return s.claim.Covers(record), nil
	}
	own, err := s.records.Owns(ctx, record)
	if errors.Is(err, schema.ErrForeign) {
		return false, nil
	}
	return own, err
}

func (s search) isDelete(ctx context.Context, record *kgo.Record) bool {
	if record.Value == nil || !s.deletesHaveValues || s.records == nil {
		return record.Value == nil
	}
	message, err := s.records.Decode(ctx, record)
	return err == nil && message.Op == source.Delete
}
