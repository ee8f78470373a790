package replay

import (
	"slices"

	"github.com/ctcast/ctcast/internal/consume"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Batch is a run of events, which is the caller's to keep. It may end inside a
// source transaction. Now and then it is empty, and only renews the checkpoint.
type Batch struct {
	// Checkpoint is the place after the batch.
	Checkpoint Checkpoint
	events     []*consume.Event
}

// Events returns every event. Those of one key are in the order of the log. A
// delete and its tombstone are one event.
func (b *Batch) Events() []Event { return public(b.events) }

// Net returns the last event of each key, and every event of tables without one.
// Treat a delete as "remove if present" and the rest as "insert or update". A
// value is Unavailable only if no event of the batch supplied it: keep what you have.
// Apply them in order: a key comes twice if the batch supplied it as another type.
func (b *Batch) Net() []Event { return public(consume.Net(b.events)) }

func public(events []*consume.Event) []Event {
	list := make([]Event, len(events))
	for i, e := range events {
		list[i] = Event{Message: e.Message, Table: e.Table.Name, Partition: e.Partition, Offset: e.Offset}
	}
	return list
}

// Event is one change or snapshot row. A tombstone that compaction has left
// alone is a delete whose Before has only the key, and whose Source has only the
// position and, as the commit time, when it was published.
type Event struct {
	*schema.Message
	// Table is the present schema.table.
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
