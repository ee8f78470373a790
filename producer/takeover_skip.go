package producer

import (
	"bytes"
	"encoding/hex"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// skipPublished takes back those of a change's records, the batch's from first
// on, that a connector had published before the takeover.
func skipPublished(b *batch, first int, t *table, at source.Position) {
	kept := slices.DeleteFunc(b.records[first:], func(record kgo.Record) bool {
		partition := record.Partition
		if !t.feed.keyed() {
			partition = 0
		}
		published, event := t.Seam.Partitions[partition], offsets.Event{Position: at, NewKey: isNewKey(&record)}
		return hasEvent(&published, event) && (record.Value != nil || event != published.Unfinished)
	})
	b.records = b.records[:first+len(kept)]
}

// hasEvent reports whether a partition has an event.
func hasEvent(p *offsets.Published, e offsets.Event) bool {
	_, listed := slices.BinarySearchFunc(p.Also, e, compareEvents)
	return listed || compareEvents(e, p.Through) <= 0
}

func compareEvents(a, b offsets.Event) int {
	switch order := a.Position.Compare(b.Position); {
	case order != 0 || a.NewKey == b.NewKey:
		return order
	case a.NewKey:
		return 1
	}
	return -1
}

func isNewKey(record *kgo.Record) bool {
	part := hex.AppendEncode(nil, []byte{partNewKey})
	return bytes.HasSuffix(codec.PositionOf(record), part)
}

// dropSeams forgets the seams that have been passed or rewound over, and those
// of a history that the database no longer has.
func (s *session) dropSeams() {
	lost := false
	for _, t := range s.tables {
		at := s.positionOf(t)
		if lost = lost || t.Lost; t.Seam != nil && (t.Lost || at.Before(t.Seam.From) || !at.Before(t.Seam.Until)) {
			t.Seam, s.touched[t] = nil, true
		}
	}
	for _, bound := range s.state.TransactionRecords {
		if !lost && !bound.Commit.Before(s.state.Watermark) {
			return
		}
	}
	s.state.TransactionRecords = nil
}

// hasBound reports whether a connector had published a transaction's beginning
// or end to a partition of the transaction topic.
func (s *session) hasBound(partition int32, commit source.Position, end bool) bool {
	last := s.state.TransactionRecords[partition]
	order := endOfCommit(commit).Compare(last.Commit)
	return order < 0 || order == 0 && (last.End || !end)
}
