package source

import "time"

// Purge asks that published changes be removed from their change tables.
type Purge struct {
	// Cursors say how far each capture has been published for good. Nothing
	// after that is removed.
	Cursors []Cursor
	// Mark must be in the database's history, or the positions mean nothing.
	Mark Mark
	// Margin keeps changes that were committed more recently than this.
	Margin time.Duration
	DryRun bool
}

// Purged is what a Purge did, or would do, to one capture.
type Purged struct {
	// Through is the last position removed. It is zero if there was nothing to do.
	Through Position
	Rows    int64
	Err     error
}
