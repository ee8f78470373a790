package consume

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// pass is the newest load of a table without a key, as the generation and commit
// with which its rows' positions begin. It is empty if there has been none.
//
// No key ties those rows to earlier events, so a reader must leave out all that
// came before them: an earlier load, one that broke off, and the changes between.
type pass string

func (p pass) replaces(position string) bool {
	if strings.HasPrefix(position, string(p)) {
		return p != "" && !schema.Position(position).Is(schema.PartLoadedRow)
	}
	return position < string(p)
}

// Replaced reports whether a recorded pass, which may be nil, replaces a record.
func Replaced(by *offsets.Pass, record *kgo.Record) bool {
	return by != nil && recordedPass(by).replaces(string(codec.PositionOf(record)))
}

func recordedPass(p *offsets.Pass) pass { return pass(schema.PositionPrefix(p.Generation, p.Position)) }

func (t *Table) keyed() bool { return len(t.KeyColumns) > 0 }

// applyPass finds a table's pass, and returns the zero Cursor in place of one
// whose reader has had events that it replaces.
func (c *Client) applyPass(ctx context.Context, t *Table, from Cursor) (_ Cursor, err error) {
	if t.keyed() {
		return from, nil
	}
	if t.pass, err = c.passOf(ctx, t); err != nil || !from.Started() {
		return from, err
	}
	// It may be another table's, which is not this one's to replace.
	if err := t.checkSpans(&from); err != nil {
		return from, err
	}
	if _, found := from.witness(0); !found {
		if from.Evidence.First, err = c.firstRead(ctx, t, &from); err != nil {
			return from, err
		}
	}
	if first := from.Evidence.First; first != "" && t.pass.replaces(first) {
		return Cursor{}, nil
	}
	return from, nil
}

// passSearch is what the result of searching a topic for its pass depends on.
type passSearch struct {
	topic      string
	generation uint32
	loading    bool
}

// passOf reads the topic if the state is from a release that recorded no pass,
// and there may have been several.
func (c *Client) passOf(ctx context.Context, t *Table) (pass, error) {
	if t.Pass != nil {
		return recordedPass(t.Pass), nil
	}
	search := passSearch{topic: t.Topic, generation: t.Generation, loading: t.Load != nil}
	newest, known := c.passes[search]
	if known || t.Generation <= 1 {
		return newest, nil
	}
	digits := len(schema.PositionPrefix(t.Generation, t.Published))
	err := kafka.Read(ctx, c.opts, t.spans, func(record *kgo.Record) error {
		if position := string(codec.PositionOf(record)); len(position) > digits && schema.Position(position).Is(schema.PartLoadedRow) {
			newest = max(newest, pass(position[:digits]))
		}
		return nil
	})
	if err != nil {
		return "", fromKafka(err)
	}
	c.passes[search] = newest
	return newest, nil
}

// firstRead returns the least position before a cursor that was stored without evidence.
func (c *Client) firstRead(ctx context.Context, t *Table, from *Cursor) (first string, _ error) {
	read := slices.Clone(t.spans)
	for i := range read {
		read[i].To = from.offset(read[i].Partition)
	}
	err := kafka.Read(ctx, c.opts, read, func(record *kgo.Record) error {
		first = earliest(first, record)
		return kafka.ErrEndSpan
	})
	return first, fromKafka(err)
}

// earliest is least for a record. One that ctcast did not write comes before all.
func earliest(position string, record *kgo.Record) string {
	return least(position, max(string(codec.PositionOf(record)), "0"))
}

// least passes over an empty position.
func least(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return min(a, b)
}
