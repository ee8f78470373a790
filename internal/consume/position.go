package consume

import "strings"

const (
	// The last byte of a position tells a row that was read from the table from a change.
	loadedRow = "02"
	sweptKey  = "03"
	// afterAll sorts after every hex digit.
	afterAll = "~"
)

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
