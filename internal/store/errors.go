package store

import (
	"errors"
	"io"
	"net"
	"regexp"
)

// ErrUnavailable is a passing fault of a bucket or of the link to it: try again.
var ErrUnavailable = errors.New("store unavailable")

// urlQuery finds what follows the path of a URL, where Azure puts its tokens.
var urlQuery = regexp.MustCompile(`(://[^\s"?]*)\?[^\s"]*`)

// cloudError is the error of a cloud library, made fit for a log.
type cloudError struct {
	text  string
	cause []error
}

func (e cloudError) Error() string   { return e.text }
func (e cloudError) Unwrap() []error { return e.cause }

func cloudFault(err error, kinds ...error) error {
	if passing(err) {
		kinds = append(kinds, ErrUnavailable)
	}
	return cloudError{urlQuery.ReplaceAllString(err.Error(), "$1"), append(kinds, err)}
}

// bucketError makes a bucket's errors match those of a disk.
func bucketError(err error) error {
	if err == nil {
		return nil
	}
	if kind := replyKind(err); kind != nil {
		return cloudFault(err, kind)
	}
	return cloudFault(err)
}

func passing(err error) bool {
	var (
		link    *net.OpError
		timeout net.Error
	)
	return errors.Is(replyKind(err), ErrUnavailable) || errors.As(err, &link) || errors.As(err, &timeout) && timeout.Timeout() ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}
