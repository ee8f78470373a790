package ledger

import (
	"slices"

	"github.com/ctcast/ctcast/integration/harness"
)

// Filter is a table's `where`, from one of its generations until its next Filter.
type Filter struct {
	Generation int64
	Matches    func(Row) bool
}

// filterOf returns the index of the filter under which a record was published.
func (h History) filterOf(s sighting) int {
	filters, generation := h.Filters[s.key.table], s.Generation()
	next := slices.IndexFunc(filters, func(f Filter) bool { return f.Generation > generation })
	if next < 0 {
		return len(filters) - 1
	}
	return max(0, next-1)
}

// checkFilters wants no row from outside the filter under which its record was published.
func (h History) checkFilters(found report) {
	for s := range h.records() {
		filters := h.Filters[s.key.table]
		for _, image := range []harness.Row{s.Before, s.After} {
			hasValues := image["note"] != nil
			if filters != nil && hasValues && !filters[h.filterOf(s)].Matches(toRow(image)) {
				found("%s has a row from outside its filter", s)
			}
		}
	}
}

// unmatched returns the steps of each transaction that a filter may have left out. A
// transaction had the filter of its table's events before it, or after it, or one in between.
func (h History) unmatched() [][]Step {
	unmatched, places := make([][]Step, len(h.Ledger)), h.Ledger.places()
	for table, filters := range h.Filters {
		earliest, latest := make([]int, len(h.Ledger)), slices.Repeat([]int{len(filters) - 1}, len(h.Ledger))
		for s := range h.records() {
			if steps := s.steps(); s.key.table == table && len(steps) > 0 {
				n, filter := places[steps[0]].transaction, h.filterOf(s)
				if n+1 < len(h.Ledger) {
					earliest[n+1] = max(earliest[n+1], filter)
				}
				if n > 0 {
					latest[n-1] = min(latest[n-1], filter)
				}
			}
		}
		for n := 1; n < len(h.Ledger); n++ {
			back := len(h.Ledger) - 1 - n
			earliest[n], latest[back] = max(earliest[n], earliest[n-1]), min(latest[back], latest[back+1])
		}
		for n, transaction := range h.Ledger {
			// They are crossed only if events are out of order, which other checkers report.
			possible := filters[min(earliest[n], latest[n]) : latest[n]+1]
			for _, step := range transaction {
				if step.Table == table && slices.ContainsFunc(possible, func(f Filter) bool { return !f.Matches(step.Row) }) {
					unmatched[n] = append(unmatched[n], step)
				}
			}
		}
	}
	return unmatched
}
