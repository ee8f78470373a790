package offsets

import (
	"github.com/ctcast/ctcast/source"
)

// Load is a snapshot or backfill under way.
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
	// Sweep asks that stale keys be deleted last: those that have had no event
	// since Generation began. Swept partitions are done.
	Sweep      bool   `json:"sweep,omitempty"`
	Generation uint32 `json:"generation"`
	Swept      int    `json:"swept,omitempty"`
}
