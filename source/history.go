package source

import "context"

// History is a source of Sequences in which a table is a load that never changes,
// plus every change since. ReadChunk and ScanTable give that load, so it sets
// Database.RowsLag.
type History interface {
	// CheckHistory fails with ErrUnreadable if changes since the table's load are
	// gone, so that loading it again would take its copies back in time. The cursor
	// is the table's present one, or has no memo if it has never started.
	CheckHistory(ctx context.Context, cursor Cursor) error
	// ScanPresent is ScanTable for the rows that the load and all changes lead to.
	ScanPresent(ctx context.Context, query RowQuery, each func(Chunk) error) error
}
