package producer

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/source"
)

// Source is a database with change tables. It must also be either a source.Log
// or source.Sequences. Package source describes the contract.
//
// It may be a source.HealthChecker and a source.TableFinder, and offer Check a source.Inspection.
// Config.Purge needs the first of these methods, and Config.ManageCapture the others:
//
//	Purge(context.Context, source.Purge) ([]source.Purged, error)
//	Recapture(context.Context, *source.Capture) error
//	DropCapture(context.Context, *source.Capture) error
type Source interface {
	Describe(ctx context.Context) (source.Database, error)
	Tables(ctx context.Context) ([]source.Table, error)
	// Untracked maps tables whose changes are not captured to the SQL that starts that.
	Untracked(ctx context.Context) (map[string]string, error)

	// These write positions as the database prints them, for the envelope.
	AppendCommitLSN(dst []byte, at source.Position) []byte
	AppendChangeLSN(dst []byte, at source.Position) []byte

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

// orderOf returns a source as the one of the two that it is.
func orderOf(src Source, cfg *Config) (source.Log, source.Sequences, error) {
	switch src := src.(type) {
	case source.Log:
		return src, nil, nil
	case source.Sequences:
		if cfg.transactionTopic() != "" {
			return nil, nil, errors.New("this source records no order of commits, so their beginnings and ends cannot be published; " +
				"turn the transaction topic off")
		}
		return nil, src, nil
	}
	return nil, nil, fmt.Errorf("%T is neither a source.Log nor source.Sequences", src)
}

// captureManager is a Source that can run a capture's RecaptureSQL and DropSQL.
type captureManager interface {
	Recapture(ctx context.Context, capture *source.Capture, added []string) error
	DropCapture(ctx context.Context, capture *source.Capture) error
}

// Registry stores Avro schemas. Its errors mean what package schema says they mean.
type Registry interface {
	Ping(ctx context.Context) error
	Register(ctx context.Context, subject, schema string) (int, error)
	Schema(ctx context.Context, id int) (string, error)
}
