package producer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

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
	if s.sequences != nil {
		return !t.boundAt.IsZero()
	}
	return t.Position == nil
}

// leave parts a table from the watermark, where it stands.
func (s *session) leave(t *table) {
	if t.Position == nil {
		t.moveTo(s.state.Watermark, ownCounts(s.state.Counts, t.Topic))
	}
	s.touched[t] = true
	s.regroup()
}

// stop takes a table out of the stream and ends its reads.
func (s *session) stop(t *table) {
	if t.feed != nil || t.Position == nil {
		s.leave(t)
	}
	t.feed, t.boundAt = nil, time.Time{}
	s.stopLoading(t)
}

// hold stops a table until a refresh finds that it can go on.
func (s *session) hold(t *table, cause error) {
	s.stop(t)
	hold := offsets.Hold{Reason: cause.Error(), Gap: errors.Is(cause, source.ErrGap) || errors.Is(cause, source.ErrDiverged)}
	if hold.Gap {
		onward := "earliest"
		if errors.Is(cause, source.ErrMissed) && t.Generation > 0 {
			t.Missed, s.touched[t], onward = hold.Reason, true, s.positionOf(t).String()
		}
		hold.Reason += fmt.Sprintf(". Changes may be missing: run %s to load the table again, or %s to go on without them",
			command("snapshot", t.Name), command("offsets set --to "+onward, t.Name))
		if s.cfg.SnapshotOnGap && t.Hold == nil {
			s.refreshSoon()
		}
	}
	s.setHold(t, &hold)
}

// setHold records and announces a hold, or with nil its end.
func (s *session) setHold(t *table, hold *offsets.Hold) {
	switch {
	case hold == nil && t.Hold == nil, hold != nil && t.Hold != nil && *hold == *t.Hold:
		return
	case hold == nil:
		s.announce(slog.LevelInfo, t, "table flows again")
	default:
		s.announce(slog.LevelWarn, t, "table is held: "+hold.Reason)
	}
	t.Hold, s.touched[t] = hold, true
}

// release ends a hold on a table's changes, but not one on its load.
func (s *session) release(t *table) {
	if t.Hold != nil && !t.Hold.Load {
		s.setHold(t, nil)
	}
}

func (s *session) announce(level slog.Level, t *table, message string, attrs ...slog.Attr) {
	attrs = append([]slog.Attr{slog.String("table", t.Name)}, attrs...)
	s.news = append(s.news, func() { s.log.LogAttrs(context.Background(), level, message, attrs...) })
}

// submit hands a batch to the committer, with the state that it leads to.
func (s *session) submit(ctx context.Context, b *batch) error {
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

func (s *session) changedRecords() ([]*kgo.Record, error) {
	var changed []*kgo.Record
	for t := range s.touched {
		record, err := statelog.TableRecord(s.cfg.Name, t.Table)
		if err != nil {
			return nil, err
		}
		if t.stored != nil && !bytes.Equal(record.Key, t.stored.Key) {
			// Removals go first, in case another table takes the topic over.
			changed = append([]*kgo.Record{{Topic: record.Topic, Key: t.stored.Key}}, changed...)
		}
		if t.stored == nil || !bytes.Equal(record.Value, t.stored.Value) {
			changed = append(changed, record)
			t.stored = &kgo.Record{Key: record.Key, Value: record.Value}
		}
	}
	clear(s.touched)
	return changed, nil
}
