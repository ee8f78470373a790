package torture_test

import (
	"strings"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

// filtered is the table that has a filter. That is ledger.LowNote and otherFilter by turns.
const filtered, otherFilter = ledger.Warm, "NOT " + ledger.LowNote + " OR id < 10"

func matchesOther(row ledger.Row) bool { return !row.HasLowNote() || row.ID < 10 }

// changeFilter restarts one copy after the other, so the pipeline may go back and forth between
// the filters. It ends when the last load has begun, which so meets the next faults.
func changeFilter(f *fault) {
	f.strike()
	// Under --snapshot never, only a table that has had a snapshot gets the rows that a new filter adds.
	if !f.tableRecord().Has("base") {
		f.snapshot()
	}
	f.victim.where = map[string]string{ledger.LowNote: otherFilter, otherFilter: ledger.LowNote}[f.victim.where]
	f.writeSettings()
	for _, c := range f.copies {
		f.await("a copy that no other fault has", func() bool { return f.isFree(c) })
		f.member = c
		f.restart(c)
	}
	f.member = nil
	// A transaction of an old process may still be committed, until a new one has fenced it off.
	restarted := time.Now()
	f.await("the new filter", func() bool {
		return f.victim.watch.workingSince(restarted) && f.victim.watch.isFilteredBy(f.victim.where)
	})
}

// filterChange says from which generation on the filtered table had a filter.
type filterChange struct {
	generation int64
	isOther    bool
}

// noteFilter takes each committed record of a table.
func (w *watch) noteFilter(record harness.JSON) {
	if !record.Has("where") {
		return
	}
	// The state has the condition in its standard form.
	change := filterChange{record.Int("generation"), strings.Contains(record.Text("where"), " OR ")}
	if len(w.filterChanges) == 0 || w.filterChanges[len(w.filterChanges)-1].isOther != change.isOther {
		w.filterChanges = append(w.filterChanges, change)
	}
}

func (w *watch) isFilteredBy(where string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.filterChanges[len(w.filterChanges)-1].isOther == (where == otherFilter)
}

func (w *watch) filters() (filters []ledger.Filter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, change := range w.filterChanges {
		filter := ledger.Filter{Generation: change.generation, Matches: ledger.Row.HasLowNote}
		if change.isOther {
			filter.Matches = matchesOther
		}
		filters = append(filters, filter)
	}
	return filters
}
