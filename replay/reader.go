package replay

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/source"
)

// reader gathers events into batches.
type reader struct {
	client *topicreader.Client
	each   func(*Batch) error
	limit  int
	logger *slog.Logger
	// outboxes are those that the logger has been told of.
	outboxes []string
	// cursors are those of the last batch, by topic.
	cursors map[string]topicreader.Cursor

	events []*topicreader.Event
	bytes  int
}

func (r *reader) readToEnd(ctx context.Context, patterns []string) error {
	tables, _, err := r.client.Tables(ctx, patterns)
	if err != nil {
		return err
	}
	r.reportOutboxes()
	from, err := r.resume(ctx, tables)
	if err != nil {
		return err
	}
	var all []*topicreader.Part
	stored := maps.Clone(r.cursors)
	parts := make([][]*topicreader.Part, len(tables))
	for i, t := range tables {
		parts[i] = t.Unread(from[i])
		all = append(all, parts[i]...)
		r.cursors[t.ID()] = start(t, from[i], parts[i])
	}
	if err := r.client.Read(ctx, all, r.add); err != nil {
		return err
	}
	ends := map[string]topicreader.Cursor{}
	worthBatch := len(r.events) > 0
	for i, t := range tables {
		ends[t.ID()] = t.Advance(from[i], parts[i])
		if from[i].Started() && t.NeedsStoring(stored[t.ID()], ends[t.ID()]) {
			worthBatch = true
		}
	}
	if !worthBatch {
		return nil
	}
	return r.flush(ends)
}

func (r *reader) reportOutboxes() {
	for _, name := range r.client.Outboxes() {
		if !slices.Contains(r.outboxes, name) {
			r.outboxes = append(r.outboxes, name)
			r.logger.Warn("a table is left out, as it is an outbox; read its messages with a Kafka consumer", "table", name)
		}
	}
}

// resume returns the verified cursor of each table.
func (r *reader) resume(ctx context.Context, tables []*topicreader.Table) ([]topicreader.Cursor, error) {
	stored := make([]topicreader.Cursor, len(tables))
	for i, t := range tables {
		stored[i] = r.cursors[t.ID()]
	}
	from, err := r.client.Resume(ctx, tables, stored)
	if err != nil {
		return nil, err
	}
	for i, t := range tables {
		if stored[i].Started() && !from[i].Started() {
			return nil, source.Errorf(ErrLost, "table %q has no key and has been loaded again, so its new rows replace the events that were read", t.Name)
		}
	}
	return from, nil
}

// start returns a table's cursor with an offset for every partition.
func start(t *topicreader.Table, from topicreader.Cursor, parts []*topicreader.Part) topicreader.Cursor {
	if from.Started() {
		return from
	}
	return t.Advance(from, parts)
}

func (r *reader) add(event *topicreader.Event) error {
	if r.bytes >= r.limit {
		if err := r.flush(r.reached()); err != nil {
			return err
		}
	}
	r.events = append(r.events, event)
	r.bytes = r.bytes + event.Bytes
	return nil
}

// reached returns the cursor after the gathered events, for each table that has any.
func (r *reader) reached() map[string]topicreader.Cursor {
	events := map[string][]*topicreader.Event{}
	for _, event := range r.events {
		events[event.Table.ID()] = append(events[event.Table.ID()], event)
	}
	moved := map[string]topicreader.Cursor{}
	for id := range events {
		moved[id] = r.cursors[id].After(events[id])
	}
	return moved
}

func (r *reader) flush(moved map[string]topicreader.Cursor) error {
	maps.Copy(r.cursors, moved)
	batch := &Batch{events: r.events, Checkpoint: Checkpoint{maps.Clone(r.cursors)}}
	r.events, r.bytes = nil, 0
	return r.each(batch)
}
