package sqlserver

import (
	"errors"
	"fmt"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
)

// statementError is a failure of the server or the link. Errors are told apart
// by number, as their text depends on the login's language.
type statementError struct {
	// number is zero if the server did not answer.
	number int32
	text   string
	kind   error
	// unforeseen says that the error has no kind, but is not known to be permanent either.
	unforeseen bool
}

func (e *statementError) Error() string { return e.text }
func (e *statementError) Unwrap() error { return e.kind }

const (
	errSyntax          = 102
	errUnknownFunction = 195
	errLockTimeout     = 1222
	errBadTimeZone     = 9820
)

func explain(err error) error {
	if err == nil {
		return nil
	}
	var server mssql.Error
	if !errors.As(err, &server) {
		return &statementError{
			kind: source.ErrUnavailable,
			text: fmt.Sprintf("the connection to SQL Server broke or was silent for longer than --source-timeout: %v", err),
		}
	}
	kind := kindOf(server)
	return &statementError{
		number: server.Number, text: mssqlclient.Describe(server), kind: kind, unforeseen: kind == nil && !mssqlclient.Permanent(server),
	}
}

// kindOf returns nil for a permanent or unforeseen error.
func kindOf(err mssql.Error) error {
	switch err.Number {
	case 207, 208, 313:
		return source.ErrCatalogChanged
	case 229, 230, 262, 297, 300, 22904, 22981:
		return source.ErrUnreadable
	}
	switch {
	case mssqlclient.Busy(err):
		return source.ErrBusy
	case mssqlclient.Unavailable(err):
		return source.ErrUnavailable
	}
	return nil
}

func numberOf(err error) int32 {
	var failed *statementError
	if errors.As(err, &failed) {
		return failed.number
	}
	return 0
}

// isRefusal reports whether the server answered with an error that another try would meet too.
func isRefusal(err error) bool {
	return numberOf(err) != 0 && !errors.Is(err, source.ErrBusy) && !errors.Is(err, source.ErrUnavailable)
}

// isProtocolError reports whether the server took a request for malformed, or a handle for unknown.
func isProtocolError(err error) bool {
	const badStream, firstOfCalls, lastOfCalls, staleHandle, unknownHandle = 4002, 8004, 8031, 586, 8179
	number := numberOf(err)
	return number == badStream || number >= firstOfCalls && number <= lastOfCalls || number == staleHandle || number == unknownHandle
}

func isUnforeseen(err error) bool {
	failed, ok := errors.AsType[*statementError](err)
	return ok && failed.unforeseen
}

// isBrokenLink reports whether the connection broke or was silent during a statement.
func isBrokenLink(err error) bool {
	failed, ok := errors.AsType[*statementError](err)
	return ok && failed.number == 0 && errors.Is(failed, source.ErrUnavailable)
}

// retriesAtOnce reports whether a statement lost to other work, as in a deadlock, or may
// have. A lock timeout does not count, because that statement has already waited.
func retriesAtOnce(err error) bool {
	failed, ok := errors.AsType[*statementError](err)
	return ok && (failed.unforeseen || errors.Is(err, source.ErrBusy) && failed.number != errLockTimeout)
}

// orUnavailable has an unforeseen error tried again later. One that has been confined to
// a table holds it, and a held table gets new tries too.
func orUnavailable(err error) error {
	if isUnforeseen(err) && !errors.Is(err, source.ErrUnreadable) {
		return source.Errorf(source.ErrUnavailable, "%w", err)
	}
	return err
}

// forTable confines a permanent or unforeseen error of the server to the table being read.
func forTable(err error, object string) error {
	var failed *statementError
	switch {
	case !errors.As(err, &failed):
		return err
	case errors.Is(err, source.ErrUnreadable):
		return fmt.Errorf("%w; run GRANT SELECT ON %s TO the login's user", err, object)
	case failed.kind == nil:
		return source.Errorf(source.ErrUnreadable, "reading %s failed: %w", object, err)
	}
	return err
}
