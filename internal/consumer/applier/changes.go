package applier

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// changesOf turns events of one table and schema version into the rows that a mode
// stores. It returns as rest the events that must wait for the next Apply.
func changesOf(mode target.Mode, events []*topicreader.Event) (changes []target.Change, rest []*topicreader.Event, err error) {
	switch mode {
	case target.Log:
		changes, err = logged(events)
		return changes, nil, err
	case target.History:
		return versions(events)
	default:
		return latest(events), nil, nil
	}
}

// latest returns the net change of each key.
func latest(events []*topicreader.Event) []target.Change {
	net := topicreader.Net(events)
	changes := make([]target.Change, len(net))
	for i, event := range net {
		changes[i] = changeOf(event, event.Row())
		changes[i].Delete = event.Op == source.Delete
	}
	return changes
}

func changeOf(event *topicreader.Event, row source.Row) target.Change {
	return target.Change{Row: row, Partition: event.Partition, Offset: event.Offset}
}

// opBefore marks the old row of an update. Without a key, only that tells which row changed.
const opBefore source.Op = 'b'

// logged returns a row for each event, and two for an update.
func logged(events []*topicreader.Event) ([]target.Change, error) {
	changes := make([]target.Change, 0, len(events))
	add := func(event *topicreader.Event, op source.Op, image source.Row) error {
		row := slices.Concat(image, source.Row{text(event.Source.Position), text(string(op)), moment(event.Source.CommitTime), {}})
		var unavailable []string
		for i := range image {
			if row[i].State == source.Unavailable {
				row[i] = source.Value{}
				unavailable = append(unavailable, event.Columns[i].Name)
			}
		}
		if unavailable != nil {
			names, err := json.Marshal(unavailable)
			if err != nil {
				return err
			}
			row[len(row)-1] = text(string(names))
		}
		changes = append(changes, changeOf(event, row))
		return nil
	}
	for _, event := range events {
		if event.Op == source.Update && event.Before != nil {
			if err := add(event, opBefore, event.Before); err != nil {
				return nil, err
			}
		}
		if err := add(event, event.Op, event.Row()); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// These are the indexes of two history columns, counted from the end of a row.
const (
	validToFromEnd = 3
	currentFromEnd = 2
)

// versions returns a history row for each event. Each row closes the one before it of
// its key, and a key's first row has the target close the stored one. Only that first
// row can take missing values from the target, so versions stops at any later event
// that still lacks some, and returns it with the events after it as rest.
func versions(events []*topicreader.Event) (changes []target.Change, rest []*topicreader.Event, err error) {
	type newest struct {
		event *topicreader.Event
		row   source.Row
		began time.Time
	}
	changes = make([]target.Change, len(events))
	open := make(map[string]newest, len(events))
	for i, event := range events {
		earlier, follows := open[event.RawKey]
		began := event.Source.CommitTime
		if began.Before(earlier.began) { // A clock stepped back, or the earlier event is a snapshot row.
			began = earlier.began
		}
		from := moment(began)
		if follows {
			event = topicreader.Fill(event, earlier.event)
			if event.Lacks() {
				return changes[:i], events[i:], nil
			}
			earlier.row[len(earlier.row)-validToFromEnd] = from
			earlier.row[len(earlier.row)-currentFromEnd] = flag(false)
		} else if event.Op == source.Create {
			// The stored version is a delete, whose values were another row's.
			event = topicreader.Fill(event, nil)
		}
		row := slices.Concat(event.Row(), source.Row{text(event.Source.Position), from, {}, flag(true), flag(event.Op == source.Delete)})
		changes[i] = changeOf(event, row)
		open[event.RawKey] = newest{event, row, began}
		changes[i].Supersedes = !follows
		if event.Source.Position == "" {
			return nil, nil, changes[i].Refuse("", fmt.Errorf("%w: a tombstone without a position has no place in a history", schema.ErrForeign))
		}
	}
	return changes, nil, nil
}

func text(s string) source.Value { return source.Value{State: source.Present, Bytes: []byte(s)} }

func moment(t time.Time) source.Value {
	return source.Value{State: source.Present, Int: t.Unix(), Nanos: int32(t.Truncate(time.Millisecond).Nanosecond())}
}

func flag(set bool) source.Value {
	if set {
		return source.Value{State: source.Present, Int: 1}
	}
	return source.Value{State: source.Present}
}
