// Package audit compares a source's tables with their topics, or with a replay
// target, while writes continue.
//
// It notes the topic offsets at which the copy stands, then reads the copy and
// the source. A key on which they disagree is a suspect. After a fence, the
// topic from those offsets on holds every version that a row had during the two
// reads. A suspect without an event there is a difference. One with events is
// cleared if both sides showed one of its versions, and is otherwise read again.
// So a key need never stand still to be judged.
package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Source is the part of source.Source that an audit needs. It must also be
// either a source.Log or source.Sequences.
type Source interface {
	Describe(ctx context.Context) (source.Database, error)
	Tables(ctx context.Context) ([]source.Table, error)
	EstimateRows(ctx context.Context, capture *source.Capture) (int64, error)
	ReadChunk(ctx context.Context, query source.RowQuery) (source.Chunk, error)
	ScanTable(ctx context.Context, query source.RowQuery, each func(source.Chunk) error) error
	CheckRowsVisible(ctx context.Context, capture *source.Capture) error
	FindRows(ctx context.Context, query source.RowQuery, rows []source.Row) ([]source.Row, error)
}

// Options describe an audit.
type Options struct {
	// Source must be the pipeline's database.
	Source   Source
	Kafka    []kgo.Opt
	Schemas  schema.Schemas
	Pipeline string
	Logger   *slog.Logger
	// Secrets are the pipeline's. Without them, a table with hashed columns is never Equal.
	Secrets pseudonym.Secrets

	// Target, unless nil, is compared in place of the topics.
	Target target.Target
	Naming target.Naming
	// ReplaceInvalidText takes U+FFFD for the NUL that a target's text cannot hold.
	ReplaceInvalidText bool

	// Lenient asks whether the topics are as a new load would leave them, not whether
	// they are exact. So it compares values as a lossy format publishes them, a
	// table without a key as a multiset, and a topic whose start is gone.
	Lenient bool

	// MaxKeys is the most differences that a Result lists.
	MaxKeys int
	// FenceTimeout bounds the wait for the source's capture, and LagTimeout that
	// for a pipeline or a replay that makes no progress.
	FenceTimeout, LagTimeout time.Duration

	// Progress, unless nil, is told how the reading of a large table advances.
	Progress func(Progress)

	// Repair, unless nil, is given the keys that differ, at most
	// offsets.MaxRepairKeys at a time. It reports whether the pipeline has
	// published them, or only has them queued.
	Repair func(ctx context.Context, tableID string, keys [][]byte) (done bool, err error)
}

// auditor is what the audits of all tables share.
type auditor struct {
	Options
	client    *kgo.Client
	decoder   *codec.Decoder
	published *topicreader.PublishedState
	// placed has each topic's table in the target, once one has been audited.
	placed map[string]target.Name
	// turn numbers the present table among all, for the log.
	turn string
}

// Run audits tables one after another, and hands over each one's result. A
// table that cannot be compared does not stop the others.
func Run(ctx context.Context, options Options, tables []offsets.Table, each func(Result) error) error {
	client, err := kafka.Connect(ctx, options.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	a := &auditor{Options: options, client: client, decoder: codec.NewDecoder(options.Schemas), published: topicreader.NewPublishedState(client, options.Pipeline)}
	for i, record := range tables {
		a.turn = fmt.Sprintf("%d/%d", i+1, len(tables))
		t, err := a.auditTable(ctx, record)
		if err != nil {
			if !concernsOneTable(err) || ctx.Err() != nil {
				return fmt.Errorf("table %q: %w", record.Name, err)
			}
			t.result.Status, t.result.Reason = Incomplete, err.Error()
		}
		if err := each(t.result); err != nil {
			return err
		}
	}
	return nil
}

// auditTable starts over when the connection to the target breaks, as its rows
// come in one stream.
func (a *auditor) auditTable(ctx context.Context, record offsets.Table) (*tableAudit, error) {
	const tries = 3
	for try := 1; ; try++ {
		t := &tableAudit{auditor: a, record: record, result: Result{Table: record.Name, Topic: record.Topic, Differences: []Difference{}}}
		err := t.run(ctx)
		if try == tries || !errors.Is(err, target.ErrUnavailable) || ctx.Err() != nil {
			return t, err
		}
		a.Logger.Warn("cannot read the target; comparing again", "table", record.Name, "error", err)
	}
}

// errIncomplete marks a reason why one table's audit cannot be finished.
var errIncomplete = errors.New("audit incomplete")

func incompletef(format string, args ...any) error {
	return source.Errorf(errIncomplete, format, args...)
}

func concernsOneTable(err error) bool {
	for _, kind := range []error{
		errIncomplete, source.ErrBusy, source.ErrUnreadable, source.ErrCatalogChanged, source.ErrStaleRange,
		target.ErrNoTable, target.ErrShape, schema.ErrForeign, schema.ErrNotFound, topicreader.ErrUnsound,
	} {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}
