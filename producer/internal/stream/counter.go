package stream

import (
	"maps"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// counter numbers the events of the source transaction that a window has reached.
type counter struct {
	commit  source.Position
	total   int64
	byTable map[string]int64
	// cuts are where earlier batches left transactions halfway.
	cuts []tables.Cut
}

func newCounter(at source.Position, cuts []tables.Cut) counter {
	c := counter{byTable: map[string]int64{}, cuts: cuts}
	c.enter(at)
	return c
}

func (c *counter) enter(commit source.Position) {
	c.commit, c.total = commit, 0
	clear(c.byTable)
	for _, cut := range c.cuts {
		if cut.At.SameCommit(commit) {
			c.total = max(c.total, cut.Counts.Total)
			maps.Copy(c.byTable, cut.Counts.ByTopic)
		}
	}
}

// orderOf returns the number of events that precede the next one.
func (c *counter) orderOf(at source.Position, tableID string) event.Ordinals {
	if !at.SameCommit(c.commit) {
		c.enter(at)
	}
	return event.Ordinals{Total: c.total, OfTable: c.byTable[tableID]}
}

func (c *counter) add(tableID string, events int64) {
	c.total += events
	c.byTable[tableID] += events
}

// countsAt returns what to store with a position.
func (c *counter) countsAt(at source.Position) *offsets.Counts {
	if !at.InsideCommit() || !at.SameCommit(c.commit) {
		return nil
	}
	return &offsets.Counts{Total: c.total, ByTopic: maps.Clone(c.byTable)}
}
