package harness

import (
	"encoding/json"
	"slices"
)

// Waited is what `ctcast wait --json` prints.
type Waited struct {
	Tables     []string
	Consistent bool
	Offsets    map[string]map[int32]int64
}

// Waited wants a `ctcast wait --json` to succeed, and returns what it printed.
func (e *Env) Waited(p *Process) (waited Waited) {
	e.t.Helper()
	e.must(json.Unmarshal([]byte(p.WantExit(0).Stdout), &waited), "read the output of wait")
	return waited
}

// Covered returns the events that lie before the offsets.
func (w Waited) Covered(log []Event) []Event {
	return slices.DeleteFunc(slices.Clone(log), func(e Event) bool { return e.Record.Offset >= w.Offsets[e.Record.Topic][e.Record.Partition] })
}
