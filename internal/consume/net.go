package consume

import (
	"slices"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Net returns the last event of each key, each in the place of its key's first,
// as Fill leaves it. Events without a key are all kept, and so is one that has,
// as another type, a value which the next lacks.
func Net(events []*Event) []*Event {
	type key struct{ topic, raw string }
	net, places := make([]*Event, 0, len(events)), make(map[key]int, len(events))
	for _, event := range events {
		k := key{event.Table.Topic, event.RawKey}
		if place, seen := places[k]; seen && event.RawKey != "" && !needsRetyped(event, net[place]) {
			net[place] = Fill(event, net[place])
			continue
		}
		places[k] = len(net)
		net = append(net, event)
	}
	return net
}

// Fill returns event with the values that it lacks taken from the earlier event
// of its key. After a delete or none they are NULL. It changes neither argument.
func Fill(event, earlier *Event) *Event {
	if !event.Lacks() {
		return event
	}
	row := slices.Clone(event.Row())
	for i := range row {
		if row[i].State != source.Unavailable {
			continue
		}
		row[i] = source.Value{}
		if j := supplierOf(earlier, &event.Columns[i]); j >= 0 {
			row[i] = earlier.Row()[j]
		}
	}
	filled, message := *event, *event.Message
	if filled.Message = &message; event.Op == source.Delete {
		message.Before = row
	} else {
		message.After = row
	}
	return &filled
}

// supplierOf returns where an earlier event has a column's value, or -1.
func supplierOf(earlier *Event, column *schema.Column) int {
	if earlier == nil || earlier.Op == source.Delete {
		return -1
	}
	return IndexOf(earlier.Columns, column.Field)
}

func needsRetyped(event, earlier *Event) bool {
	for i, value := range event.Row() {
		if value.State != source.Unavailable {
			continue
		}
		is := &event.Columns[i]
		if j := supplierOf(earlier, is); j >= 0 && (earlier.Columns[j].Kind != is.Kind || earlier.Columns[j].Scale != is.Scale) {
			return true
		}
	}
	return false
}

// Lacks reports whether a value of the event's Row is unavailable.
func (e *Event) Lacks() bool {
	return slices.ContainsFunc(e.Row(), func(v source.Value) bool { return v.State == source.Unavailable })
}
