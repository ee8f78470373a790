package load

import (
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

// search finds the keys of one partition whose last record is one of the table's rows from before a generation.
type search struct {
	topics     Topics
	topic      string
	partition  int32
	generation uint32
	claim      codec.Claim
	// deletesHaveValues says that a delete has no tombstone, so that records must be decoded.
	deletesHaveValues bool
	// records is nil unless they may have to be.
	records *codec.Reader
}

func (t Topics) newSearch(record *offsets.Table, partition int32, generation uint32) search {
	s := search{topics: t, topic: record.Topic, partition: partition, generation: generation, claim: codec.NewClaim(record.Share)}
	hasValue, hasTombstone := codec.Deletes(t.Format)
	s.deletesHaveValues = hasValue && !hasTombstone
	if s.deletesHaveValues || record.Share.Shared() {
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
	var diskErr error
	err = kafka.Read(ctx, s.topics.Client, spans, func(record *kgo.Record) error {
		own, err := s.owns(ctx, record)
		if err != nil {
			return err
		}
		diskErr = stale.Set(record.Key, own && codec.GenerationOf(record) < s.generation && !s.isDelete(ctx, record))
		return diskErr
	})
	if err != nil && diskErr == nil {
		return fault.FromTopic(err)
	}
	if err == nil {
		err = stale.Drain(size, yield)
	}
	if err != nil {
		return fault.Holdf("sorting the topic's keys failed: %w; point TMPDIR at a directory that is writable and has room for them", err)
	}
	return nil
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
