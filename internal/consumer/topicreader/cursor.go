package topicreader

import (
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/client/kafka"
)

// Cursor is a reader's place in one topic. The zero Cursor is its start.
type Cursor struct {
	TopicID string `json:"topic_id"`
	// Offsets holds the next offset of each partition.
	Offsets []int64 `json:"offsets"`
	// Seen is the time up to which no delete can have been missed.
	Seen     time.Time `json:"seen"`
	Evidence Evidence  `json:"evidence,omitzero"`
	// Greatest, if known, is the greatest position that the reader has read. It is
	// the only way to verify a cursor that an earlier release stored without evidence.
	Greatest string `json:"-"`

	// previous holds each partition's argument for the next Guard.Check.
	previous []string
}

// Evidence identifies the records that a reader has read. An offset alone does not:
// a partition that is restored from a backup gives the same offsets to other records.
type Evidence struct {
	// Witnesses has an entry for each partition.
	Witnesses []Witness `json:"witnesses"`
	// First is the least position read so far. It is kept only for a table without a key.
	First string `json:"first,omitempty"`
}

// Equal reports whether two cursors have the same evidence.
func (e Evidence) Equal(other Evidence) bool {
	return e.First == other.First && slices.Equal(e.Witnesses, other.Witnesses)
}

// Started reports whether the cursor has a place in its topic.
func (c *Cursor) Started() bool { return len(c.Offsets) > 0 }

// offset returns the next offset of a partition, or zero if the partition was added
// after the cursor was stored.
func (c *Cursor) offset(partition int32) int64 {
	if int(partition) < len(c.Offsets) {
		return c.Offsets[partition]
	}
	return 0
}

// witness returns a partition's witness. There is none if the cursor was last
// moved by a release that stores no evidence.
func (c *Cursor) witness(partition int32) (_ Witness, found bool) {
	all := c.Evidence.Witnesses
	if int(partition) < len(all) && all[partition].next == c.offset(partition) {
		return all[partition], true
	}
	return Witness{}, false
}

// After returns the cursor that follows some events, which were read starting at c.
func (c Cursor) After(events []*Event) Cursor {
	c.Offsets = slices.Clone(c.Offsets)
	c.Evidence.Witnesses = slices.Clone(c.Evidence.Witnesses)
	c.previous = nil
	for _, event := range events {
		c.Offsets[event.Partition] = event.witness.next
		c.Evidence.Witnesses[event.Partition] = event.witness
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
		parts[i] = &Part{Table: t, Span: span, SoftEnd: span.To, Until: span.To}
		if from.Started() {
			parts[i].From, parts[i].previous = from.Offsets[i], from.previous[i]
		}
		parts[i].Next = parts[i].From
	}
	return parts
}

// checkCursor fails with ErrLost if a partition may have lost records that came after a cursor.
func (t *Table) checkCursor(from *Cursor, span kafka.Span) error {
	next := from.offset(span.Partition)
	pause := t.fetchedAt.Sub(from.Seen)
	tombstonesExpired := t.retention.compacted && pause > t.retention.tombstones
	switch {
	case !kafka.SameID(from.TopicID, t.TopicID):
		return t.lost(span.Partition, next, "the stored offsets do not belong to the current topic %s, "+
			"which was created again, was copied from another cluster or is another table's", t.Topic)
	case next < span.From:
		return t.lost(span.Partition, next, "that offset has left the topic, which now starts at %d", span.From)
	case next > span.To:
		return t.lost(span.Partition, next, "the topic ends before that, at offset %d, so it has lost records", span.To)
	case next < span.To && tombstonesExpired:
		return t.lost(span.Partition, next, "reading paused there for %v, and the topic keeps tombstones for %v, so deletes may have vanished",
			pause.Round(time.Millisecond), t.retention.tombstones)
	}
	return nil
}

// Advance returns the cursor after all of the table's parts have been read.
//
// It also moves Seen, from which checkCursor measures the life of tombstones. A
// new reader needs only tombstones of rows that it has read, and those last from
// now. Any other reader needs those after its cursor, which last from when the
// first unread record was published.
func (t *Table) Advance(from Cursor, parts []*Part) Cursor {
	to := Cursor{TopicID: t.TopicID, Seen: t.fetchedAt, Evidence: Evidence{First: from.Evidence.First}}
	for _, part := range parts {
		witness, found := from.witness(part.Partition)
		if part.last != nil || !found {
			witness = witnessOf(part.last, part.Next)
		}
		witness.next = part.Next
		to.Offsets = append(to.Offsets, part.Next)
		to.previous = append(to.previous, part.previous)
		to.Evidence.Witnesses = append(to.Evidence.Witnesses, witness)
		to.Evidence.First = least(to.Evidence.First, part.first)
		hasUnread := from.Started() && part.Next < part.To
		if hasUnread && part.NextPublished.Before(to.Seen) {
			to.Seen = part.NextPublished
		}
	}
	if to.Seen.Before(from.Seen) {
		to.Seen = from.Seen
	}
	to.Seen = to.Seen.UTC().Truncate(time.Millisecond)
	return to
}

// NeedsStoring reports whether a cursor should be stored even if no event came.
// It should if its evidence has changed, or if the stored Seen is getting old,
// because a quiet table would later be mistaken for a reader that paused too long.
func (t *Table) NeedsStoring(stored, now Cursor) bool {
	const renewals = 8
	aging := t.retention.compacted && now.Seen.Sub(stored.Seen) > t.retention.tombstones/renewals
	return aging || !stored.Evidence.Equal(now.Evidence)
}
