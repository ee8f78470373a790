package source

// Range is a stretch of a table in the order of one key. Its ends are cursors
// that only the source can read; an empty one is that end of the table.
type Range struct {
	// After is outside the range and Until is inside it.
	After string `json:"after,omitempty"`
	Until string `json:"until,omitempty"`
}

// RowQuery says which of a table's present rows to read. The rows hold only
// committed data, and are at least as new as Mark.
type RowQuery struct {
	Capture *Capture
	Mark    Mark
	// Key orders a chunk, or identifies the rows of a lookup.
	Key   []string
	Range Range
	// Filled, unless empty, skips rows in which all these columns are NULL.
	Filled []string
	// Only, unless nil, skips the rows that do not match it. A source need not visit those.
	// Except, unless nil, skips the rows that match it.
	Only, Except *Condition
	Limit        Limit
}

// Chunk is a run of a table's present rows.
type Chunk struct {
	Rows []Row
	// Visited also counts the rows that were skipped, as by RowQuery.Filled or Capture.Where.
	Visited int
	// Next is Range.After for the following chunk, unless Done.
	Next string
	Done bool
	// Filtered says that the table had a filter on its rows, which may exempt this reader.
	Filtered bool
	// Bytes estimates the memory that Rows holds.
	Bytes int
	// Release is as in a Page.
	Release func()
}
