package txlog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// fileStats is part of Add.Stats.
type fileStats struct {
	Rows  int64                      `json:"numRecords"`
	Least map[string]json.RawMessage `json:"minValues"`
}

func (a *Add) stats() (stats fileStats, err error) {
	if err := json.Unmarshal([]byte(a.Stats), &stats); err != nil {
		return stats, fmt.Errorf("the statistics of %s are damaged; replay with --rebuild: %w", a.Path, err)
	}
	return stats, nil
}

// BoundedColumns returns the columns for which the file's statistics have bounds.
func (a *Add) BoundedColumns() []string {
	stats, _ := a.stats() // A file need not have any.
	return slices.Collect(maps.Keys(stats.Least))
}

// WithoutBounds returns the file with only the number of its rows for statistics.
func (a *Add) WithoutBounds() (Add, error) {
	stats, err := a.stats()
	file := *a
	file.Stats = fmt.Sprintf(`{"numRecords":%d}`, stats.Rows)
	return file, err
}
