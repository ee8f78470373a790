package offsets

import (
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/schema"
)

// outboxTopic cannot be the start of a real topic's name.
const outboxTopic = "(outbox) "

// OutboxTopic returns the Topic of an outbox table, which has no topic of its own. The
// origin tells its messages from others, and is the topic that the table would have had.
func OutboxTopic(origin string) string { return outboxTopic + origin }

// IsOutbox reports whether the table's inserts are published as messages, to the topics in Outbox.Routes.
func (t *Table) IsOutbox() bool { return strings.HasPrefix(t.Topic, outboxTopic) }

// OutboxOrigin is the inverse of OutboxTopic.
func (t *Table) OutboxOrigin() string { return strings.TrimPrefix(t.Topic, outboxTopic) }

// Topics returns the topics to which the table is published.
func (t *Table) Topics() []string {
	switch {
	case t.IsOutbox():
		return slices.Sorted(maps.Keys(t.Outbox.Routes))
	case t.Topicless():
		return nil
	}
	return []string{t.Topic}
}

// Outbox is what must not drift once an outbox table has sent messages.
type Outbox struct {
	Settings *schema.Outbox `json:"settings,omitempty"`
	// KeyForm and ValueForm describe the bytes of keys and values.
	KeyForm   string `json:"key_form,omitempty"`
	ValueForm string `json:"value_form,omitempty"`
	// Routes is keyed by topic.
	Routes map[string]Route `json:"routes,omitempty"`
}

// Route is a topic to which an outbox table sends messages. Others may write to it too.
type Route struct {
	// TopicID is empty while the topic is to be taken as it is found.
	TopicID    string `json:"topic_id,omitempty"`
	Partitions int    `json:"partitions,omitempty"`
	// Ends describe only the table's own messages, and may be out of date here: use State.EndsOf with PartIn.
	Ends Ends `json:"ends,omitzero"`
	// The table's Schemas say what these ids mean.
	KeySchemaID    int   `json:"key_schema_id,omitempty"`
	ValueSchemaIDs []int `json:"value_schema_ids,omitempty"`
}

// PartIn describes an outbox's messages in one of its topics as a table of a shared topic.
func (t *Table) PartIn(topic string) *Table {
	route := t.Outbox.Routes[topic]
	return &Table{
		Name: t.Name, Position: t.Position, Generation: t.Generation, Unstarted: t.Unstarted, Lost: t.Lost,
		Topic: topic, TopicID: route.TopicID, Share: Share{Origin: t.OutboxOrigin()}, Ends: route.Ends,
	}
}

// FindWriter is Find that also finds an outbox's part in a topic.
func (s *State) FindWriter(id string) *Table {
	for i := range s.Tables {
		for topic := range s.Tables[i].Outbox.Routes {
			if part := s.Tables[i].PartIn(topic); part.ID() == id {
				return part
			}
		}
	}
	return s.Find(id)
}

// SetRoute adds or replaces a route.
func (o *Outbox) SetRoute(topic string, route Route) {
	routes := make(map[string]Route, len(o.Routes)+1) // a new map, as copies of a record share the old one
	maps.Copy(routes, o.Routes)
	routes[topic] = route
	o.Routes = routes
}
