package producer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// choice is a table and the capture from which it is to be read.
type choice struct {
	table   *table
	capture *source.Capture
}

// chooseCaptures starts, switches, deselects or holds each table, and returns
// those that can be read.
func (s *session) chooseCaptures(newest horizon) []choice {
	var chosen []choice
	s.pending = nil
	for _, t := range s.tables {
		t.handover = source.Position{}
		if t.Topicless() {
			continue
		}
		if s.updateSelection(t); t.Deselected {
			continue
		}
		capture, err := s.chooseCapture(t, newest)
		if err == nil && capture != nil {
			err = capture.Fault
		}
		if err != nil {
			s.hold(t, err)
			continue
		}
		if capture != nil {
			chosen = append(chosen, choice{t, capture})
		}
		if !t.handover.IsZero() {
			s.pending = append(s.pending, t)
		}
	}
	return chosen
}

func (s *session) updateSelection(t *table) {
	// A table that was reset and is gone has nothing left to wait for.
	deselected := !t.selected || t.origin == nil && t.Unstarted && t.Capture.ID == ""
	if deselected == t.Deselected {
		return
	}
	t.Deselected = deselected
	if deselected {
		s.stop(t)
		s.announce(slog.LevelInfo, t, "table is no longer selected, and keeps its position")
	} else {
		s.announce(slog.LevelInfo, t, "table is selected again")
	}
}

// chooseCapture returns nil while the table waits for capture to reach it.
func (s *session) chooseCapture(t *table, newest horizon) (*source.Capture, error) {
	if t.origin == nil {
		return nil, gapf("the table was dropped, or CDC was disabled for it (enable it again; if the table is gone for good, run %s)",
			command("offsets reset", t.Name))
	}
	if s.cfg.SnapshotOnGap && newest.unloadable[t] == nil && (t.Lost || t.Hold != nil && t.Hold.Gap && !t.reloads()) {
		s.announce(slog.LevelWarn, t, "changes may be missing, so the table is loaded again (--on-gap snapshot)")
		s.reload(t)
	}
	switch {
	case t.Lost:
		return nil, gapf("the database was restored or forked, and no longer has the history that was published")
	case t.Unstarted:
		if err := s.start(t, newest); err != nil || t.Unstarted {
			return nil, err
		}
	case t.Missed != "":
		return nil, source.Errorf(source.ErrMissed, "%s", t.Missed)
	}
	return s.follow(t)
}

// pinnedCapture returns nil if the settings pin none.
func (t *table) pinnedCapture() (*source.Capture, error) {
	name := t.settings.CaptureInstance
	if name == "" {
		return nil, nil
	}
	c := t.findCapture(func(c *source.Capture) bool { return c.Name == name })
	if c == nil {
		c = t.findCapture(func(c *source.Capture) bool { return strings.EqualFold(c.Name, name) })
	}
	if c == nil {
		return nil, misconfiguredf("it has no capture instance %q; correct or remove `capture-instance` under table-settings", name)
	}
	return c, nil
}

// firstCapture returns the capture with which a table starts at a position:
// the pinned one, the one it had, the newest that covers it, or the oldest.
func (t *table) firstCapture(floor source.Position, now bool) (*source.Capture, error) {
	if pinned, err := t.pinnedCapture(); pinned != nil || err != nil {
		return pinned, err
	}
	if own := t.capture(t.Capture.ID); own != nil && covers(own, floor) {
		return own, nil
	}
	if covering := t.findCapture(func(c *source.Capture) bool { return now || covers(c, floor) }); covering != nil {
		return covering, nil
	}
	return &t.origin.Captures[0], nil
}

// start gives a table its position and a new generation, once capture has
// passed its beginning.
func (s *session) start(t *table, newest horizon) error {
	capture, err := t.firstCapture(*t.Position, false)
	if err != nil {
		return err
	}
	if errors.Is(capture.Fault, source.ErrMissed) {
		return capture.Fault
	}
	if err := newest.unloadable[t]; err != nil && t.reloads() {
		return err
	}
	head := newest.of(capture.ID)
	if s.sequences != nil {
		if err := cmp.Or(capture.Fault, head.Fault); err != nil || head.End.IsZero() {
			return err
		}
		s.placeInSequence(t, capture, head)
	} else if capture.Start.IsZero() || !capture.Start.Before(head.End) {
		t.handover = capture.Start
		if !capture.Start.IsZero() && t.Load == nil && !t.Position.InsideCommit() {
			// From here on, a higher start is cleanup's doing.
			t.moveTo(later(*t.Position, capture.Start), nil)
			t.Capture = offsets.Capture{ID: capture.ID, Name: capture.Name}
		}
		s.setHold(t, nil)
		s.warnSlowStart(t)
		return nil
	}
	// A change from before the gap could bring back a row whose delete was missed.
	if t.Missed != "" && t.reloads() && !s.db.RowsLag {
		t.moveTo(head.End, nil)
		t.Memo = head.Memo
	}
	// Without a load to make up for them, lost changes are a gap.
	if t.Capture.ID != "" && !covers(capture, *t.Position) && !t.reloads() {
		return source.Expired(capture.Name, *t.Position, capture.Start, s.db.Advice.Retention)
	}
	if !covers(capture, *t.Position) || capture.ID != t.Capture.ID && t.Position.InsideCommit() {
		if t.Generation > 0 {
			s.announce(slog.LevelWarn, t, "changes before the new start are skipped", slog.String("from", t.Position.String()))
		}
		t.moveTo(later(endOfCommit(*t.Position), capture.Start), nil)
	}
	if capture.ID != t.Capture.ID {
		t.Capture = offsets.Capture{ID: capture.ID, Name: capture.Name}
	}
	t.Unstarted, t.Missed, t.SourceID = false, "", t.origin.ID
	s.unsettle(t)
	if t.Generation++; t.Generation == 1 && t.Load == nil {
		t.Settled = &offsets.Settled{Position: *t.Position, Time: time.Now().UTC()}
	}
	if t.Load != nil && t.Load.Generation == 0 {
		t.Load.Generation = t.Generation
	}
	s.setHold(t, nil)
	s.announce(slog.LevelInfo, t, "table starts", slog.String("position", t.Position.String()),
		slog.String("topic", t.Topic), slog.Bool("load", t.Load != nil))
	return nil
}

// reloads reports whether the table's start will be followed by a whole load.
func (t *table) reloads() bool {
	return t.Unstarted && t.Load != nil && len(t.Load.Ranges) > 0 && t.Load.Rows == 0 && len(t.Load.Filled) == 0
}

// warnSlowStart speaks up once a wait has outlasted a usual capture interval.
func (s *session) warnSlowStart(t *table) {
	if t.waits++; t.waits == 3 {
		s.log.Info("table waits for capture to reach its start; "+s.db.Advice.Start, "table", t.Name)
	}
}

// confirmStarts corrects the start of each capture to which a table is about to switch.
func (s *session) confirmStarts(ctx context.Context) error {
	confirmer, can := s.src.(source.StartConfirmer)
	if !can {
		return nil
	}
	for _, t := range s.tables {
		if t.origin == nil || t.Unstarted || !t.selected {
			continue
		}
		target, err := t.wantedCapture()
		if err != nil || target.ID == t.Capture.ID || target.Start.IsZero() {
			continue // follow says what is wrong
		}
		if target.Start, err = confirmer.Began(ctx, target); err != nil {
			return err
		}
	}
	return nil
}

// wantedCapture returns the pinned capture, or else the newest.
func (t *table) wantedCapture() (*source.Capture, error) {
	pinned, err := t.pinnedCapture()
	if pinned != nil || err != nil {
		return pinned, err
	}
	return &t.origin.Captures[len(t.origin.Captures)-1], nil
}

// follow returns the capture of a started table. It switches to a newer one at
// a commit that both have, which is recorded with the table.
func (s *session) follow(t *table) (*source.Capture, error) {
	at, own := s.positionOf(t), t.capture(t.Capture.ID)
	target, err := t.wantedCapture()
	if err != nil {
		return nil, err
	}
	switch {
	case t.origin.ID != t.SourceID:
		return nil, gapf("another table has taken its name")
	case target == own:
	case s.sequences != nil:
		return nil, gapf("change table %q was created again after position %s", t.Capture.Name, at)
	case covers(target, at) && !at.InsideCommit():
		s.switchCapture(t, own, target, at)
		own = target
	case own == nil:
		return nil, gapf("capture instance %q was dropped, or CDC was disabled and enabled again, before it was read beyond position %s",
			t.Capture.Name, at)
	case t.settings.CaptureInstance == "" || covers(target, at):
		t.handover = target.Start
	default:
		// The pinned capture is the only one that may be read.
		return nil, gapf("the pinned capture instance %q does not reach back to position %s; remove the pin until the table has passed its start",
			target.Name, at)
	}
	if !own.Start.IsZero() && at.Before(own.Start) {
		return nil, source.Expired(own.Name, at, own.Start, s.db.Advice.Retention)
	}
	return own, nil
}

func (s *session) switchCapture(t *table, from, to *source.Capture, at source.Position) {
	if from != nil {
		// A column that was dropped and added again is new, though its name is not.
		t.Columns = slices.DeleteFunc(slices.Clone(t.Columns), func(name string) bool { return slices.Contains(from.Added, name) })
	}
	s.announce(slog.LevelInfo, t, "table switches to another capture instance",
		slog.String("from", t.Capture.Name), slog.String("to", to.Name), slog.String("position", at.String()))
	t.Capture = offsets.Capture{ID: to.ID, Name: to.Name, Since: &at}
	// Nothing more may be read from the old one, even if binding fails.
	s.stop(t)
}
