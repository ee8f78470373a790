package audit

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/internal/keyset"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// errUnmatchable means that an event does not say which row it concerns.
var errUnmatchable = errors.New("it has no key, and some of its events lack values of their rows")

// tally counts, for each row of a table without a key, how many more times the
// topic has it than the source.
type tally struct{ rows *keyset.Map }

func newTally() tally {
	// An empty change forgets the row.
	return tally{keyset.NewMap(func(value, change []byte) []byte {
		had, _ := binary.Varint(value)
		more, _ := binary.Varint(change)
		if len(change) == 0 || had+more == 0 {
			return nil
		}
		return binary.AppendVarint(nil, had+more)
	})}
}

func (y tally) add(row digest, n int64) error {
	return noRoom(y.rows.Apply(row, binary.AppendVarint(nil, n)))
}

func (y tally) forget(row digest, _ int64) error { return noRoom(y.rows.Apply(row, nil)) }

// compareKeyless compares the rows as a multiset. It overlooks those that are
// the old or new row of a change in flight.
func (t *tableAudit) compareKeyless(ctx context.Context) error {
	rows := newTally()
	defer rows.rows.Close()
	spans, err := t.wholeSpans(ctx)
	if err != nil {
		return err
	}
	if err := t.readRows(ctx, spans, rows.add); err != nil {
		return err
	}
	from := endsOf(spans)
	if err := t.readState(ctx); err != nil {
		return err
	}
	if err := t.scanSource(ctx, func(_ []byte, row digest) error { return rows.add(t.comparable(row), -1) }); err != nil {
		return err
	}
	if err := t.awaitPublished(ctx); err != nil {
		return err
	}
	spans, err = t.spans(ctx)
	if err != nil {
		return err
	}
	if err := t.readRows(ctx, from.rest(spans), rows.forget); err != nil {
		return err
	}
	return noRoom(rows.rows.Each(func(_, value []byte) error {
		surplus, _ := binary.Varint(value)
		// Without a key, a skipped update shows as one row that is extra and one that is missing.
		excused := t.record.Lacks(offsets.SkipUpdate) || surplus > 0 && t.skipExplains(Extra) || surplus < 0 && t.skipExplains(Missing)
		if excused {
			t.excused++
			return nil
		}
		t.result.Extra += max(surplus, 0)
		t.result.Missing += max(-surplus, 0)
		return nil
	}))
}

// readRows hands over each row that an event adds with 1, and each that it removes with -1.
func (t *tableAudit) readRows(ctx context.Context, spans []kafka.Span, each func(digest, int64) error) error {
	return t.readMessages(ctx, spans, func(record *kgo.Record, _ []byte, m *schema.Message) error {
		if m.Tombstone || topicreader.Replaced(t.record.Pass, record) {
			return nil
		}
		if m.Op == source.Update && m.Before == nil {
			return errUnmatchable
		}
		count := func(image source.Row, n int64) error {
			if image == nil {
				return nil
			}
			row := t.comparable(t.shape.digestImage(m.Columns, image))
			for column := range t.shape.columns {
				if row.at(column) == unavailableHash {
					return errUnmatchable
				}
			}
			return each(row, n)
		}
		if err := count(m.Before, -1); err != nil {
			return err
		}
		return count(m.After, 1)
	})
}

// comparable blanks the columns that are ignored, and those that old rows never have.
func (t *tableAudit) comparable(row digest) digest {
	for i, column := range t.shape.columns {
		if slices.Contains(t.origin.ignored, i) || slices.Contains([]string{"text", "ntext", "image"}, column.SQLType) {
			row.ignore(i)
		}
	}
	return row
}
