package consume

import (
	"slices"

	"github.com/ctcast/ctcast/source"
)

// Net returns the last event of each key, each in the place of its key's first,
// as Fill leaves it. Events without a key are all kept.
func Net(events []*Event) []*Event {
	type key struct{ topic, raw string }
	net, places := make([]*Event, 0, len(events)), make(map[key]int, len(events))
	for _, event := range events {
		k := key{event.Table.Topic, event.RawKey}
		if place, seen := places[k]; seen && event.RawKey != "" {
			net[place] = Fill(event, net[place])
			continue
		}
		places[k] = len(net)
		net = append(net, event)
	}
	return net
}

// Fill returns event with the values that it lacks taken from the earlier event
// of its key. After a delete they are NULL. It changes neither argument.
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
		if j := IndexOf(earlier.Columns, event.Columns[i].Field); j >= 0 && earlier.Op != source.Delete {
			row[i] = earlier.Row()[j]
			// A value cannot be read as another type, so it stays unknown.
			if was, is := earlier.Columns[j], event.Columns[i]; was.Kind != is.Kind || was.Scale != is.Scale {
				row[i] = source.Value{State: source.Unavailable}
			}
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

// Lacks reports whether a value of the event's Row is unavailable.
func (e *Event) Lacks() bool {
	return slices.ContainsFunc(e.Row(), func(v source.Value) bool { return v.State == source.Unavailable })
}
