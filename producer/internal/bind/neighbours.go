package bind

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// Neighbours keeps a table off a topic that another pipeline of the same cluster has, and in a
// shared topic off an origin.
//
// A pipeline makes its own records visible before it reads its neighbours'. So of two
// that want a topic at once, wherever they run, at least one sees the other.
type Neighbours struct {
	names  func() []string
	client *kgo.Client
	// makeVisible returns once readers can see all that the pipeline has planned.
	makeVisible func(context.Context) error
	// uncontested has, for each table, an ID that no neighbour had once the table's record did.
	uncontested map[*tables.Table]string
}

// NewNeighbours takes what returns the names of the other pipelines.
func NewNeighbours(names func() []string, client *kgo.Client, makeVisible func(context.Context) error) *Neighbours {
	return &Neighbours{names: names, client: client, makeVisible: makeVisible, uncontested: map[*tables.Table]string{}}
}

// yield holds each table that is new to a topic which a neighbour has, and returns the others.
func (n *Neighbours) yield(ctx context.Context, chosen []tables.Choice) (free []tables.Choice, _ error) {
	isNew := func(c tables.Choice) bool {
		return c.Table.Record().ValueSchemaID == 0 && n.uncontested[c.Table] != c.Table.ID()
	}
	if !slices.ContainsFunc(chosen, isNew) || len(n.names()) == 0 {
		return chosen, nil
	}
	if err := n.makeVisible(ctx); err != nil {
		return nil, err
	}
	occupants, err := n.occupants(ctx)
	if err != nil {
		return nil, fault.FromKafka(err)
	}
	for _, c := range chosen {
		t := c.Table
		if clash := occupants.Clash(t.TopicName(), t.Topic().Share()); clash != nil && isNew(c) {
			t.Stream().Hold(fault.Holdf("it would share %s with %s; give one of them another `%s` under table-settings or another topic-prefix, "+
				"and run `ctcast offsets reset` for that table%s", clash.What, clash.With, clash.Setting, clash.Alternative(t)))
			continue
		}
		n.uncontested[t] = t.ID()
		free = append(free, c)
	}
	return free, nil
}

// occupants returns the neighbours' tables.
func (n *Neighbours) occupants(ctx context.Context) (*tables.Occupants, error) {
	occupants := tables.NewOccupants(nil)
	for _, name := range n.names() {
		state, err := statelog.Read(ctx, n.client, name)
		// One that cannot run must not stop the others.
		if errors.Is(err, statelog.ErrNoState) || errors.Is(err, statelog.ErrDamaged) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("cannot see which topics pipeline %q has: %w", name, err)
		}
		for _, t := range state.Tables {
			for _, topic := range append(t.Topics(), t.Topic) {
				if !t.Deselected {
					occupants.Add(fmt.Sprintf("table %q of pipeline %q", t.Name, name), topic, t.Share)
				}
			}
		}
	}
	return occupants, nil
}
