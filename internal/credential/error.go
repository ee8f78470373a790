package credential

import (
	"errors"
	"fmt"
)

// Error is a failure to authenticate whose text names the cause and the remedy.
type Error struct {
	text    string
	passing bool
	cause   error
}

// Lasting returns an Error that stays until someone changes a setting.
func Lasting(format string, args ...any) *Error { return &Error{text: fmt.Sprintf(format, args...)} }

// Passing returns an Error that another try may not meet.
func Passing(format string, args ...any) *Error {
	return &Error{text: fmt.Sprintf(format, args...), passing: true}
}

// Because gives the error a cause to match, which is not part of its text.
func (e *Error) Because(cause error) *Error { return &Error{e.text, e.passing, cause} }

// PassingIf makes an Error a passing one, without its cause, if a condition holds.
func PassingIf(condition bool, err error) error {
	if e, ok := errors.AsType[*Error](err); ok && condition {
		return Passing("%s", e.text)
	}
	return err
}

func (e *Error) Error() string { return e.text }
func (e *Error) Unwrap() error { return e.cause }

// Temporary is how Kafka's client, too, knows to try again.
func (e *Error) Temporary() bool { return e.passing }
