package replay

import (
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Batch is a sequence of events, which the caller may keep. Unless it has a Cut, it may
// end inside a source transaction. An empty batch only brings a newer checkpoint or a Cut.
type Batch struct {
	// Checkpoint is where to resume after this batch.
	Checkpoint Checkpoint
	// Cut is the source commit at which all tables stand after this batch. It is zero
	// without Config.Cuts, and when that is not known, as during a table's snapshot.
	Cut source.Position
	// More says, with Config.Cuts, that the batch ended only to bound its memory. Apply
	// the next one in the same transaction.
	More   bool
	events []*topicreader.Event
}

// Events returns every event. The events of one key are in log order. A delete
// and its tombstone are one event.
func (b *Batch) Events() []Event { return public(b.events) }

// Net returns the last event of each key, and every event of a table without a key.
// Treat a delete as "remove if present" and the rest as "insert or update". A
// value is Unavailable only if no event of the batch supplied it: keep what you have.
//
// Apply the events in order. A key comes twice if its later event lacks a value
// that the earlier one has, and that column's type changed between them.
func (b *Batch) Net() []Event { return public(topicreader.Net(b.events)) }

func public(events []*topicreader.Event) []Event {
	list := make([]Event, len(events))
	for i, e := range events {
		list[i] = Event{Message: e.Message, Table: e.Table.Name, Partition: e.Partition, Offset: e.Offset}
	}
	return list
}

// Event is one change or snapshot row.
//
// If compaction has removed a delete and kept its tombstone, the event is still a
// delete. Its Before then has only the key, and its Source has only the position
// and, in place of the commit time, the time at which it was published.
type Event struct {
	*schema.Message
	// Table is the table's current name, as schema.table.
	Table     string
	Partition int32
	Offset    int64
}

// Get returns a column and its value after the event, or before a delete. A
// column that the table did not have at the time is NULL, and its Kind is zero.
func (e Event) Get(name string) (schema.Column, source.Value) {
	i := slices.IndexFunc(e.Columns, func(c schema.Column) bool { return c.Name == name })
	switch {
	case i < 0:
		return schema.Column{}, source.Value{}
	case e.Op == source.Delete:
		return e.Columns[i], e.Before[i]
	}
	return e.Columns[i], e.After[i]
}
