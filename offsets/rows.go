package offsets

import "github.com/ctcast/ctcast/source"

// Definition is the evidence that a table's rows have changed only through change
// rows: what the source said of the table when it was last verified.
type Definition struct {
	// Version is the source's, and changes with any part of the definition.
	Version string `json:"version"`
	// Types are those of the captured columns, by name.
	Types map[string]source.Type `json:"types"`
	// Retyped is the position of the last change of a type that Types takes in.
	Retyped source.Position `json:"retyped,omitzero"`
	// Storage has the ids of the partitions that hold the table's rows.
	Storage []int64 `json:"storage,omitempty"`
}

// Doubt says why a table's topic may differ from the table although every change
// is published. It is resolved once the table's stream has passed the cause.
type Doubt string

// The doubts, from the least to the gravest.
const (
	// DoubtKey means that the key may not have been unique for a while. Then a
	// delete may have removed the key of a row that lives on.
	DoubtKey Doubt = "key"
	// DoubtRows means that only comparing the table with its topic can tell.
	DoubtRows Doubt = "rows"
	// DoubtStale means that the rows must be published again.
	DoubtStale Doubt = "stale"
)
