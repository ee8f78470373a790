// Package sqlite is the SQL target's dialect for SQLite files.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
)

// options make a batch take the write lock at its start, let others read while
// it is open, and leave no deleted value in the file's free pages.
const options = "_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=cache_size(-32000)&_pragma=secure_delete(1)"

type dialect struct{ sqltarget.Standard }

// Open opens or creates the file of a URL such as sqlite:shop.db. All that
// follows "sqlite:" or "sqlite://" is the path, as it is.
func Open(ctx context.Context, rawURL string) (target.Target, error) {
	_, path, _ := strings.Cut(rawURL, ":")
	path = strings.TrimPrefix(path, "//")
	if path == "" || path == ":memory:" {
		return nil, fmt.Errorf("%w: name a file, as in sqlite:shop.db", target.ErrURL)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return nil, fmt.Errorf("%w: %w; create the directory first", target.ErrURL, err)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%w: %q is a directory; name a file in it", target.ErrURL, path)
	}
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	pool, err := sql.Open("sqlite", file.String())
	if err != nil {
		return nil, err
	}
	return sqltarget.Open(ctx, pool, dialect{})
}

// Explain keeps SQLite's messages, which name columns and never values.
func (dialect) Explain(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	const primaryCode = 0xff
	switch failure.Code() & primaryCode {
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED:
		return fmt.Errorf("%w: %w", target.ErrUnavailable, err)
	case codes.SQLITE_CONSTRAINT, codes.SQLITE_MISMATCH, codes.SQLITE_TOOBIG:
		return fmt.Errorf("%w: %w", sqltarget.ErrRefused, err)
	case codes.SQLITE_NOTADB:
		return fmt.Errorf("%w; name an SQLite file, or one that does not exist yet", err)
	default:
		return err
	}
}
