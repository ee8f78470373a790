package source

import (
	"errors"
	"fmt"
)

// These errors say what a source's failure means; match them with errors.Is. Any other
// error is permanent and concerns the whole database.
var (
	// ErrUnavailable is a temporary failure of the server or the network: try again.
	ErrUnavailable = errors.New("source unavailable")
	// ErrBusy means that one table cannot be read just now: try it later.
	ErrBusy = errors.New("table busy")
	// ErrCatalogChanged means that the tables must be listed again.
	ErrCatalogChanged = errors.New("catalog changed")
	// ErrUnreadable means that one table cannot be read until someone acts.
	ErrUnreadable = errors.New("table unreadable")
	// ErrDuplicateKey is an ErrUnreadable for a table in which several rows have one vouched key.
	ErrDuplicateKey = Errorf(ErrUnreadable, "duplicate key")
	// ErrGap means that changes to one table may be gone from the source.
	ErrGap = errors.New("changes lost")
	// ErrMissed is an ErrGap whose cause may disappear without a trace, such as a pause in
	// capture. The table stays held until an operator acts. The source may still have
	// changes from before the gap, and a load that mends it skips them.
	ErrMissed = Errorf(ErrGap, "changes missed")
	// ErrStale means that rows of one table may have changed without change rows. Only
	// loading the table again corrects its topic.
	ErrStale = errors.New("rows changed uncaptured")
	// ErrDiverged means that the database no longer has the history that was
	// read from it, as after a restore.
	ErrDiverged = errors.New("history diverged")
	// ErrStaleRange means that a Range was made for a key that has since changed.
	ErrStaleRange = errors.New("range out of date")
)

// Retriable reports whether the same call to a source may succeed at a later try.
// After ErrCatalogChanged, the caller must first list the tables again.
func Retriable(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrBusy) || errors.Is(err, ErrCatalogChanged)
}

// ConcernsTable reports whether an error leaves the other tables alone.
func ConcernsTable(err error) bool {
	return errors.Is(err, ErrBusy) || errors.Is(err, ErrUnreadable) || errors.Is(err, ErrGap)
}

// Errorf formats an error that matches kind without repeating its text.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind: kind, cause: fmt.Errorf(format, args...)}
}

type kindError struct{ kind, cause error }

func (e *kindError) Error() string   { return e.cause.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.cause} }

// Expired returns the ErrGap of a capture that holds nothing up to start,
// although it has been read only up to an earlier position.
func Expired(capture string, readTo, start Position, remedy string) error {
	return Errorf(ErrGap, "cleanup has removed the changes of capture instance %q after position %s and up to %s; "+
		"%s", capture, readTo, start, remedy)
}
