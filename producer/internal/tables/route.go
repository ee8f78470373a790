package tables

import "github.com/ctcast/ctcast/offsets"

// Route is one topic of an outbox. Its ends are kept as a Topic's are.
type Route struct {
	t     *Table
	topic string
}

// To returns the table's route to a topic.
func (r Routes) To(topic string) Route { return Route{r.t, topic} }

// Table returns the outbox.
func (r Route) Table() *Table { return r.t }

// Topic returns the topic's name.
func (r Route) Topic() string { return r.topic }

func (r Route) id() string { return offsets.TableID(r.topic, r.t.record.OutboxOrigin()) }

// SetEnds records how the outbox's messages end in the whole topic.
func (r Route) SetEnds(ends offsets.Ends) {
	route, _ := r.t.Routes().Of(r.topic)
	route.Ends = ends
	r.t.edit().Outbox.SetRoute(r.topic, route)
	r.t.plan.dropCarried(r.id())
}

// Grow is as in Topic.
func (r Route) Grow(partition int32, end offsets.End, added int64) {
	r.t.grow(r.id(), r.t.record.Outbox.Routes[r.topic].Ends, partition, end, added)
}

// foldEnds moves the ends that a pipeline's record carries into the table's.
func (r Routes) foldEnds(pipeline offsets.Pipeline) {
	state := &offsets.State{Pipeline: pipeline}
	for topic := range r.t.record.Outbox.Routes {
		if route := r.To(topic); pipeline.Ends[route.id()] != nil {
			route.SetEnds(state.EndsOf(r.t.record.PartIn(topic)))
		}
	}
}

// RiseAbove makes the table's next messages outrank those of a generation that a topic has.
func (r Routes) RiseAbove(generation uint32) {
	if generation > r.t.record.Generation {
		r.t.edit().Generation = generation + 1
	}
}
