package tables

import (
	"fmt"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// Occupants knows which tables have which topics, and so whether another can join them.
type Occupants struct {
	// Both are by kafka.CollisionKey, and byOrigin by the origin too.
	first    map[string]occupant
	byOrigin map[[2]string]occupant
}

type occupant struct {
	description, topic string
	shares             bool
}

// NewOccupants takes what some topics that no table may have are for, by their kafka.CollisionKey.
func NewOccupants(reserved map[string]string) *Occupants {
	o := &Occupants{first: map[string]occupant{}, byOrigin: map[[2]string]occupant{}}
	for key, use := range reserved {
		o.first[key] = occupant{description: use}
	}
	return o
}

// Add takes a table, and how a message should call it.
func (o *Occupants) Add(description, topic string, share offsets.Share) {
	key, added := kafka.CollisionKey(topic), occupant{description: description, topic: topic, shares: share.Shared()}
	if _, taken := o.first[key]; !taken || !added.shares {
		o.first[key] = added
	}
	o.byOrigin[[2]string{key, share.Origin}] = added
}

// Clash is why a table cannot have its place in a topic.
type Clash struct {
	// With describes the occupant. What is the topic, or the origin in it, that both would have.
	With, What string
	// Setting is the one under table-settings that parts them.
	Setting string
	// mayShare says that `shared-topic` would do as well.
	mayShare bool
}

// Clash returns nil if a table can have a place.
func (o *Occupants) Clash(topic string, share offsets.Share) *Clash {
	key := kafka.CollisionKey(topic)
	first, taken := o.first[key]
	switch {
	case !taken:
		return nil
	case !first.shares || !share.Shared() || first.topic != topic:
		return &Clash{With: first.description, What: "topic " + topic, Setting: "topic", mayShare: first.topic == topic}
	}
	if twin, taken := o.byOrigin[[2]string{key, share.Origin}]; taken {
		return &Clash{With: twin.description, What: fmt.Sprintf("the origin %q in topic %s", share.Origin, topic), Setting: "origin"}
	}
	return nil
}

// Alternative ends a message that has given the first remedy. Only a table whose settings
// name its topic can have been meant to share it.
func (c *Clash) Alternative(t *Table) string {
	if !c.mayShare || t.settings.Topic == "" {
		return ""
	}
	return ". Tables that are meant to share a topic all need `shared-topic: true` before their first event"
}

// occupantsBut returns the reserved topics, and those of all tables but one, which may be nil.
func (p *Plan) occupantsBut(except *Table) *Occupants {
	occupants := NewOccupants(p.selector.Reserved())
	for _, t := range p.tables {
		if t != except {
			t.occupy(occupants)
		}
	}
	return occupants
}

func (t *Table) occupy(o *Occupants) {
	for _, topic := range append(t.Topics(), t.record.Topic) {
		o.Add(fmt.Sprintf("table %q", t.Name()), topic, t.record.Share)
	}
}
