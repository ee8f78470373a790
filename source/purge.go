package source

import (
	"context"
	"errors"
	"time"
)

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

// Each helps to implement Purger. It calls purgeTable for each cursor, and puts
// an error that concerns only that table into the table's result. It stops when
// ctx ends, or at an error that concerns the whole database.
func (p Purge) Each(ctx context.Context, purgeTable func(Cursor, *Purged) error) ([]Purged, error) {
	results := make([]Purged, len(p.Cursors))
	for i, cursor := range p.Cursors {
		err := purgeTable(cursor, &results[i])
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, ErrUnavailable), errors.Is(err, ErrDiverged):
			return nil, err
		}
		results[i].Err = err
	}
	return results, nil
}
