package offsets

import (
	"time"

	"github.com/ctcast/ctcast/source"
)

// Load is a snapshot, backfill or repair under way.
type Load struct {
	// Ranges are the parts of the table that are still to be read.
	Ranges []source.Range `json:"ranges,omitempty"`
	// Filled makes it a backfill, of the rows with a value in one of these columns.
	Filled []string `json:"filled,omitempty"`
	// Then are columns that were added meanwhile, to backfill next; with
	// ThenAll, in every row.
	Then    []string `json:"then,omitempty"`
	ThenAll bool     `json:"then_all,omitempty"`
	Rows    int64    `json:"rows"`
	// Stored is how many rows the table had at first, if the source can count them.
	Stored int64 `json:"stored,omitempty"`
	// Filtered says that the table had a filter on its rows when some were read.
	Filtered bool `json:"filtered,omitempty"`
	// Unchecked says that the ranges are read, and that it is still to be checked
	// that no row was hidden from the login.
	Unchecked bool `json:"unchecked,omitempty"`
	// Retries counts the passes just before this one that were not exact.
	Retries int `json:"retries,omitempty"`
	// Sweep asks that stale keys be deleted last: those that have had no event
	// since Generation began. Swept partitions are done.
	Sweep      bool   `json:"sweep,omitempty"`
	Generation uint32 `json:"generation"`
	Swept      int    `json:"swept,omitempty"`
	// Repair has the keys of repairs that had to wait. They are looked up first.
	Repair [][]byte `json:"repair,omitempty"`
}

// Pass is the newest load of a table without a key. Its rows replace every
// earlier event, among them the rows of a pass that broke off. No key ties those
// rows to the changes, so they are exact only if no change overlapped the pass.
type Pass struct {
	// Generation is that of its rows, and Position where its first rows stand.
	// An event of the same generation at or before Position came before them.
	Generation uint32          `json:"generation"`
	Position   source.Position `json:"position"`
	// Whole says that its last row is published.
	Whole bool `json:"whole,omitempty"`
	// Ended is when it became whole, on the clock of the source's commits. It is
	// zero if the source cannot tell.
	Ended time.Time `json:"ended,omitzero"`
	// Overlapped says that a change may be both among its rows and after them.
	Overlapped bool `json:"overlapped,omitempty"`
	// Exact says that none is. Capture lags, so until the table has been streamed
	// past a fence after the pass, neither of the two may be set.
	Exact bool `json:"exact,omitempty"`
	// Retries is that of its Load.
	Retries int `json:"retries,omitempty"`
}

// Unproven reports whether there is a whole pass that is not known to be exact.
func (p *Pass) Unproven() bool { return p != nil && p.Whole && !p.Exact }
