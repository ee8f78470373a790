package sqlreader

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ctcast/ctcast/internal/client/odbc"
	"github.com/ctcast/ctcast/source"
)

// refusal is a server's lasting objection to one statement.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Refusal marks an error as a lasting objection to one statement, which
// ForTable confines to the table that was read.
func Refusal(err error) error { return refusal{err} }

// ForTable confines a refusal to the table with this quoted name, and adds the
// remedy for a lack of rights.
func ForTable(err error, table string) error {
	switch {
	case errors.As(err, new(refusal)):
		return source.Errorf(source.ErrUnreadable, "reading %s failed: %w", table, err)
	case errors.Is(err, source.ErrUnreadable) && State(err) != "":
		return fmt.Errorf("%w; run GRANT SELECT ON %s TO the login", err, table)
	}
	return err
}

// Temporary reports whether an error is an outage, a lock or a cancellation, and
// so says nothing about the table that was read.
func Temporary(err error) bool {
	return errors.Is(err, source.ErrUnavailable) || errors.Is(err, source.ErrBusy) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// State returns an error's SQLSTATE, or "".
func State(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

func overflowed(err error) bool { return State(err) == odbc.StateOverflow }

func (s *session) explain(ctx context.Context, err error) error {
	name := s.dialect.Name
	switch {
	case err == nil:
		return nil
	case errors.Is(context.Cause(ctx), errSilent):
		return source.Errorf(source.ErrUnavailable, "%s was silent for longer than --source-timeout (%s)", name, s.timeout)
	case ctx.Err() != nil:
		return ctx.Err()
	}
	if explained := s.dialect.Explain(err); explained != nil {
		return explained
	}
	var driven *odbc.Error
	isODBC, state := errors.As(err, &driven), State(err)
	begins := func(prefixes ...string) bool {
		for _, prefix := range prefixes {
			if strings.HasPrefix(state, prefix) {
				return true
			}
		}
		return false
	}
	linkLost := state == "" || isODBC && driven.Broken
	switch {
	case isODBC && (state == "" || begins("IM")):
		return err
	case begins("28", "3D"):
		return fmt.Errorf("%s refused the login: %w; check the user, the password and the database's name", name, err)
	case linkLost || begins("08", "53", "57P", "58", "40003", "HYT01"):
		return source.Errorf(source.ErrUnavailable, "%s cannot be reached: %w", name, err)
	case begins("40", "55P03", "57", "HYT00", "HY008", odbc.StateOverflow):
		return source.Errorf(source.ErrBusy, "%s: %w", name, err)
	case begins("42S02", "42S22", "42P01", "42703", "42704", "3F000"):
		return source.Errorf(source.ErrCatalogChanged, "%s: %w", name, err)
	case begins("42501"):
		return source.Errorf(source.ErrUnreadable, "%s: %w", name, err)
	case !isODBC && begins("22", "23"):
		// The message may quote a row.
		return refusal{fmt.Errorf("%s rejected a value (SQLSTATE %s)", name, state)}
	}
	return refusal{fmt.Errorf("%s: %w", name, err)}
}
