package event

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// dropPublished takes back those of a change's records, the batch's from first on,
// that a connector had published before ctcast took its topic over.
func dropPublished(b *commit.Batch, first int, seam *offsets.Seam, keyed bool, at source.Position) {
	b.Drop(first, func(record *kgo.Record) bool {
		published := seam.Partitions[0]
		if keyed {
			published = seam.Partitions[record.Partition]
		}
		event := offsets.Event{Position: at, NewKey: schema.Position(codec.PositionOf(record)).Is(schema.PartNewKey)}
		missingTombstone := record.Value == nil && event == published.Unfinished
		return hasEvent(&published, event) && !missingTombstone
	})
}

// wasSent reports whether a connector had sent the message of an outbox's insert. The seam may be nil.
func wasSent(seam *offsets.Seam, at source.Position) bool {
	return seam != nil && hasEvent(new(seam.Partitions[0]), offsets.Event{Position: at})
}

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
