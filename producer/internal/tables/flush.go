package tables

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// Changes are what a plan has to store, and to say, with the next commit.
type Changes struct {
	PipelineEdited bool
	// Edited tables may have other records than before. Removed ones have none any more.
	Edited, Removed []*Table
	Notices         []Notice
}

// Notice is a line for the log. It is written after the commit, when it has become true.
type Notice struct {
	Level   slog.Level
	Message string
	Attrs   []slog.Attr
}

// ErrInvariant means that ctcast was about to commit a state that it must never be in.
var ErrInvariant = errors.New("ctcast has a bug, and stopped before committing its effects; please report this")

// Changed reports whether Flush would return anything.
func (p *Plan) Changed() bool {
	c := &p.unflushed
	return c.PipelineEdited || len(c.Edited)+len(c.Removed)+len(c.Notices) > 0 || p.violation != nil
}

// Edited reports whether the pipeline's own record has been changed since the last Flush.
func (p *Plan) Edited() bool { return p.unflushed.PipelineEdited }

// Edited reports whether the table's record has been changed since the last Flush.
func (t *Table) Edited() bool { return t.edited }

// Flush returns what has changed since the last call. After it has failed, with
// ErrInvariant, nothing of the plan may be committed.
func (p *Plan) Flush() (Changes, error) {
	suspects := p.unflushed.Edited
	if p.pipeline.Watermark.Before(p.flushedWatermark) {
		suspects = p.tables
	}
	for _, t := range suspects {
		t.checkInvariants()
	}
	if p.violation != nil {
		return Changes{}, p.violation
	}
	changes := p.unflushed
	for _, t := range changes.Edited {
		t.edited, t.flushed = false, checkpointOf(&t.record)
	}
	changes.Edited = slices.DeleteFunc(changes.Edited, func(t *Table) bool { return slices.Contains(changes.Removed, t) })
	p.pipeline.Tables = len(p.tables)
	p.unflushed, p.flushedWatermark = Changes{}, p.pipeline.Watermark
	return changes, nil
}

// checkpoint is as much of a record as the invariants compare with the next.
type checkpoint struct {
	generation uint32
	// started says that events can be published in this generation, from this position on.
	started bool
	// position is nil for the watermark.
	position *source.Position
}

func checkpointOf(record *offsets.Table) checkpoint {
	return checkpoint{generation: record.Generation, started: !record.Unstarted && !record.Lost, position: record.Position}
}

// checkInvariants keeps the positions of a table's events rising, on which every
// reader relies, and keeps the watermark from taking a held table along.
func (t *Table) checkInvariants() {
	was, now := t.flushed, checkpointOf(&t.record)
	t.require(now.generation >= was.generation, "its generation has fallen")
	if now.started && now.generation == was.generation {
		before := *cmp.Or(was.position, &t.plan.flushedWatermark)
		t.require(was.started, "it has started again without a new generation")
		t.require(!t.Position().Before(before), "its position has fallen within a generation")
	}
	t.require(!t.Stream().hasHold() || now.position != nil, "it is held, but follows the watermark")
	t.require(!t.record.Paused || now.position != nil && t.stream.feed == nil, "it is paused, but is read or follows the watermark")
}

// require makes the next Flush fail unless a condition holds.
func (t *Table) require(holds bool, otherwise string) {
	if !holds {
		t.plan.violate(fmt.Sprintf("table %q: %s", t.record.Name, otherwise))
	}
}

func (p *Plan) violate(description string) {
	if p.violation == nil {
		p.violation = fmt.Errorf("%w: %s", ErrInvariant, description)
	}
}

// Announce logs something about the table after the next commit.
func (t *Table) Announce(level slog.Level, message string, attrs ...slog.Attr) {
	t.plan.announce(level, message, append([]slog.Attr{slog.String("table", t.record.Name)}, attrs...)...)
}

func (p *Plan) announce(level slog.Level, message string, attrs ...slog.Attr) {
	p.unflushed.Notices = append(p.unflushed.Notices, Notice{Level: level, Message: message, Attrs: attrs})
}
