package torture_test

import (
	"slices"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
)

// leave is a time in which a table may be published apart from the others. Only a
// fault begins one: ctcast's own state can end it, and no more.
type leave struct {
	// healed is when the fault ended, and over when the table was seen to have caught up.
	began, healed, over time.Time
}

// setApart gives tables a leave from now until they have caught up after healed is called.
func setApart(tables ...*table) (healed func()) {
	leaves := make([]*leave, len(tables))
	for i, t := range tables {
		leaves[i] = &leave{began: time.Now().Truncate(time.Millisecond)} // as Kafka's times are
		t.leaves = append(t.leaves, leaves[i])
	}
	return func() {
		for _, l := range leaves {
			l.healed = time.Now()
		}
	}
}

// endLeaves reports whether all of the pipeline's leaves are over.
func (p *pipeline) endLeaves() (allOver bool) {
	allOver = true
	for _, t := range p.tables {
		for _, l := range t.leaves {
			if l.over.IsZero() && !l.healed.IsZero() && p.watch.workingSince(l.healed) && p.watch.flows(t.name) {
				l.over = time.Now()
			}
			allOver = allOver && !l.over.IsZero()
		}
	}
	return allOver
}

// onLeave goes by when an event was published, as a table that falls behind takes
// earlier commits with it.
func (p *pipeline) onLeave(name string, e harness.Event) bool {
	t := p.tables[slices.IndexFunc(p.tables, func(t *table) bool { return t.name == name })]
	at := e.Record.Timestamp
	return slices.ContainsFunc(t.leaves, func(l *leave) bool { return !at.Before(l.began) && !at.After(l.over) })
}
