package rig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/harness"
)

// WantDeleted compares the keys that have a delete event, and wants a tombstone after each.
func (r *Rig) WantDeleted(table string, want ...string) {
	r.T.Helper()
	var deleted []string
	log := r.Log(r.Topic(table))
	for i, event := range log {
		if event.Op != "d" {
			continue
		}
		deleted = append(deleted, event.Key.String())
		if i+1 == len(log) || log[i+1].String() != "tombstone "+event.Key.String() {
			r.T.Errorf("no tombstone follows %s", event)
		}
	}
	slices.Sort(deleted)
	if !slices.Equal(deleted, want) {
		r.T.Fatalf("the deleted keys of %s are %q, want %q", table, deleted, want)
	}
}

// WantOps compares the number of a table's events by operation, such as "r=10 u=1".
func (r *Rig) WantOps(table, want string) {
	r.T.Helper()
	counts := map[string]int{}
	for _, event := range r.Events(table) {
		counts[event.Op]++
	}
	var got []string
	for _, op := range []string{"r", "c", "u", "d"} {
		if counts[op] > 0 {
			got = append(got, fmt.Sprintf("%s=%d", op, counts[op]))
		}
	}
	if strings.Join(got, " ") != want {
		r.T.Fatalf("%s has the events %v, want %s", table, got, want)
	}
}

// WantNoRowLoadedTwice checks that no key has two snapshot events.
func (r *Rig) WantNoRowLoadedTwice(table string) {
	r.T.Helper()
	loaded := map[string]bool{}
	for _, event := range r.Events(table) {
		if event.Op != "r" {
			continue
		}
		if loaded[event.Key.String()] {
			r.T.Fatalf("%s of %s was loaded twice", event.Key, table)
		}
		loaded[event.Key.String()] = true
	}
}

// WantMirror checks that the table's topic, once compacted, has exactly the table's
// rows.
func (r *Rig) WantMirror(table string) {
	r.T.Helper()
	r.wantLogHas(r.Topic(table), r.TableLog(table), "SELECT * FROM "+table)
}

// WantTopicHas compares what a topic compacts to with a query, in the query's
// columns. It also wants the positions of each key to rise.
func (r *Rig) WantTopicHas(topic, query string) {
	r.T.Helper()
	r.wantLogHas(topic, r.Log(topic), query)
}

func (r *Rig) wantLogHas(topic string, log []harness.Event, query string) {
	r.T.Helper()
	newest := map[string]string{}
	for _, event := range log {
		if key := event.Key.String(); !event.Tombstone {
			if event.Position <= newest[key] {
				r.T.Fatalf("%s has position %s, after an event of its key with %s", event, event.Position, newest[key])
			}
			newest[key] = event.Position
		}
	}
	columns, missing := r.QueryAsText(query)
	var surplus []string
	for _, row := range harness.Rebuild(log) {
		shown := harness.Row{}
		for _, column := range columns {
			shown[column] = row[column]
		}
		if !missing[shown.String()] {
			surplus = append(surplus, shown.String())
		}
		delete(missing, shown.String())
	}
	if len(surplus)+len(missing) > 0 {
		slices.Sort(surplus)
		r.T.Fatalf("topic %s differs from %s\nonly in the topic: %.600s\nonly in the table: %.600s", topic, query, fmt.Sprint(surplus), fmt.Sprint(missing))
	}
}

// WantIDs expects one insert of each id from first to last, in order, and nothing else.
func (r *Rig) WantIDs(table string, first, last int) {
	r.T.Helper()
	events := r.Events(table)
	for i, event := range events {
		if id := event.After.Int("id"); event.Op != "c" || id != int64(first+i) {
			r.T.Fatalf("%s: event %d is %q of id %d, want an insert of %d", table, i, event.Op, id, first+i)
		}
	}
	if want := last - first + 1; len(events) != want {
		r.T.Fatalf("%s has %d events, want %d", table, len(events), want)
	}
}
