package topicreader

import (
	"slices"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Net returns the last event of each key, completed by Fill, in the order in which
// the keys first occur. It keeps every event without a key. It also keeps an earlier
// event if the next lacks one of its values and that column's type has changed.
func Net(events []*Event) []*Event {
	type key struct{ topic, origin, raw string }
	net := make([]*Event, 0, len(events))
	places := make(map[key]int, len(events))
	for _, event := range events {
		k := key{event.Table.Topic, event.Table.Share.Origin, event.RawKey}
		place, seen := places[k]
		if seen && event.RawKey != "" && !needsRetyped(event, net[place]) {
			net[place] = Fill(event, net[place])
			continue
		}
		places[k] = len(net)
		net = append(net, event)
	}
	return net
}

// Fill returns event with its unavailable values taken from the earlier event of its
// key. They become NULL if that is nil or a delete. Fill changes neither argument.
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
	filled.Message = &message
	if event.Op == source.Delete {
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

// needsRetyped reports whether event lacks a value that earlier has, but in another type.
func needsRetyped(event, earlier *Event) bool {
	for i, value := range event.Row() {
		if value.State != source.Unavailable {
			continue
		}
		column := &event.Columns[i]
		j := supplierOf(earlier, column)
		if j < 0 {
			continue
		}
		if former := &earlier.Columns[j]; former.Kind != column.Kind || former.Scale != column.Scale {
			return true
		}
	}
	return false
}

// Lacks reports whether a value of the event's Row is unavailable.
func (e *Event) Lacks() bool {
	return slices.ContainsFunc(e.Row(), func(v source.Value) bool { return v.State == source.Unavailable })
}
