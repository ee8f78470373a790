package producer

import (
	"context"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// positionOf returns how far a table will have been published.
func (s *session) positionOf(t *table) source.Position {
	if t.Position != nil {
		return *t.Position
	}
	return s.state.Watermark
}

// watermarkAttr is empty, and so not logged, where there is no watermark.
func (s *session) watermarkAttr() slog.Attr {
	if s.state.PerTable {
		return slog.Attr{}
	}
	return slog.String("position", s.state.Watermark.String())
}

func (s *session) cursorOf(t *table) source.Cursor {
	return source.Cursor{Capture: &t.feed.capture, After: s.positionOf(t), Memo: t.Memo}
}

// inStep reports whether rows that are read from a table now have every change
// up to its position, and may be published there.
func (s *session) inStep(t *table) bool {
	if t.Doubt == offsets.DoubtStale {
		return false // whatever is read now would have to be read again
	}
	if s.sequences != nil {
		return !t.boundAt.IsZero()
	}
	return t.Position == nil
}

func (s *session) announce(level slog.Level, t *table, message string, attrs ...slog.Attr) {
	attrs = append([]slog.Attr{slog.String("table", t.Name)}, attrs...)
	s.news = append(s.news, func() { s.log.LogAttrs(context.Background(), level, message, attrs...) })
}

// submit hands a batch to the committer, with the state that it leads to.
func (s *session) submit(ctx context.Context, b *batch) error {
	s.recordEnds(b)
	s.speedUpAfter(b)
	changed, err := s.changedRecords()
	if err != nil {
		return err
	}
	return s.submitWith(ctx, b, changed)
}

func (s *session) submitWith(ctx context.Context, b *batch, changed []*kgo.Record) error {
	s.state.Tables = len(s.tables)
	record, err := statelog.PipelineRecord(s.cfg.Name, s.state)
	if err != nil {
		return err
	}
	b.state = append(changed, record)
	b.news, s.news = s.news, nil
	return s.committer.submit(ctx, b)
}

// saveState submits what changed without a batch, if anything did.
func (s *session) saveState(ctx context.Context) error {
	changed, err := s.changedRecords()
	if err != nil || len(changed)+len(s.news) == 0 {
		return err
	}
	return s.submitWith(ctx, s.committer.newBatch(), changed)
}

// nextCommit returns a wait for everything planned so far to be committed.
func (s *session) nextCommit() func(context.Context) error {
	committed := make(chan struct{})
	s.news = append(s.news, func() { close(committed) })
	return func(ctx context.Context) error {
		select {
		case <-committed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// commitState returns once everything planned so far is committed.
func (s *session) commitState(ctx context.Context) error {
	committed := s.nextCommit()
	if err := s.saveState(ctx); err != nil {
		return err
	}
	return committed(ctx)
}
