package producer

import (
	"context"

	"github.com/ctcast/ctcast/source"
)

// Source is a database with change tables. Its methods are called concurrently,
// and its errors mean what package source says they mean.
type Source interface {
	catalog
	changeLog
	rowReader
}

type catalog interface {
	Describe(ctx context.Context) (source.Database, error)
	Tables(ctx context.Context) ([]source.Table, error)
	// Untracked maps tables whose changes are not captured to the SQL that starts that.
	Untracked(ctx context.Context) (map[string]string, error)
}

type changeLog interface {
	// Newest returns how far changes have been captured.
	Newest(ctx context.Context) (source.Position, source.Mark, error)
	// Confirm checks that a mark is in the database's history.
	Confirm(ctx context.Context, mark source.Mark) error
	Poll(ctx context.Context, poll source.Poll) (source.Window, error)
	// Fence waits for a position that covers every commit made before the call.
	Fence(ctx context.Context) (source.Position, error)
	AppendCommitLSN(dst []byte, at source.Position) []byte
	AppendChangeLSN(dst []byte, at source.Position) []byte
}

type rowReader interface {
	EstimateRows(ctx context.Context, capture *source.Capture) (int64, error)
	// CheckRowsVisible fails if the database hides rows of the table from this reader.
	CheckRowsVisible(ctx context.Context, capture *source.Capture) error
	ReadChunk(ctx context.Context, query source.RowQuery) (source.Chunk, error)
	// SplitRange returns a cursor some way into an open-ended range, or "".
	SplitRange(ctx context.Context, query source.RowQuery) (string, error)
	// ScanTable reads a table that has no ordered key, in one pass.
	ScanTable(ctx context.Context, query source.RowQuery, each func(source.Chunk) error) error
	// FindKeys returns the stored keys that the database takes for equal to those of the rows.
	FindKeys(ctx context.Context, query source.RowQuery, rows []source.Row) ([]source.Row, error)
	// FindRows is FindKeys with all columns.
	FindRows(ctx context.Context, query source.RowQuery, rows []source.Row) ([]source.Row, error)
}

// captureManager is a Source that can run a capture's RecaptureSQL and DropSQL.
type captureManager interface {
	Recapture(ctx context.Context, capture *source.Capture) error
	DropCapture(ctx context.Context, capture *source.Capture) error
}

// Registry stores Avro schemas. Its errors mean what package schema says they mean.
type Registry interface {
	Ping(ctx context.Context) error
	Register(ctx context.Context, subject, schema string) (int, error)
	Schema(ctx context.Context, id int) (string, error)
}
