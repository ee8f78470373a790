package consume

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/source"
)

// An event's position is hex: a generation, a commit, a row, and a last byte that
// tells a change from a row that was read from the table.
const (
	generationDigits = 8
	loadedRow        = "02"
	sweptKey         = "03"
	// afterAll sorts after every hex digit.
	afterAll = "~"
)

// positionOf returns nil for a record that ctcast did not write.
func positionOf(record *kgo.Record) []byte {
	for _, header := range record.Headers {
		if header.Key == "ctcast.position" {
			return header.Value
		}
	}
	return nil
}

// prefixOf returns how the positions of a generation begin that are in a commit,
// or with the zero Position, in any.
func prefixOf(generation uint32, at source.Position) string {
	return fmt.Sprintf("%0*x%s", generationDigits, generation, hex.EncodeToString(at.Commit()))
}

// shareBound reports whether two positions are of rows that were read from the
// table at one place in the log. Those come in any order.
func shareBound(a, b string) bool {
	bound := func(position string) string {
		for _, part := range [...]string{loadedRow, sweptKey} {
			if rest, found := strings.CutSuffix(position, part); found {
				return rest
			}
		}
		return ""
	}
	return bound(a) != "" && bound(a) == bound(b)
}
