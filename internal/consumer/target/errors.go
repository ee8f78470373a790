package target

import (
	"errors"
	"fmt"
)

// A target's errors match these with errors.Is. Any other error stops replay. No error
// may hold a password or a row's value.
var (
	// ErrConflict means that another replayer committed first, and this batch
	// must be read again from the stored progress.
	ErrConflict = errors.New("another replayer wrote first")
	// ErrUnavailable means that a retry may succeed, or that a commit's outcome is unknown.
	// Replay closes the target, opens it again and reads the stored progress.
	ErrUnavailable = errors.New("target unavailable")
	// ErrShape means that a stored table's key, columns or features do not fit.
	ErrShape = errors.New("target table has another shape")
	// ErrUnreadable comes with ErrShape when a table has a row that cannot be read as the source's.
	ErrUnreadable = errors.New("target table has an unreadable row")
	// ErrNoTable means that a table to be read is not there.
	ErrNoTable = errors.New("target has no such table")
	// ErrURL means that the URL cannot be used, or names a store that must not be written.
	ErrURL = errors.New("bad target URL")
)

// ValueError is a value that the target cannot hold exactly. Replay adds the
// table's name.
type ValueError struct {
	Partition int32
	Offset    int64
	// Column is empty if the store refused the row as a whole.
	Column string
	Err    error
}

// Refuse returns the ValueError of one of the change's columns.
func (c *Change) Refuse(column string, err error) error {
	return &ValueError{Partition: c.Partition, Offset: c.Offset, Column: column, Err: err}
}

func (e *ValueError) Error() string {
	place := fmt.Sprintf("partition %d, offset %d", e.Partition, e.Offset)
	if e.Column != "" {
		place += fmt.Sprintf(", column %q", e.Column)
	}
	return fmt.Sprintf("%s: %v", place, e.Err)
}

func (e *ValueError) Unwrap() error { return e.Err }
