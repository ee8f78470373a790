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
	commit source.Position
	total  int64
	// ofTable counts for the table that came last, whose entry in others may be behind. Most
	// events thus need no map.
	table   string
	ofTable int64
	others  map[string]int64
	// cuts are where earlier batches left transactions halfway.
	cuts []tables.Cut
}

func newCounter(at source.Position, cuts []tables.Cut) counter {
	c := counter{others: map[string]int64{}, cuts: cuts}
	c.enter(at)
	return c
}

func (c *counter) enter(commit source.Position) {
	c.commit, c.total = commit, 0
	c.table, c.ofTable = "", 0
	clear(c.others)
	for _, cut := range c.cuts {
		if cut.At.SameCommit(commit) {
			c.total = max(c.total, cut.Counts.Total)
			maps.Copy(c.others, cut.Counts.ByTopic)
		}
	}
}

// orderOf returns the number of events that precede the next one.
func (c *counter) orderOf(at source.Position, tableID string) event.Ordinals {
	if !at.SameCommit(c.commit) {
		c.enter(at)
	}
	c.turnTo(tableID)
	return event.Ordinals{Total: c.total, OfTable: c.ofTable}
}

func (c *counter) add(tableID string, events int64) {
	c.turnTo(tableID)
	c.total += events
	c.ofTable += events
}

func (c *counter) turnTo(tableID string) {
	if tableID != c.table {
		events := c.byTable()[tableID]
		c.table, c.ofTable = tableID, events
	}
}

// byTable returns the counter's own map, brought up to date.
func (c *counter) byTable() map[string]int64 {
	if c.ofTable > 0 {
		c.others[c.table] = c.ofTable
	}
	return c.others
}

func (c *counter) clone() counter {
	clone := *c
	clone.others = maps.Clone(c.others)
	return clone
}

// countsAt returns what to store with a position.
func (c *counter) countsAt(at source.Position) *offsets.Counts {
	if !at.InsideCommit() || !at.SameCommit(c.commit) {
		return nil
	}
	return &offsets.Counts{Total: c.total, ByTopic: maps.Clone(c.byTable())}
}
