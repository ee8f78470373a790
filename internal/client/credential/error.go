package credential

import (
	"errors"
	"fmt"
)

// Error is a failure to authenticate whose text names the cause and the remedy.
type Error struct {
	text      string
	temporary bool
	cause     error
}

// Permanent returns an Error that every try will meet until someone changes a setting.
func Permanent(format string, args ...any) *Error { return &Error{text: fmt.Sprintf(format, args...)} }

// Temporary returns an Error that may be gone at the next try.
func Temporary(format string, args ...any) *Error {
	return &Error{text: fmt.Sprintf(format, args...), temporary: true}
}

// Because adds a cause for errors.Is to find. The cause is not part of the text.
func (e *Error) Because(cause error) *Error { return &Error{e.text, e.temporary, cause} }

// TemporaryIf turns an Error into a temporary one if a condition holds. It drops the
// cause, by which a caller could still take the error for permanent.
func TemporaryIf(condition bool, err error) error {
	if e, ok := errors.AsType[*Error](err); ok && condition {
		return Temporary("%s", e.text)
	}
	return err
}

func (e *Error) Error() string { return e.text }
func (e *Error) Unwrap() error { return e.cause }

// Temporary reports whether another try may succeed. The Kafka client looks for this method too.
func (e *Error) Temporary() bool { return e.temporary }
