package replay

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/cut"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// reader gathers events into batches.
type reader struct {
	client *topicreader.Client
	each   func(*Batch) error
	limit  int
	cuts   bool
	until  Offsets
	logger *slog.Logger
	// warned has what the logger has been told.
	warned []warning
	// places are those of the last batch, by table ID.
	places map[string]place
	// lacksCut says that the last batch had none.
	lacksCut bool

	events []*topicreader.Event
	bytes  int
}

type warning struct{ message, table string }

// pass is one reading of the topics up to their ends, or to the last cut in them.
type pass struct {
	tables []*topicreader.Table
	// from has the verified cursor of each table.
	from []topicreader.Cursor
	goal cut.Cut
	// allStarted says that no table is left out until the pipeline starts it.
	allStarted bool
}

func (r *reader) readToEnd(ctx context.Context, patterns []string) error {
	tables, waiting, err := r.client.Tables(ctx, patterns)
	if err != nil {
		return err
	}
	for _, name := range r.client.Outboxes() {
		r.warnOnce("a table is left out, as it is an outbox; read its messages with a Kafka consumer", name)
	}
	p := &pass{tables: tables, allStarted: len(waiting) == 0}
	p.from, err = r.resume(ctx, tables)
	if err != nil {
		return err
	}
	if r.cuts {
		p.goal = r.lastCut(tables)
	}
	for {
		more, err := r.readStretch(ctx, p)
		if err != nil || !more {
			return err
		}
	}
}

func (r *reader) lastCut(tables []*topicreader.Table) cut.Cut {
	at, last := cut.Lowest(tables)
	stopped := last != nil && (last.Paused || last.IsHeld() && !last.Hold.Load)
	if stopped {
		r.warnOnce("a table is held or paused, and the others wait at its position to stay consistent with it", last.Name)
	}
	return at
}

func (r *reader) warnOnce(message, table string) {
	if w := (warning{message, table}); !slices.Contains(r.warned, w) {
		r.warned = append(r.warned, w)
		r.logger.Warn(message, "table", table)
	}
}

// resume returns the verified cursor of each table.
func (r *reader) resume(ctx context.Context, tables []*topicreader.Table) ([]topicreader.Cursor, error) {
	stored := make([]topicreader.Cursor, len(tables))
	for i, t := range tables {
		stored[i] = r.places[t.ID()].Cursor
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

// readStretch hands over the batches up to the next cut, and reports whether the pass needs more.
func (r *reader) readStretch(ctx context.Context, p *pass) (more bool, _ error) {
	stored := maps.Clone(r.places)
	parts := make([][]*topicreader.Part, len(p.tables))
	for i, t := range p.tables {
		parts[i] = t.Unread(p.from[i])
		r.start(t, p.from[i], parts[i])
	}
	stretch, err := r.nextStretch(ctx, p, slices.Concat(parts...))
	if err != nil {
		return false, err
	}
	if err := stretch.Read(ctx, r.client, r.add); err != nil {
		return false, err
	}
	r.notePositions()
	last := &Batch{}
	commit := stretch.Reached(func(t *topicreader.Table) string { return r.places[t.ID()].Reached })
	if commit != "" && p.allStarted {
		if err := last.Cut.UnmarshalText([]byte(commit)); err != nil {
			return false, err
		}
	}
	worthBatch := len(r.events) > 0 || r.lacksCut && !last.Cut.IsZero()
	ends := map[string]topicreader.Cursor{}
	for i, t := range p.tables {
		end := t.Advance(p.from[i], parts[i])
		if p.from[i].Started() && t.NeedsStoring(stored[t.ID()].Cursor, end) {
			worthBatch = true
		}
		p.from[i], ends[t.ID()] = end, end
	}
	if !worthBatch {
		return stretch.More(), nil
	}
	return stretch.More(), r.flush(last, ends)
}

// start gives a table a place with an offset for every partition.
func (r *reader) start(t *topicreader.Table, from topicreader.Cursor, parts []*topicreader.Part) {
	at := place{Cursor: from, Reached: r.places[t.ID()].Reached}
	switch {
	case !from.Started():
		at = place{Cursor: t.Advance(from, parts), Reached: topicreader.StartOf(0)}
	case at.Reached == "":
		at.Reached = string(schema.PositionPrefix(t.Generation, t.Published))
	}
	r.places[t.ID()] = at
}

func (r *reader) nextStretch(ctx context.Context, p *pass, parts []*topicreader.Part) (*cut.Stretch, error) {
	for _, part := range parts {
		if r.until != nil {
			part.Until = r.until[part.Topic][part.Partition]
		}
		if part.Until > part.To {
			return nil, part.Table.At(part.Partition, part.Until, fmt.Errorf("topic %s ends before Config.Until, at offset %d, "+
				"so it has lost records or the offsets are another cluster's", part.Topic, part.To))
		}
	}
	// Cuts are about a batch apart, if events have a usual size.
	const eventBytes = 1 << 10
	events := int64(math.MaxInt64)
	if r.cuts {
		events = int64(max(1, r.limit/eventBytes))
	}
	return cut.Next(ctx, r.client, p.tables, parts, p.goal, events)
}

func (r *reader) add(event *topicreader.Event) error {
	if r.bytes >= r.limit {
		r.notePositions()
		if err := r.flush(&Batch{More: r.cuts}, r.reached()); err != nil {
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
		moved[id] = r.places[id].After(events[id])
	}
	return moved
}

// notePositions raises each table's Reached to its gathered events.
func (r *reader) notePositions() {
	greatest := map[*topicreader.Table]string{}
	for _, event := range r.events {
		greatest[event.Table] = max(greatest[event.Table], event.Source.Position)
	}
	for t, position := range greatest {
		at := r.places[t.ID()]
		at.Reached = max(at.Reached, position)
		r.places[t.ID()] = at
	}
}

// flush hands over the gathered events in a batch.
func (r *reader) flush(batch *Batch, moved map[string]topicreader.Cursor) error {
	for id, cursor := range moved {
		r.places[id] = place{Cursor: cursor, Reached: r.places[id].Reached}
	}
	batch.events, batch.Checkpoint = r.events, Checkpoint{maps.Clone(r.places)}
	r.events, r.bytes = nil, 0
	r.lacksCut = batch.Cut.IsZero()
	return r.each(batch)
}
