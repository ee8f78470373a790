package tables

import (
	"github.com/ctcast/ctcast/source"
)

// History ties the plan's positions to one history of the database. After a restore
// the log gives out the same positions again, for other changes.
type History struct{ plan *Plan }

// History returns that part of the plan.
func (p *Plan) History() History { return History{p} }

// Mark returns the newest point of the history that the pipeline has seen.
func (h History) Mark() source.Mark { return h.plan.pipeline.Mark }

// Extend takes the mark of a newer window.
func (h History) Extend(mark source.Mark) {
	if mark != h.Mark() {
		h.plan.edit().Mark = mark
	}
}

// Diverged reports whether the database lacks the history that the plan describes.
func (h History) Diverged() bool { return h.plan.diverged }

// Diverge holds every table, and otherwise keeps the state as it is, in case the
// source is merely the wrong one. It ends with Confirm or Adopt.
func (h History) Diverge(cause error) {
	h.plan.diverged = true
	for _, t := range h.plan.tables {
		if !t.record.Deselected && !t.record.Paused {
			t.Stream().Hold(cause)
		}
	}
	if h.MayAdoptUnasked() {
		h.plan.RefreshSoon()
	}
}

// MayAdoptUnasked reports whether another history is to be adopted without an operator's request.
func (h History) MayAdoptUnasked() bool { return h.plan.opts.SnapshotOnGap }

// Confirm notes that the database has the plan's history, still or again.
func (h History) Confirm() { h.plan.diverged = false }

// Adopt moves the plan to the present of the database's new history. Every table that
// had started is lost, and stays Held until it is loaded again or moved by hand.
func (h History) Adopt(newest source.Position, mark source.Mark) {
	if !h.plan.diverged {
		h.plan.violate("another history was adopted while the tables flowed")
	}
	h.plan.diverged = false
	h.plan.grouping++
	pipeline := h.plan.edit()
	pipeline.Watermark = newest
	pipeline.Mark = mark
	pipeline.Counts = nil
	for _, t := range h.plan.tables {
		t.moveTo(newest, nil)
		t.Settling().restart()
		record := t.edit()
		record.Lost, record.Definition = record.Generation > 0, nil
	}
}
