package tables

import "github.com/ctcast/ctcast/offsets"

// Waits keeps the requests of `ctcast wait`, and their answer.
type Waits struct{ plan *Plan }

// Waits returns that part of the plan.
func (p *Plan) Waits() Waits { return Waits{p} }

// Ask counts a request.
func (w Waits) Ask() { w.plan.edit().Waits.Asked++ }

// Unanswered returns the number of the newest request, or zero if that has its answer.
func (w Waits) Unanswered() int64 {
	if waits := w.plan.pipeline.Waits; waits.Answered < waits.Asked {
		return waits.Asked
	}
	return 0
}

// Answer stores a fence that was set after the request with a number.
func (w Waits) Answer(number int64, at Heads) {
	waits := &w.plan.edit().Waits
	waits.Answered, waits.Fence = number, at.Shared
	if !w.plan.PerTable() {
		return
	}
	for _, t := range w.plan.tables {
		if fence := t.fenceIn(at); fence != t.record.Fence {
			t.edit().Fence = fence
		}
	}
}

func (t *Table) fenceIn(at Heads) offsets.TableFence {
	if t.Feed() == nil {
		return offsets.TableFence{Unknown: true}
	}
	switch head := at.Of(t.Feed().Capture.ID); {
	case head.Fault != nil, head.End.IsZero():
		return offsets.TableFence{Unknown: true}
	case t.Position().Before(head.End):
		return offsets.TableFence{Position: head.End}
	}
	return offsets.TableFence{}
}
