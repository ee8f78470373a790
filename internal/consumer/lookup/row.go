package lookup

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
)

// Row calls each for the events of a key, oldest first. The notes say why those may not be
// the row's whole history, and have no values.
//
// It reads the key's partition alone. It reads the others only in a topic that had another
// writer, or to look for other spellings of a key that has no events.
func (p *Pipeline) Row(ctx context.Context, key *Key, each func(Hit) error) (notes []string, _ error) {
	spans, notes, err := p.spansOf(ctx, kafka.Spans, []*part{key.part})
	if err != nil || len(spans) == 0 {
		return notes, err
	}
	s := &rowSearch{Pipeline: p, part: key.part, keys: key.keys, found: interleaver{each: each}, seen: map[int32]*partitionSeen{}}
	if err := s.readExact(ctx, key, spans); err != nil {
		return nil, err
	}
	if s.events == 0 && !s.tombstone && key.hasSpellings() {
		if err := s.read(ctx, spans, key.likeness()); err != nil {
			return nil, err
		}
		if s.events > 0 {
			notes = append(notes, "no key is spelt exactly so; these are the events of keys that differ from it only in letter case, accents, padding or time zone")
		}
	}
	if err := s.found.flush(); err != nil {
		return nil, err
	}
	return append(notes, s.notes(ctx)...), nil
}

type rowSearch struct {
	*Pipeline
	part  *part
	keys  *codec.Keys
	found interleaver

	events    int
	tombstone bool
	// otherKeys says that a partition begins with a key in another form than the table's.
	otherKeys bool
	// seen has the partitions that were read whole.
	seen map[int32]*partitionSeen
}

// partitionSeen describes a table's records in one partition, whatever their keys.
type partitionSeen struct {
	records int64
	oldest  time.Time
}

func (s *rowSearch) readExact(ctx context.Context, key *Key, spans []kafka.Span) error {
	wanted, err := key.keys.Encode(key.values)
	if err != nil {
		return badQuestionf("no record of %s can have that key, as a value is out of its column's range or does not fit the keys' format", s.part.table.Name)
	}
	same := func(other []byte) bool { return bytes.Equal(other, wanted) && (other == nil) == (wanted == nil) }
	home := codec.PartitionOf(append([]byte{}, wanted...), max(1, s.part.table.Partitions))
	isHome := func(span kafka.Span) bool { return span.Partition == home }
	homes := slices.DeleteFunc(slices.Clone(spans), func(span kafka.Span) bool { return !isHome(span) })
	if !s.hadOtherWriter() {
		return s.read(ctx, homes, same)
	}
	// That writer may have had fewer partitions, or another id for the keys' schema.
	if _, values, err := avro.SplitFrame(wanted); err == nil && key.keys.Framed {
		same = func(other []byte) bool { return len(other) == len(wanted) && bytes.HasSuffix(other, values) }
	}
	// The key's own partition has the newest events, so it comes last in case they are too many to sort.
	return s.read(ctx, append(slices.DeleteFunc(slices.Clone(spans), isHome), homes...), same)
}

func (s *rowSearch) hadOtherWriter() bool {
	uncounted := func(end offsets.End) bool { return end.Total == 0 }
	return s.part.ends == nil || slices.ContainsFunc(slices.Collect(maps.Values(s.part.ends)), uncounted)
}

// read takes the spans one after another.
func (s *rowSearch) read(ctx context.Context, spans []kafka.Span, matches func(key []byte) bool) error {
	for _, span := range spans {
		seen := &partitionSeen{}
		s.seen[span.Partition] = seen
		err := kafka.Read(ctx, s.Client, []kafka.Span{span}, func(record *kgo.Record) error {
			if s.part.claim.Covers(record) {
				seen.records++
			}
			if seen.oldest.IsZero() {
				seen.oldest = record.Timestamp
				_, err := s.keys.Decode(record.Key)
				s.otherKeys = s.otherKeys || err != nil && s.part.claim.Covers(record)
			}
			if !matches(record.Key) {
				return nil
			}
			return s.take(ctx, record)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *rowSearch) take(ctx context.Context, record *kgo.Record) error {
	own, err := s.part.owns(ctx, record)
	if err != nil || !own {
		return err
	}
	if s.part.isTombstone(record) {
		s.tombstone = true
		return nil
	}
	s.events++
	return s.found.add(newHit(s.part.table, record))
}

func (s *rowSearch) notes(ctx context.Context) (notes []string) {
	table := s.part.table
	if s.tombstone && s.events == 0 {
		notes = append(notes, "the row was deleted, and compaction has left only its tombstone")
	}
	if note := s.removalNote(ctx); note != "" {
		notes = append(notes, note)
	}
	if s.found.disordered {
		notes = append(notes, "these events are in several partitions and too many to sort, so they are not all in order")
	}
	if s.otherKeys {
		notes = append(notes, "the topic's oldest records have keys in another form, and were not searched")
	}
	if table.SharedKey {
		notes = append(notes, "many rows may share this key, so these may be the events of several")
	}
	if table.Load != nil && s.events == 0 {
		notes = append(notes, table.Name+" is being loaded, so the row may be yet to come")
	}
	if isStopped(table) {
		notes = append(notes, fmt.Sprintf("%s is %s, so its latest changes are not in its topic", table.Name, table.Status()))
	}
	return append(notes, omissionsOf(table)...)
}

func (s *rowSearch) removalNote(ctx context.Context) string {
	var oldest time.Time
	for number, seen := range s.seen {
		if seen.records < s.part.ends[number].Total {
			return fmt.Sprintf("compaction or retention has removed older events from topic %s, perhaps some of this row's", s.part.topic)
		}
		older := oldest.IsZero() || seen.oldest.Before(oldest)
		if !s.part.counted(number) && !seen.oldest.IsZero() && older {
			oldest = seen.oldest
		}
	}
	if oldest.IsZero() || !s.mayHaveRemoved(ctx, []string{s.part.topic}, oldest) {
		return ""
	}
	return fmt.Sprintf("compaction or retention may have removed older events from topic %s", s.part.topic)
}
