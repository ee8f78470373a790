package offsets

import "github.com/ctcast/ctcast/source"

// Definition is what the source said of a table when it was last verified. Comparing it
// with the present one shows whether rows may have changed without change rows.
type Definition struct {
	// Version is the source's, and changes with any part of the definition.
	Version string `json:"version"`
	// Types are those of the captured columns, by name.
	Types map[string]source.Type `json:"types"`
	// Retyped is the position of the last change of a column's type that Types includes.
	Retyped source.Position `json:"retyped,omitzero"`
	// Storage has the ids of the partitions that hold the table's rows.
	Storage []int64 `json:"storage,omitempty"`
}

// Doubt says why a table's topic may differ from the table although every change
// is published. It is resolved once the table's stream has passed the cause.
type Doubt string

// The doubts, from the mildest to the most serious.
const (
	// DoubtKey means that the key may not have been unique for a while. A delete may then
	// have removed the key of a row that still exists.
	DoubtKey Doubt = "key"
	// DoubtRows means that the table must be compared with its topic.
	DoubtRows Doubt = "rows"
	// DoubtStale means that the rows must be published again.
	DoubtStale Doubt = "stale"
)
