package tables

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// Heads says how far the source's changes reached at one moment: where tables may start,
// or the position of a fence.
type Heads struct {
	// Shared is the head of all tables of a source with one log.
	Shared source.Position
	// ByCapture is nil for such a source. Otherwise it has the captures that were asked about, by id.
	ByCapture map[string]source.Bound
	// Unloadable says why a source.History cannot load some of their tables again.
	Unloadable map[*Table]error
}

// Of returns the zero Bound for a capture that was not asked about.
func (h Heads) Of(captureID string) source.Bound {
	if h.ByCapture == nil {
		return source.Bound{End: h.Shared}
	}
	return h.ByCapture[captureID]
}

// waitAsNew makes the table Waiting, at the position and with the load of a new table.
func (s Stream) waitAsNew() {
	t, plan := s.t, s.t.plan
	s.Stop()
	earliest := plan.pipeline.Watermark.EndOfCommit()
	if plan.opts.FromEarliest && t.record.Generation == 0 {
		earliest = source.Position{}
	}
	t.moveTo(earliest, nil)
	record := t.edit()
	record.Unstarted, record.Lost = true, false
	record.Capture, record.Memo = offsets.Capture{}, ""
	skipsLoad := plan.opts.SkipSnapshot
	if t.IsOutbox() {
		skipsLoad = !t.Routes().wantsOldRows()
	}
	if skipsLoad {
		t.Load().replace(nil)
	} else {
		t.Load().replace(wholeTable(record.ValueSchemaID != 0))
	}
}

// waitForReload makes the table Waiting, to be loaded and swept from its next start.
// It keeps its position, so that every change that is still retained is published.
func (s Stream) waitForReload() {
	s.Stop()
	record := s.t.edit()
	record.Unstarted = true
	record.Lost = false
	record.TopicID = ""
	// A source with source.Database.RowsLag needs the memo until the start, to check that
	// it still has every change since its load.
	if !s.t.plan.db.RowsLag {
		record.Memo = ""
	}
	if !s.t.IsOutbox() {
		s.t.Load().replace(wholeTable(true))
	}
}

// waitAt makes the table Waiting, at a position that an operator has chosen.
func (s Stream) waitAt(at source.Position, capture *source.Capture, memo source.Memo) {
	s.Stop()
	s.t.moveTo(at, nil)
	s.useCapture(capture)
	s.t.Routes().unpin()
	record := s.t.edit()
	record.Unstarted = true
	record.Lost = false
	record.Memo = memo
}

func (s Stream) useCapture(capture *source.Capture) {
	if capture.ID != s.t.record.Capture.ID {
		s.t.edit().Capture = offsets.Capture{ID: capture.ID, Name: capture.Name}
	}
}

// startsWithLoad reports whether the table's start will be followed by a load of all its rows.
func (s Stream) startsWithLoad() bool { return s.t.record.Unstarted && s.t.Load().isWholeAndUnread() }

// tryStart makes a Waiting table Preparing, in a new generation, once capture has
// passed its starting position.
func (s Stream) tryStart(heads Heads, now time.Time) error {
	t := s.t
	capture, err := t.Captures().StartingAt(t.Position())
	if err != nil {
		return err
	}
	if errors.Is(capture.Fault, source.ErrMissed) {
		return capture.Fault
	}
	if err := heads.Unloadable[t]; err != nil && s.startsWithLoad() {
		return err
	}
	head := heads.Of(capture.ID)
	switch {
	case t.plan.opts.PerTable:
		if err := cmp.Or(capture.Fault, head.Fault); err != nil || head.End.IsZero() {
			return err
		}
		s.placeInSequence(capture, head)
	case capture.Start.IsZero() || !capture.Start.Before(head.End):
		s.keepWaiting(capture)
		return nil
	}
	if err := s.skipWhatIsGone(capture, head); err != nil {
		return err
	}
	s.start(capture, now)
	return nil
}

func (s Stream) keepWaiting(capture *source.Capture) {
	t := s.t
	t.stream.handover = capture.Start
	if !capture.Start.IsZero() && t.record.Load == nil && !t.Position().InsideCommit() {
		// The capture's start is recorded now. If it has risen by the time the table starts,
		// cleanup has removed changes, which is a gap.
		t.moveTo(source.Later(t.Position(), capture.Start), nil)
		t.edit().Capture = offsets.Capture{ID: capture.ID, Name: capture.Name}
	}
	t.setHold(nil)
	// By the third refresh, the wait has outlasted a usual capture interval.
	t.stream.waits++
	if t.stream.waits == 3 {
		t.Announce(slog.LevelInfo, "table waits for capture to reach its start; "+t.plan.db.Advice.Start)
	}
}

// placeInSequence gives a table with a sequence of its own the position at which it starts.
func (s Stream) placeInSequence(capture *source.Capture, head source.Bound) {
	t := s.t
	unplaced := t.Position().IsZero()
	fromEarliest := unplaced && t.plan.opts.FromEarliest && t.record.Generation == 0
	sequenceRestarted := capture.ID != t.record.Capture.ID || head.End.Before(t.Position())
	switch {
	case fromEarliest, t.plan.db.RowsLag && s.startsWithLoad():
		s.jumpTo(source.Bound{End: capture.Start})
	case unplaced, sequenceRestarted && s.startsWithLoad():
		s.jumpTo(head)
	}
	t.edit().Capture = offsets.Capture{ID: capture.ID, Name: capture.Name}
}

func (s Stream) jumpTo(bound source.Bound) {
	s.t.moveTo(bound.End, nil)
	s.t.edit().Memo = bound.Memo
}

// skipWhatIsGone moves a table that is about to start past the changes that it cannot
// have. That is a gap unless the table is new, or a load makes up for them.
func (s Stream) skipWhatIsGone(capture *source.Capture, head source.Bound) error {
	t, db := s.t, s.t.plan.db
	// A change from before the missed ones could bring back a row whose delete was missed.
	if t.record.Missed != "" && s.startsWithLoad() && !db.RowsLag {
		s.jumpTo(head)
	}
	at := t.Position()
	if t.record.Capture.ID != "" && !capture.Covers(at) && !s.startsWithLoad() {
		return source.Expired(capture.Name, at, capture.Start, db.Advice.Retention)
	}
	// Another capture may number the rows of a commit otherwise.
	switchesInCommit := capture.ID != t.record.Capture.ID && at.InsideCommit()
	if !capture.Covers(at) || switchesInCommit {
		if t.record.Generation > 0 && !s.startsWithLoad() {
			t.Announce(slog.LevelWarn, "changes before the new start are skipped", slog.String("from", at.String()))
		}
		t.moveTo(source.Later(at.EndOfCommit(), capture.Start), nil)
	}
	return nil
}

func (s Stream) start(capture *source.Capture, now time.Time) {
	t := s.t
	s.useCapture(capture)
	t.newGeneration()
	record := t.edit()
	record.Unstarted = false
	record.Missed = ""
	record.SourceID = t.origin.ID
	switch {
	case record.Load == nil && record.Generation == 1:
		t.Settling().TakeFence(t.Position(), now) // no row has been read that could be ahead of the changes
	case record.Load != nil && record.Load.Generation == 0:
		record.Load.Generation = record.Generation
	}
	t.setHold(nil)
	t.Announce(slog.LevelInfo, "table starts", slog.String("position", t.Position().String()),
		slog.String("topic", record.Topic), slog.Bool("load", record.Load != nil))
}
