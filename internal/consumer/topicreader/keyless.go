package topicreader

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// keylessLoad identifies the newest load of a table without a key, by the prefix
// (generation and commit) of its rows' positions. It is empty if there has been none.
//
// No key ties those rows to earlier events, so a reader must leave out all that
// came before them: an earlier load, one that broke off, and the changes between.
type keylessLoad string

// replaces reports whether a reader must leave out the event at a position.
func (p keylessLoad) replaces(position string) bool {
	if strings.HasPrefix(position, string(p)) {
		return p != "" && !schema.Position(position).Is(schema.PartLoadedRow)
	}
	return position < string(p)
}

// Replaced reports whether the recorded load of a table without a key, which may be nil, replaces a record.
func Replaced(by *offsets.Pass, record *kgo.Record) bool {
	return by != nil && recordedLoad(by).replaces(string(codec.PositionOf(record)))
}

func recordedLoad(p *offsets.Pass) keylessLoad {
	return keylessLoad(schema.PositionPrefix(p.Generation, p.Position))
}

func (t *Table) keyed() bool { return len(t.KeyColumns) > 0 }

// applyKeylessLoad finds the newest load of a table without a key. If that replaces
// events which the reader has already read, it returns the zero Cursor, and otherwise from.
func (c *Client) applyKeylessLoad(ctx context.Context, t *Table, from Cursor) (_ Cursor, err error) {
	if t.keyed() {
		return from, nil
	}
	t.load, err = c.findKeylessLoad(ctx, t)
	if err != nil || !from.Started() {
		return from, err
	}
	// The cursor may belong to another table's topic, and must then not be reset in silence.
	if err := t.checkSpans(&from); err != nil {
		return from, err
	}
	if _, found := from.witness(0); !found {
		from.Evidence.First, err = c.firstRead(ctx, t, &from)
		if err != nil {
			return from, err
		}
	}
	if first := from.Evidence.First; first != "" && t.load.replaces(first) {
		return Cursor{}, nil
	}
	return from, nil
}

// loadSearch holds all that the result of findKeylessLoad depends on.
type loadSearch struct {
	tableID    string
	generation uint32
	loading    bool
}

// findKeylessLoad returns the load that the state records. An earlier release recorded
// none, so it searches the topic if the table may have been loaded more than once.
func (c *Client) findKeylessLoad(ctx context.Context, t *Table) (keylessLoad, error) {
	if t.Pass != nil {
		return recordedLoad(t.Pass), nil
	}
	search := loadSearch{tableID: t.ID(), generation: t.Generation, loading: t.Load != nil}
	newest, known := c.foundLoads[search]
	if known || t.Generation <= 1 {
		return newest, nil
	}
	digits, claim := len(schema.PositionPrefix(t.Generation, t.Published)), codec.NewClaim(t.Share)
	err := kafka.Read(ctx, c.kafka, t.spans, func(record *kgo.Record) error {
		position := string(codec.PositionOf(record))
		if len(position) > digits && schema.Position(position).Is(schema.PartLoadedRow) && claim.Covers(record) {
			newest = max(newest, keylessLoad(position[:digits]))
		}
		return nil
	})
	if err != nil {
		return "", fromKafka(err)
	}
	c.foundLoads[search] = newest
	return newest, nil
}

// firstRead returns the least position before a cursor that was stored without evidence.
func (c *Client) firstRead(ctx context.Context, t *Table, from *Cursor) (first string, _ error) {
	read := slices.Clone(t.spans)
	for i := range read {
		read[i].To = from.offset(read[i].Partition)
	}
	err := kafka.Read(ctx, c.kafka, read, func(record *kgo.Record) error {
		first = earliest(first, record)
		return kafka.ErrEndSpan
	})
	return first, fromKafka(err)
}

// earliest returns the lesser of position and a record's. A record that ctcast did
// not write has no position, and counts as the least of all.
func earliest(position string, record *kgo.Record) string {
	return least(position, max(string(codec.PositionOf(record)), "0"))
}

// least returns the lesser of two positions, ignoring an empty one.
func least(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return min(a, b)
}
