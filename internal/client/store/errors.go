package store

import (
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
)

// ErrUnavailable is a temporary fault of a bucket or of the link to it: try again.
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
	if temporary(err) {
		kinds = append(kinds, ErrUnavailable)
	}
	// A reader would take a connection's io.EOF for the end of its file.
	if !errors.Is(err, io.EOF) {
		kinds = append(kinds, err)
	}
	return cloudError{urlQuery.ReplaceAllString(err.Error(), "$1"), kinds}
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

func temporary(err error) bool {
	var (
		link    *net.OpError
		timeout net.Error
	)
	timedOut := errors.As(err, &timeout) && timeout.Timeout()
	cutOff := errors.Is(err, errBroken) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
	return timedOut || cutOff || errors.As(err, &link) || errors.Is(replyKind(err), ErrUnavailable)
}

// errBroken marks a request that failed in transit. HTTP/2 has many ways to say
// so, and net/http exports none of their types.
var errBroken = errors.New("the exchange broke off")

// replyBody marks every failure to read a reply with errBroken.
type replyBody struct{ io.ReadCloser }

func (r replyBody) Read(data []byte) (int, error) {
	n, err := r.ReadCloser.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", errBroken, err)
	}
	return n, err
}
