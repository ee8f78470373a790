package offsets

import "github.com/ctcast/ctcast/source"

// Wait asks the pipeline for a fence: a position that covers every commit made before the
// request. It names no table and changes none. Pipeline.Waits has the answer.
const Wait Action = "wait"

// Waits counts the requests for a fence, and has the newest answer. One fence answers all
// the requests that came before it was set.
//
// They are counted, since the offsets of a requests topic that is created again start afresh.
type Waits struct {
	Asked    int64 `json:"asked"`
	Answered int64 `json:"answered,omitempty"`
	// Fence is that of all tables. If Pipeline.PerTable, each has a Table.Fence instead.
	// The tables were listed and verified after it was set.
	Fence source.Position `json:"fence,omitzero"`
}

// TableFence is the newest fence of a table with a sequence of its own. It is zero if the
// table had passed that fence already, so that an idle table's record is not rewritten.
type TableFence struct {
	Position source.Position `json:"position,omitzero"`
	// Unknown says that the table was not being read when the fence was set.
	Unknown bool `json:"unknown,omitempty"`
}

// FenceOf returns the position that a table must reach to have published every commit
// made before the answered Waits. It is not known if another request is needed for that.
func (s *State) FenceOf(t *Table) (_ source.Position, known bool) {
	if s.Pipeline.PerTable {
		return t.Fence.Position, !t.Fence.Unknown
	}
	return s.Pipeline.Waits.Fence, true
}
