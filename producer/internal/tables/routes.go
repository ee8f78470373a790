package tables

import (
	"fmt"
	"log/slog"
	"maps"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/source"
)

// Routes is the part of an outbox table's record that describes the topics of its messages.
//
// A message whose topic is new stops the table before it. The table is Preparing until a
// refresh has made that topic and given it a new feed, and then catches up.
type Routes struct{ t *Table }

// Routes returns that part of the table's life.
func (t *Table) Routes() Routes { return Routes{t} }

// IsOutbox reports whether the table sends messages, and has no topic of its own.
func (t *Table) IsOutbox() bool { return t.record.IsOutbox() }

// Topics returns the topics to which the table is published.
func (t *Table) Topics() []string { return t.record.Topics() }

// Needed returns what the table's next message waits for, or nil.
func (r Routes) Needed() *feed.RouteNeeded { return r.t.stream.routeNeeded }

func (r Routes) await(need *feed.RouteNeeded) {
	r.t.stream.routeNeeded = need
	r.t.plan.RefreshSoon()
}

// Of returns the route to a topic, if the table has one.
func (r Routes) Of(topic string) (route offsets.Route, known bool) {
	route, known = r.t.record.Outbox.Routes[topic]
	return route, known
}

// OtherUse says what else a topic is for, or returns "" if a route may lead there.
// Several outbox tables may send to one topic.
func (r Routes) OtherUse(topic string) string {
	if use := r.t.plan.selector.Reserved()[kafka.CollisionKey(topic)]; use != "" {
		return "the topic of " + use
	}
	for _, other := range r.t.plan.tables {
		if kafka.CollisionKey(other.record.Topic) == kafka.CollisionKey(topic) {
			return fmt.Sprintf("the topic of table %q", other.Name())
		}
	}
	return ""
}

// Pin records a topic as it was found. Keys stay spread over the partitions that it had first.
func (r Routes) Pin(topic string, found kafka.Topic) {
	route, known := r.Of(topic)
	if !known {
		r.t.Announce(slog.LevelInfo, "outbox has a new route", slog.String("topic", topic))
	}
	route.TopicID = found.ID
	if route.Partitions == 0 || route.Partitions > found.Partitions {
		route.Partitions = found.Partitions
	}
	r.t.edit().Outbox.SetRoute(topic, route)
}

// Drop forgets an unpinned route whose topic is gone. The next message for it makes it again.
func (r Routes) Drop(topic string) {
	outbox := &r.t.edit().Outbox
	outbox.Routes = maps.Clone(outbox.Routes)
	delete(outbox.Routes, topic)
}

// unpin has the routes' topics and schemas taken as they are found next.
func (r Routes) unpin() {
	if !r.t.IsOutbox() {
		return
	}
	r.foldEnds(r.t.plan.pipeline)
	record := r.t.edit()
	for topic, route := range record.Outbox.Routes {
		record.Outbox.SetRoute(topic, offsets.Route{Partitions: route.Partitions})
	}
	record.Schemas = offsets.Schemas{}
	r.t.stream.routeNeeded = nil
}

func (r Routes) wantsOldRows() bool { return r.t.settings.Outbox != nil && r.t.settings.Outbox.OldRows }

// sendsOldRows says that the stream must wait, so that each key's old rows come before its new ones.
func (r Routes) sendsOldRows() bool { return r.t.IsOutbox() && r.t.record.Load != nil }

// forget is for a table that starts like a new one.
func (r Routes) forget() {
	r.unpin()
	r.t.edit().Outbox = offsets.Outbox{}
}

// SkipCommand returns the command that has the table go on after a position.
func (r Routes) SkipCommand(at source.Position) string {
	return fault.Command("offsets set --to "+at.String(), r.t.Name())
}

// gapRemedy ends the reason of a gap. An outbox is not loaded again, as that would repeat its messages.
func (r Routes) gapRemedy(onward string) string {
	return fmt.Sprintf("Messages may be missing, and only the application can insert them again: run %s to go on without them",
		fault.Command("offsets set --to "+onward, r.t.Name()))
}

// snapshotEffect starts the table again where it stands, and sends no row again. That ends any
// hold whose remedy is a snapshot, except one for a gap in the source.
func (r Routes) snapshotEffect(acceptSchema bool) effect {
	t := r.t
	return func() {
		t.edit().AcceptSchema = acceptSchema
		if t.record.Lost || t.Stream().heldForGap() || t.record.Missed != "" {
			t.Announce(slog.LevelWarn, "a snapshot sends no old rows of an outbox, so it cannot mend the gap")
			return
		}
		t.Stream().Stop()
		t.edit().Unstarted = true
		if !r.wantsOldRows() {
			t.Load().replace(nil)
		}
		r.unpin()
	}
}
