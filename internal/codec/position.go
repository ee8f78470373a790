package codec

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/source"
)

// PositionHeader holds an event's position. That is hex: a generation, a commit, a
// row, and a last byte that orders the events which share the rest.
const PositionHeader = "ctcast.position"

// PositionOf returns nil for a record that ctcast did not write.
func PositionOf(record *kgo.Record) []byte { return headerOf(record, PositionHeader) }

// PositionPrefix returns how the positions of a generation begin that are in a
// commit, or with the zero Position, in any.
func PositionPrefix(generation uint32, at source.Position) string {
	return fmt.Sprintf("%08x%x", generation, at.Commit())
}
