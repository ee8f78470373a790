package consume

import "github.com/ctcast/ctcast/schema"

// afterAll sorts after every hex digit.
const afterAll = "~"

// readTogether reports whether two positions are of rows that were read from the
// table at one place in the log. Those come in any order.
func readTogether(a, b schema.Position) bool {
	wasRead := func(p schema.Position) bool { return p.Is(schema.PartLoadedRow) || p.Is(schema.PartSweptKey) }
	return wasRead(a) && wasRead(b) && a.Place() == b.Place()
}
