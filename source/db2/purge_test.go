package db2

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

func TestAPurgeThatIsCancelledBetweenTablesFails(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// Capture has never run, so no statement follows the one that reads its progress.
	answerThenCancel := func(_ context.Context, _ *sql.DB, _ string, _ []any, each func([]driver.Value) error) error {
		defer cancel()
		return each([]driver.Value{nil, nil, nil, "2026-01-01 00:00:00", "0", int64(10080), int64(30), "WARMSI"})
	}
	unused := sql.OpenDB(nil)
	defer func() { _ = unused.Close() }()
	s := &Source{db: sqlreader.New(unused, sqlreader.Dialect{}, sqlreader.Options{Stream: answerThenCancel})}
	results, err := s.Purge(ctx, source.Purge{Cursors: make([]source.Cursor, 2)})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v; want the cancellation", results, err)
	}
}
