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
	// Only, unless empty, is the condition of the rows that are read and swept. Except is a
	// former filter, whose rows the topic has already. A backfill reads without either.
	Only   string `json:"only,omitempty"`
	Except string `json:"except,omitempty"`
	// Then has the columns that were added during this load, which are backfilled next.
	// ThenAll makes that backfill cover every row.
	Then    []string `json:"then,omitempty"`
	ThenAll bool     `json:"then_all,omitempty"`
	Rows    int64    `json:"rows"`
	// Stored is how many rows the table had at first, if the source can count them.
	Stored int64 `json:"stored,omitempty"`
	// Filtered says that the table had row-level security while some of its rows were read.
	Filtered bool `json:"filtered,omitempty"`
	// Unchecked says that all ranges have been read, but the check that no row was hidden
	// from the login is still to come.
	Unchecked bool `json:"unchecked,omitempty"`
	// Retries counts the passes just before this one that were not exact.
	Retries int `json:"retries,omitempty"`
	// Sweep asks that the load end by deleting stale keys, which are those without an event
	// since Generation began. Swept counts the partitions that are done.
	Sweep      bool   `json:"sweep,omitempty"`
	Generation uint32 `json:"generation"`
	Swept      int    `json:"swept,omitempty"`
	// SweepNext asks for a sweep after this load, which may have passed the keys in question.
	SweepNext bool `json:"sweep_next,omitempty"`
	// Repair has the keys of repairs that had to wait. They are looked up first.
	Repair [][]byte `json:"repair,omitempty"`
}

// Partial reports whether the load leaves some of the table's rows as the topic has them.
func (l *Load) Partial() bool { return len(l.Filled) > 0 || l.Only != "" || l.Except != "" }

// Pass is the newest load of a table without a key. Its rows replace every earlier
// event, including the rows of a pass that broke off. Without a key, a reader cannot
// match those rows with changes. So they are exact only if no change overlapped the
// pass.
type Pass struct {
	// Generation is the generation of its rows, and Position is the position of its first
	// rows. An event of that generation at or before Position came before the pass.
	Generation uint32          `json:"generation"`
	Position   source.Position `json:"position"`
	// Whole says that its last row is published.
	Whole bool `json:"whole,omitempty"`
	// Ended is when it became whole, on the clock of the source's commits. It is
	// zero if the source cannot tell.
	Ended time.Time `json:"ended,omitzero"`
	// Overlapped says that a change may have been published twice: in its rows, and as an
	// event after them.
	Overlapped bool `json:"overlapped,omitempty"`
	// Exact says that no change was. Capture lags, so neither field is known until the table
	// has been streamed past a fence that was taken after the pass.
	Exact bool `json:"exact,omitempty"`
	// Retries is copied from its Load.
	Retries int `json:"retries,omitempty"`
}

// Unproven reports whether there is a whole pass that is not known to be exact.
func (p *Pass) Unproven() bool { return p != nil && p.Whole && !p.Exact }
