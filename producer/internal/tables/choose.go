package tables

import (
	"log/slog"
	"slices"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/source"
)

// Choice is a table, and the capture from which it is to be read.
type Choice struct {
	Table   *Table
	Capture *source.Capture
}

// Of returns the tables of some choices.
func Of(chosen []Choice) []*Table {
	tables := make([]*Table, len(chosen))
	for i, c := range chosen {
		tables[i] = c.Table
	}
	return tables
}

// ChooseCaptures starts, switches, deselects or holds each table, and returns those
// that can be read.
func (c Catalog) ChooseCaptures(heads Heads, now time.Time) []Choice {
	var chosen []Choice
	c.plan.nearHandover = nil
	for _, t := range c.plan.tables {
		t.stream.handover = source.Position{}
		selected := t.Stream().refreshSelection()
		if !selected || t.record.Paused {
			continue
		}
		capture, err := t.Stream().chooseCapture(heads, now)
		if err == nil && capture != nil {
			err = capture.Fault
		}
		if err != nil {
			t.Stream().Hold(err)
			continue
		}
		if capture != nil {
			chosen = append(chosen, Choice{t, capture})
		}
		if !t.stream.handover.IsZero() {
			c.plan.nearHandover = append(c.plan.nearHandover, t)
		}
	}
	return chosen
}

// refreshSelection brings the table's selection up to date, and reports whether it is to be published.
func (s Stream) refreshSelection() bool {
	if s.t.record.Topicless() {
		return false
	}
	s.updateSelection()
	return !s.t.record.Deselected
}

// chooseCapture returns nil while the table waits for capture to reach it.
func (s Stream) chooseCapture(heads Heads, now time.Time) (*source.Capture, error) {
	t := s.t
	if t.origin == nil {
		return nil, fault.Gapf("the table was dropped, or CDC was disabled for it (enable it again; if the table is gone for good, run %s)",
			fault.Command("offsets reset", t.Name()))
	}
	needsLoad := t.record.Lost || s.heldForGap() && !s.startsWithLoad()
	if mayLoad := t.plan.opts.SnapshotOnGap && heads.Unloadable[t] == nil && !t.IsOutbox(); needsLoad && mayLoad {
		t.Announce(slog.LevelWarn, "changes may be missing, so the table is loaded again (--on-gap snapshot)")
		s.waitForReload()
	}
	switch {
	case t.record.Lost:
		return nil, fault.Gapf("the database was restored or forked, and no longer has the history that was published")
	case t.record.Unstarted:
		if err := s.tryStart(heads, now); err != nil || t.record.Unstarted {
			return nil, err
		}
	case t.record.Missed != "":
		return nil, source.Errorf(source.ErrMissed, "%s", t.record.Missed)
	}
	return s.followCapture()
}

func (s Stream) heldForGap() bool { return s.t.record.Hold != nil && s.t.record.Hold.Gap }

// followCapture returns the capture of a table that has started. It switches to a
// newer one between two commits that both captures have.
func (s Stream) followCapture() (*source.Capture, error) {
	t := s.t
	at, inUse := t.Position(), t.Captures().InUse()
	wanted, err := t.Captures().Wanted()
	if err != nil {
		return nil, err
	}
	switch {
	case t.origin.ID != t.record.SourceID:
		return nil, fault.Gapf("another table has taken its name")
	case wanted == inUse:
	case t.plan.opts.PerTable:
		return nil, fault.Gapf("change table %q was created again after position %s", t.record.Capture.Name, at)
	case wanted.Covers(at) && !at.InsideCommit():
		s.switchCapture(inUse, wanted)
		inUse = wanted
	case inUse == nil:
		return nil, fault.Gapf("capture instance %q was dropped, or CDC was disabled and enabled again, before it was read beyond position %s",
			t.record.Capture.Name, at)
	case t.settings.CaptureInstance == "" || wanted.Covers(at):
		t.stream.handover = wanted.Start
	default:
		// The pinned capture is the only one that may be read.
		return nil, fault.Gapf("the pinned capture instance %q does not reach back to position %s; remove the pin until the table has passed its start",
			wanted.Name, at)
	}
	if !inUse.Start.IsZero() && at.Before(inUse.Start) {
		return nil, source.Expired(inUse.Name, at, inUse.Start, t.plan.db.Advice.Retention)
	}
	return inUse, nil
}

// switchCapture makes the table Preparing, so that nothing more is read from the old
// capture even if no feed can be had for the new one.
func (s Stream) switchCapture(from, to *source.Capture) {
	t, at := s.t, s.t.Position()
	t.Announce(slog.LevelInfo, "table switches to another capture instance",
		slog.String("from", t.record.Capture.Name), slog.String("to", to.Name), slog.String("position", at.String()))
	record := t.edit()
	record.Capture = offsets.Capture{ID: to.ID, Name: to.Name, Since: &at}
	if from != nil {
		// A column that was dropped and added again is new, though its name is not.
		record.Columns = slices.DeleteFunc(slices.Clone(record.Columns), func(name string) bool { return slices.Contains(from.Added, name) })
	}
	s.Stop()
}

// Foresee is ChooseCaptures for one table of a plan that will never be committed. It
// returns the capture that a run would read, even if the table is still Waiting, or
// why a run would hold the table. It returns neither for a table that is not selected.
// A paused table is taken as resumed.
func (s Stream) Foresee(firstRun bool) (*source.Capture, error) {
	t := s.t
	if !s.refreshSelection() {
		return nil, nil
	}
	s.resume()
	var capture *source.Capture
	var err error
	if !t.record.Unstarted || t.origin == nil {
		storedHold := t.record.Hold
		capture, err = s.chooseCapture(Heads{}, time.Time{})
		t.edit().Hold = storedHold
	}
	switch {
	case capture != nil || err != nil:
	case firstRun && !t.plan.opts.FromEarliest:
		capture, err = t.Captures().Wanted()
	default:
		capture, err = t.Captures().StartingAt(t.Position())
	}
	if err != nil {
		return nil, err
	}
	s.useCapture(capture)
	return capture, capture.Fault
}
