package topicreader

import "github.com/ctcast/ctcast/schema"

// afterAll sorts after every hex digit.
const afterAll = "~"

// readTogether reports whether two positions belong to rows that a load or sweep read
// from the table at the same place in the log. Such rows come in any order.
func readTogether(a, b schema.Position) bool {
	wasRead := func(p schema.Position) bool { return p.Is(schema.PartLoadedRow) || p.Is(schema.PartSweptKey) }
	return wasRead(a) && wasRead(b) && a.Place() == b.Place()
}

// isSurvivor reports whether a position is that of a row which still had the key that the change before it deleted.
func isSurvivor(previous, position string) bool {
	a, b := schema.Position(previous), schema.Position(position)
	return b.Is(schema.PartLoadedRow) && a.Place() == b.Place() && !readTogether(a, b)
}
