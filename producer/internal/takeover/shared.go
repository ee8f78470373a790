package takeover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/schema"
)

// sieve tells one table's records from the others in its topic, which other connectors
// may go on writing to. Only one goroutine may use it.
type sieve struct {
	feed   *feed.Feed
	claim  codec.Claim
	reader *codec.ConnectorReader
	// lastKeys has the key of the table's last event in each partition, for the tombstone that may follow.
	lastKeys map[int32]string
	// found says that the table has some record.
	found bool
}

func (x *examiner) newSieve(f *feed.Feed) *sieve {
	share := offsets.Share{Origin: f.Described.Origin, Field: f.Described.OriginField}
	return &sieve{feed: f, claim: codec.NewClaim(share), reader: x.newReader(), lastKeys: map[int32]string{}}
}

func (s *sieve) isShared() bool { return s.feed.Described.Origin != "" }

// owns takes each partition's records in order. If it is thorough, it also fails for an event of
// the table whose key has another origin, as ctcast would give that row a second key.
func (s *sieve) owns(ctx context.Context, record *kgo.Record, thorough bool) (own bool, _ error) {
	defer func() { s.found = s.found || own }()
	flattened, decides := s.feed.Described.Format.Flatten.Enabled, s.claim.Decides(record)
	switch {
	case s.claim.Covers(record):
		return true, nil
	case decides && (!thorough || flattened || record.Value == nil || codec.OriginOf(record) != nil):
		return false, nil
	case flattened && (!s.feed.Keyed() || s.feed.Described.OriginField == ""):
		return false, fmt.Errorf("%s is flattened and has no origin in its key, so it may be any table's; publish the table to a new topic, and leave it out of the import",
			describeRecord(record))
	case record.Value == nil || flattened:
		return record.Key != nil && s.lastKeys[record.Partition] == string(record.Key), nil
	}
	event, err := s.reader.Read(ctx, record.Value)
	switch {
	case errors.Is(err, schema.ErrForeign), err == nil && !event.IsOf(&s.feed.Described):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("%s: its schema cannot be had: %w; check --registry", describeRecord(record), err)
	case decides:
		return false, fmt.Errorf("%s is the table's, but its key does not end with %s", describeRecord(record), s.remedy())
	}
	s.lastKeys[record.Partition] = string(record.Key)
	return true, nil
}

func (s *sieve) remedy() string {
	return fmt.Sprintf("the origin %q; check the converters, and the router's key.field.name, key.field.regex and key.field.replacement", s.feed.Described.Origin)
}

// sharers returns the sieves of the tables that share a topic.
func (t *Takeover) sharers(topic string) []*sieve {
	return slices.DeleteFunc(slices.Clone(t.sieves), func(s *sieve) bool { return s == nil || !s.isShared() || s.feed.Topic != topic })
}

// checkOriginsFound fails for a shared topic that has records, of which none is recognised.
func (t *Takeover) checkOriginsFound() error {
	for _, span := range t.examiner.spans {
		sharers := t.sharers(span.Topic)
		if !span.Empty() && len(sharers) > 0 && !slices.ContainsFunc(sharers, func(s *sieve) bool { return s.found }) {
			return fmt.Errorf("no record in topic %s is of one of the connector's tables, such as one with %s", span.Topic, sharers[0].remedy())
		}
	}
	return nil
}

// grewByOthers reports whether a shared topic has gained only other writers' records since it was examined.
func (t *Takeover) grewByOthers(ctx context.Context, client *kgo.Client, now kafka.Span) (bool, error) {
	sharers := t.sharers(now.Topic)
	byOthers := len(sharers) > 0
	if !byOthers {
		return false, nil
	}
	for _, before := range t.examiner.spansOf(now.Topic) {
		if before.Partition == now.Partition {
			now.From = max(now.From, before.To)
		}
	}
	err := kafka.ReadUncommitted(ctx, client, []kafka.Span{now}, func(record *kgo.Record) error {
		for _, s := range sharers {
			if own, err := s.owns(ctx, record, false); own || err != nil {
				byOthers = false
				return cmp.Or(err, kafka.ErrEndSpan)
			}
		}
		return nil
	})
	return byOthers, err
}
