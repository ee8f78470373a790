package consume

import (
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/kafka"
)

// Cursor is a reader's place in one topic. The zero Cursor is its start.
type Cursor struct {
	TopicID string `json:"topic_id"`
	// Offsets holds the next offset of each partition.
	Offsets []int64 `json:"offsets"`
	// Seen is the time up to which no delete can have been missed.
	Seen     time.Time `json:"seen"`
	Evidence Evidence  `json:"evidence,omitzero"`
	// Greatest, if known, is the greatest position that the reader has had. It is
	// the only way to verify a cursor that was stored without evidence.
	Greatest string `json:"-"`

	// previous goes on from each partition's last record, as in Guard.Check.
	previous []string
}

// Evidence is what a reader has had of a topic. An offset alone does not tell: a
// partition that comes back older gives the same offsets to other records.
type Evidence struct {
	// Witnesses has one for each partition.
	Witnesses []Witness `json:"witnesses"`
	// First is the least position that the reader has had of a table without a key.
	First string `json:"first,omitempty"`
}

// Equal reports whether two cursors have the same evidence.
func (e Evidence) Equal(other Evidence) bool {
	return e.First == other.First && slices.Equal(e.Witnesses, other.Witnesses)
}

// Started reports whether the cursor has a place in its topic.
func (c *Cursor) Started() bool { return len(c.Offsets) > 0 }

// offset is zero in a partition that was added since the cursor was stored.
func (c *Cursor) offset(partition int32) int64 {
	if int(partition) < len(c.Offsets) {
		return c.Offsets[partition]
	}
	return 0
}

// witness finds none if the cursor was last moved by a release that keeps none.
func (c *Cursor) witness(partition int32) (_ Witness, found bool) {
	if all := c.Evidence.Witnesses; int(partition) < len(all) && all[partition].next == c.offset(partition) {
		return all[partition], true
	}
	return Witness{}, false
}

// After returns the cursor that follows some events, which were read from it.
func (c Cursor) After(events []*Event) Cursor {
	c.Offsets, c.Evidence.Witnesses, c.previous = slices.Clone(c.Offsets), slices.Clone(c.Evidence.Witnesses), nil
	for _, event := range events {
		c.Offsets[event.Partition], c.Evidence.Witnesses[event.Partition] = event.witness.next, event.witness
		if !event.Table.keyed() {
			c.Evidence.First = least(c.Evidence.First, event.Source.Position)
		}
	}
	return c
}

// Unread returns a Part for each partition, from a cursor to its end. The cursor
// must come from Resume, or from Advance since.
func (t *Table) Unread(from Cursor) []*Part {
	parts := make([]*Part, len(t.spans))
	for i, span := range t.spans {
		parts[i] = &Part{Table: t, Span: span, Enough: span.To}
		if from.Started() {
			parts[i].From, parts[i].previous = from.Offsets[i], from.previous[i]
		}
		parts[i].Next = parts[i].From
	}
	return parts
}

// checkCursor fails with ErrLost if a partition no longer has all that came after a cursor.
func (t *Table) checkCursor(from *Cursor, span kafka.Span) error {
	next := from.offset(span.Partition)
	switch pause := t.looked.Sub(from.Seen); {
	case !kafka.SameID(from.TopicID, t.TopicID):
		return t.lost(span.Partition, next, "the stored offsets are not those of today's topic %s, "+
			"which was created again, was copied from another cluster or is another table's", t.Topic)
	case next < span.From:
		return t.lost(span.Partition, next, "that offset has left the topic, which now starts at %d", span.From)
	case next > span.To:
		return t.lost(span.Partition, next, "the topic ends before that, at offset %d, so it has lost records", span.To)
	case next < span.To && t.keeping.compacted && pause > t.keeping.tombstones:
		return t.lost(span.Partition, next, "reading paused there for %v, and the topic keeps tombstones for %v, so deletes may have vanished",
			pause.Round(time.Millisecond), t.keeping.tombstones)
	}
	return nil
}

// Advance returns the cursor that follows the reading of all the table's parts.
//
// A tombstone is kept for a fixed time after it has displaced its key's rows. So
// one that matters to a new reader lasts that long from now, and to any reader
// from when the first unread record was published.
func (t *Table) Advance(from Cursor, parts []*Part) Cursor {
	to := Cursor{TopicID: t.TopicID, Seen: t.looked, Evidence: Evidence{First: from.Evidence.First}}
	for _, part := range parts {
		witness, found := from.witness(part.Partition)
		if part.last != nil || !found {
			witness = witnessOf(part.last, part.Next)
		}
		witness.next = part.Next
		to.Offsets, to.previous = append(to.Offsets, part.Next), append(to.previous, part.previous)
		to.Evidence = Evidence{Witnesses: append(to.Evidence.Witnesses, witness), First: least(to.Evidence.First, part.first)}
		if from.Started() && part.Next < part.To && part.Waiting.Before(to.Seen) {
			to.Seen = part.Waiting
		}
	}
	if to.Seen.Before(from.Seen) {
		to.Seen = from.Seen
	}
	to.Seen = to.Seen.UTC().Truncate(time.Millisecond)
	return to
}

// Due reports whether a cursor should be stored even if no event came: it has
// gained evidence, or else a quiet table would be taken for a long pause.
func (t *Table) Due(stored, now Cursor) bool {
	const renewals = 8
	aging := t.keeping.compacted && now.Seen.Sub(stored.Seen) > t.keeping.tombstones/renewals
	return aging || !stored.Evidence.Equal(now.Evidence)
}
