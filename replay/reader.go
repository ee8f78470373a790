package replay

import (
	"context"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/internal/consume"
)

// reader gathers events into batches.
type reader struct {
	client *consume.Client
	each   func(*Batch) error
	limit  int
	// cursors are those of the last batch, by topic.
	cursors map[string]consume.Cursor

	events []*consume.Event
	bytes  int
}

func (r *reader) readToEnd(ctx context.Context, patterns []string) error {
	tables, _, err := r.client.Look(ctx, patterns)
	if err != nil {
		return err
	}
	var all []*consume.Part
	parts := make([][]*consume.Part, len(tables))
	for i, t := range tables {
		if parts[i], err = t.Unread(r.cursors[t.Topic]); err != nil {
			return err
		}
		all = append(all, parts[i]...)
		r.cursors[t.Topic] = r.start(t, parts[i])
	}
	if err := r.client.Read(ctx, all, r.add); err != nil {
		return err
	}
	ends, due := map[string]consume.Cursor{}, len(r.events) > 0
	for i, t := range tables {
		ends[t.Topic] = t.Advance(r.cursors[t.Topic], parts[i])
		due = due || t.Aging(r.cursors[t.Topic], ends[t.Topic])
	}
	if !due {
		return nil
	}
	return r.flush(ends)
}

// start returns a table's cursor with an offset for every partition.
func (r *reader) start(t *consume.Table, parts []*consume.Part) consume.Cursor {
	stored := r.cursors[t.Topic]
	cursor := t.Advance(stored, parts)
	if stored.TopicID != "" {
		cursor.Seen = stored.Seen
	}
	return cursor
}

func (r *reader) add(event *consume.Event) error {
	if r.bytes >= r.limit {
		if err := r.flush(r.reached()); err != nil {
			return err
		}
	}
	r.events, r.bytes = append(r.events, event), r.bytes+event.Bytes
	return nil
}

// reached returns the cursors that the gathered events move.
func (r *reader) reached() map[string]consume.Cursor {
	moved := map[string]consume.Cursor{}
	for _, event := range r.events {
		cursor, ok := moved[event.Table.Topic]
		if !ok {
			cursor = r.cursors[event.Table.Topic]
			cursor.Offsets = slices.Clone(cursor.Offsets)
			moved[event.Table.Topic] = cursor
		}
		cursor.Offsets[event.Partition] = event.Next
	}
	return moved
}

func (r *reader) flush(moved map[string]consume.Cursor) error {
	maps.Copy(r.cursors, moved)
	batch := &Batch{events: r.events, Checkpoint: Checkpoint{maps.Clone(r.cursors)}}
	r.events, r.bytes = nil, 0
	return r.each(batch)
}
