package consume

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Table is one of the pipeline's tables at the moment of a Look.
type Table struct {
	offsets.Table
	// Published is the position up to which its changes are in its topic.
	Published source.Position
	// Connector is the kind of its source.
	Connector string
	// Apart says that its positions cannot be compared with another table's.
	Apart bool
	// KeyColumns and Columns are those of the newest schemas.
	KeyColumns, Columns []schema.Column

	records *codec.Reader
	spans   []kafka.Span
	keeping keeping
	looked  time.Time
}

// keeping is what a topic's settings say about compaction.
type keeping struct {
	compacted           bool
	history, tombstones time.Duration
	asked               time.Time
}

func (c *Client) keepingOf(ctx context.Context, t *Table) (keeping, error) {
	if known := c.keeping[t.TopicID]; time.Since(known.asked) < time.Minute {
		return known, nil
	}
	configs, err := kafka.Configs(ctx, c.admin, t.Topic)
	if err != nil {
		return keeping{}, err
	}
	c.keeping[t.TopicID] = keeping{
		compacted: strings.Contains(configs["cleanup.policy"], "compact"),
		history:   millis(configs["min.compaction.lag.ms"]), tombstones: millis(configs["delete.retention.ms"]),
		asked: time.Now(),
	}
	return c.keeping[t.TopicID], nil
}

// millis takes a setting that it cannot read for zero, which promises least.
func millis(setting string) time.Duration {
	n, _ := strconv.ParseInt(setting, 10, 64)
	return time.Duration(min(n, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// Uncompacted reports whether every record published since then is still safe
// from compaction, and so has displaced no earlier one either.
func (t *Table) Uncompacted(since time.Time) bool {
	return !t.keeping.compacted || time.Since(since) < t.keeping.history
}

// CheckWhole fails with ErrLost if the start of a partition has been deleted.
func (t *Table) CheckWhole() error {
	for _, span := range t.spans {
		if span.From > 0 {
			return t.lost(span.Partition, 0, "the topic now starts at offset %d, as retention or an operator removed what came before", span.From)
		}
	}
	return nil
}

func (t *Table) lost(partition int32, offset int64, format string, args ...any) error {
	return t.At(partition, offset, source.Errorf(ErrLost, format, args...))
}

// At adds a place in the table's topic to an error.
func (t *Table) At(partition int32, offset int64, err error) error {
	return fmt.Errorf("table %q, partition %d, offset %d: %w", t.Name, partition, offset, err)
}

// Cursor is a reader's place in one topic. The zero Cursor is its start.
type Cursor struct {
	TopicID string `json:"topic_id"`
	// Offsets holds the next offset of each partition.
	Offsets []int64 `json:"offsets"`
	// Seen is the time up to which no delete can have been missed.
	Seen time.Time `json:"seen"`
}

// Unread returns a Part for each partition, from the cursor to its end. It fails
// with ErrLost if the topic no longer has all that came after the cursor.
func (t *Table) Unread(from Cursor) ([]*Part, error) {
	parts := make([]*Part, len(t.spans))
	for i, span := range t.spans {
		if from.TopicID != "" {
			var next int64
			if i < len(from.Offsets) {
				next = from.Offsets[i]
			}
			if err := t.checkResume(from, span, next); err != nil {
				return nil, err
			}
			span.From = next
		}
		parts[i] = &Part{Table: t, Span: span, Enough: span.To, Next: span.From}
	}
	return parts, nil
}

func (t *Table) checkResume(from Cursor, span kafka.Span, next int64) error {
	switch pause := t.looked.Sub(from.Seen); {
	case from.TopicID != t.TopicID:
		return t.lost(span.Partition, next, "the stored offsets are not those of today's topic %s, which was created again or is another table's", t.Topic)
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
	to := Cursor{TopicID: t.TopicID, Offsets: make([]int64, len(parts)), Seen: t.looked}
	for i, part := range parts {
		to.Offsets[i] = part.Next
		if from.TopicID != "" && part.Next < part.To && part.Waiting.Before(to.Seen) {
			to.Seen = part.Waiting
		}
	}
	if to.Seen.Before(from.Seen) {
		to.Seen = from.Seen
	}
	to.Seen = to.Seen.UTC().Truncate(time.Millisecond)
	return to
}

// Aging reports whether a cursor should be stored again although it has not
// moved, lest a quiet table be taken for a long pause.
func (t *Table) Aging(stored, now Cursor) bool {
	const renewals = 8
	return t.keeping.compacted && now.Seen.Sub(stored.Seen) > t.keeping.tombstones/renewals
}
