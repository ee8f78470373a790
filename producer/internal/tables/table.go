package tables

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/source"
)

// Table is one table's record, and what the session knows of the table besides.
type Table struct {
	plan *Plan
	// record may be changed only through edit.
	record offsets.Table
	// edited says that it was changed since the last Flush, and edits counts all its changes.
	edited  bool
	edits   int
	flushed checkpoint

	// origin is nil if the source no longer captures the table.
	origin   *source.Table
	settings selection.Settings
	selected bool

	stream   streamFacts
	load     loadFacts
	doubt    doubtFacts
	settling settlingFacts
	// copyApproved says that an operator vouches for the topic if it is a copy.
	copyApproved bool
}

// edit returns the record for a change.
func (t *Table) edit() *offsets.Table {
	if !t.edited {
		t.edited = true
		t.plan.unflushed.Edited = append(t.plan.unflushed.Edited, t)
	}
	t.edits++
	return &t.record
}

// Record returns a copy of the record. What that points to must not be changed.
func (t *Table) Record() offsets.Table { return t.record }

// Name returns schema.table, as it is now.
func (t *Table) Name() string { return t.record.Name }

// ID is that of the table's record.
func (t *Table) ID() string { return t.record.ID() }

// TopicName returns the topic to which the table is published.
func (t *Table) TopicName() string { return t.record.Topic }

// Origin returns the table as the source last listed it, or nil if it did not.
func (t *Table) Origin() *source.Table { return t.origin }

// Settings returns the entries of table-settings that apply, merged.
func (t *Table) Settings() selection.Settings { return t.settings }

// Feed returns nil while the table cannot be published.
func (t *Table) Feed() *feed.Feed { return t.stream.feed }

// Generation leads the position of each of the table's events.
func (t *Table) Generation() uint32 { return t.record.Generation }

// Hold returns nil unless the table's stream or its load is held.
func (t *Table) Hold() *offsets.Hold { return t.record.Hold }

// Position returns how far the table's changes will have been published.
func (t *Table) Position() source.Position {
	return *cmp.Or(t.record.Position, &t.plan.pipeline.Watermark)
}

// Cursor returns where the next read of changes begins. The table must have a feed.
func (t *Table) Cursor() source.Cursor { return t.CursorIn(&t.stream.feed.Capture) }

// CursorIn is Cursor for any of the table's captures.
func (t *Table) CursorIn(capture *source.Capture) source.Cursor {
	return source.Cursor{Capture: capture, After: t.Position(), Memo: t.record.Memo}
}

// moveTo gives the table a position of its own. Counts matter only inside a commit.
func (t *Table) moveTo(at source.Position, counts *offsets.Counts) {
	record := t.edit()
	record.Position, record.Counts = &at, nil
	if at.InsideCommit() {
		record.Counts = counts
	}
}

// newGeneration comes before any event that does not follow from the log's order,
// such as a loaded row, so that it outranks every event before it.
func (t *Table) newGeneration() {
	t.edit().Generation++
	t.Settling().restart()
}

// setHold records and announces a hold, or with nil its end.
func (t *Table) setHold(hold *offsets.Hold) {
	was := t.record.Hold
	switch {
	case hold == nil && was == nil, hold != nil && was != nil && *hold == *was:
		return
	case hold == nil:
		t.Announce(slog.LevelInfo, "table flows again")
	default:
		t.Announce(slog.LevelWarn, "table is held: "+hold.Reason)
	}
	t.edit().Hold = hold
}

// SetNotes records what the operator should do about the table, and announces what is new.
func (t *Table) SetNotes(notes []string) {
	if slices.Equal(notes, t.record.Notes) {
		return
	}
	for _, note := range notes {
		if !slices.Contains(t.record.Notes, note) {
			t.Announce(slog.LevelWarn, note)
		}
	}
	t.edit().Notes = notes
}

// CountOmitted records events that were published without an oversized value.
func (t *Table) CountOmitted(events int64) {
	t.edit().Omitted += events
	t.Announce(slog.LevelWarn, "values too large for the topic were left out and listed as unavailable",
		slog.Int64("events", events), slog.Int64("total", t.record.Omitted))
}

// SetDefinition records the definition that the table had when it was verified.
func (t *Table) SetDefinition(definition *offsets.Definition) { t.edit().Definition = definition }

// SetTraces records the traces that the table had when it was verified.
func (t *Table) SetTraces(traces map[string]string) { t.edit().Traces = traces }
