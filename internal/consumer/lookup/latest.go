package lookup

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
)

// Window keeps the last of some hits: at most Events of them, and as many as fit in Bytes, but at least one.
type Window struct {
	Events, Bytes int
	Hits          []Hit
}

// Add appends a hit.
func (w *Window) Add(hit Hit) { w.insert(len(w.Hits), hit) }

func (w *Window) insert(at int, hit Hit) {
	w.Hits = slices.Insert(w.Hits, at, hit)
	held := 0
	for _, kept := range w.Hits {
		held += kept.Bytes()
	}
	for len(w.Hits) > w.Events || held > w.Bytes && len(w.Hits) > 1 {
		held -= w.Hits[0].Bytes()
		w.Hits = slices.Delete(w.Hits, 0, 1)
	}
}

// Latest fills an empty window with a table's last events, oldest first. It looks only at the ends of
// the partitions, and so misses those that many records of other tables have followed.
func (p *Pipeline) Latest(ctx context.Context, table *offsets.Table, window *Window) (notes []string, _ error) {
	parts, err := p.partsOf(table)
	if err != nil {
		return nil, err
	}
	spans, notes, err := p.spansOf(ctx, kafka.StableSpans, parts)
	if err != nil {
		return nil, err
	}
	found := map[partition]int{}
	// An event may take three offsets, with its tombstone and its transaction's marker.
	for _, back := range []int{3 * window.Events, scanOffsets} {
		var ends []kafka.Span
		ends, spans = kafka.CutEnds(spans, int64(back))
		err := kafka.Read(ctx, p.Client, ends, func(record *kgo.Record) error {
			part := parts[slices.IndexFunc(parts, func(part *part) bool { return part.topic == record.Topic })]
			own, err := part.owns(ctx, record)
			if own && !part.isTombstone(record) {
				found[partition{record.Topic, record.Partition}]++
				at, _ := slices.BinarySearchFunc(window.Hits, record, compareAge)
				window.insert(at, newHit(table, record))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		spans = slices.DeleteFunc(spans, func(span kafka.Span) bool { return found[partition{span.Topic, span.Partition}] >= window.Events })
	}
	if len(spans) > 0 && len(window.Hits) == 0 {
		notes = append(notes, "none of the topic's latest records is an event of this table; older ones were not read")
	}
	return notes, nil
}

// compareAge goes by position, which a connector's records lack, and then by time.
func compareAge(hit Hit, other *kgo.Record) int {
	record := hit.Record
	return cmp.Or(slices.Compare(codec.PositionOf(record), codec.PositionOf(other)), record.Timestamp.Compare(other.Timestamp),
		cmp.Compare(record.Partition, other.Partition), cmp.Compare(record.Offset, other.Offset))
}
