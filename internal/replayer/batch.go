package replayer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/consume"
	"github.com/ctcast/ctcast/internal/target"
)

// applyBytes is the memory that events may hold before they go to the target.
// As much again is gathered while that goes on.
const applyBytes = 8 << 20

// batch is one transaction of the target.
type batch struct {
	*pass
	tx target.Tx
	// loads has the tables that take part.
	loads   map[*lane]*target.TableLoad
	sawLoad bool

	// gathered holds each table's events, in runs of one schema version.
	gathered map[*lane][][]*consume.Event
	bytes    int
	// applying, unless nil, will have the outcome of the write under way.
	applying chan error
}

// commitBatch applies the parts up to a cut, or whole if that is zero.
func (p *pass) commitBatch(ctx context.Context, parts []*consume.Part, end cut) error {
	b := &batch{pass: p, loads: map[*lane]*target.TableLoad{}, gathered: map[*lane][][]*consume.Event{}}
	from := map[target.Name]target.Progress{}
	for _, l := range p.lanes {
		for _, part := range l.parts {
			if !end.isZero() && l.flows() {
				part.Before = end.in(l)
			}
		}
		if l.hasWork() {
			b.loads[l], from[l.name] = &target.TableLoad{Name: l.name}, l.stored
		}
	}
	if len(from) == 0 {
		return nil
	}
	var err error
	if b.tx, err = p.store.Begin(ctx, from); err != nil {
		return err
	}
	// A rollback that fails leaves nothing behind either, once the connection goes.
	defer func() { _ = b.tx.Rollback(context.WithoutCancel(ctx)) }()
	if err := b.fill(ctx, parts); err != nil {
		return err
	}
	return b.commit(ctx, end)
}

func (b *batch) fill(ctx context.Context, parts []*consume.Part) error {
	for _, l := range b.lanes {
		if l.isNew() {
			if err := b.create(ctx, l); err != nil {
				return l.explain(err, nil)
			}
		}
	}
	lanes := b.lanesByTable()
	err := b.client.Read(ctx, parts, func(event *consume.Event) error {
		if b.gather(lanes[event.Table], event); b.bytes < applyBytes {
			return nil
		}
		return b.startApply(ctx)
	})
	if err == nil {
		err = b.startApply(ctx)
	}
	if failed := b.awaitApply(); failed != nil {
		return failed
	}
	return err
}

func (b *batch) create(ctx context.Context, l *lane) error {
	if l.clear {
		if err := b.tx.Clear(ctx, l.name); err != nil {
			return err
		}
	}
	table, err := b.shapes.of(l, l.KeyColumns, l.Columns, b.History)
	if err != nil {
		return err
	}
	return b.tx.Apply(ctx, table, nil)
}

func (b *batch) gather(l *lane, event *consume.Event) {
	runs := b.gathered[l]
	if len(runs) == 0 || versionOf(runs[len(runs)-1][0].Columns) != versionOf(event.Columns) {
		runs = append(runs, nil)
		b.gathered[l] = runs
	}
	runs[len(runs)-1] = append(runs[len(runs)-1], event)
	b.bytes += event.Bytes
	b.sawLoad = b.sawLoad || l.startsLoad(event)
}

// startApply writes what was gathered in the background, after the write before it.
func (b *batch) startApply(ctx context.Context) error {
	if err := b.awaitApply(); err != nil {
		return err
	}
	gathered, outcome := b.gathered, make(chan error, 1)
	b.gathered, b.bytes, b.applying = map[*lane][][]*consume.Event{}, 0, outcome
	go func() { outcome <- b.apply(ctx, gathered) }()
	return nil
}

func (b *batch) awaitApply() error {
	if b.applying == nil {
		return nil
	}
	err := <-b.applying
	b.applying = nil
	return err
}

func (b *batch) apply(ctx context.Context, gathered map[*lane][][]*consume.Event) error {
	for _, l := range b.lanes {
		for _, events := range gathered[l] {
			if err := b.applyRun(ctx, l, events); err != nil {
				return l.explain(err, events[0])
			}
		}
	}
	return nil
}

func (b *batch) applyRun(ctx context.Context, l *lane, events []*consume.Event) error {
	table, err := b.tableFor(l, events, b.ReplaceInvalidText)
	if err != nil {
		return err
	}
	load := b.loads[l]
	load.Events += int64(len(events))
	for _, event := range events {
		load.Position = max(load.Position, event.Source.Position)
	}
	for len(events) > 0 && err == nil {
		var changes []target.Change
		if changes, events, err = changesOf(table.Mode, events); err == nil {
			count(load, changes)
			err = b.tx.Apply(ctx, table, changes)
		}
	}
	return err
}

func count(load *target.TableLoad, changes []target.Change) {
	for i := range changes {
		if changes[i].Delete {
			load.Deleted++
		} else {
			load.Written++
		}
	}
}

// explain adds the place at which writing stopped: that of a refused value, or
// else of the first event that was being written, or else the table's next.
func (l *lane) explain(err error, first *consume.Event) error {
	if _, placed := errors.AsType[*target.ValueError](err); placed {
		return fmt.Errorf("table %q, %w", l.Name, err)
	}
	if first != nil {
		return l.At(first.Partition, first.Offset, err)
	}
	return l.At(l.parts[0].Partition, l.parts[0].From, err)
}

// positionOf returns the greatest position that a table has once the batch is in.
func (b *batch) positionOf(l *lane) (position string) {
	if !l.clear {
		position = l.stored.Position
	}
	if load := b.loads[l]; load != nil {
		position = max(position, load.Position)
	}
	return position
}

func (b *batch) commit(ctx context.Context, end cut) error {
	load := target.Load{Pipeline: b.Pipeline, Time: time.Now().UTC(), Cut: b.reached(end)}
	moved := false
	for _, l := range slices.SortedFunc(maps.Keys(b.loads), func(a, b *lane) int { return strings.Compare(a.Topic, b.Topic) }) {
		progress, err := l.progress(l.Advance(l.from, l.parts), b.positionOf(l))
		if err != nil {
			return err
		}
		moved = moved || l.moved()
		b.loads[l].Progress = progress
		load.Tables = append(load.Tables, *b.loads[l])
	}
	if !moved {
		return nil
	}
	if b.stillValid != nil {
		if err := b.stillValid(); err != nil {
			return err
		}
	}
	if err := b.tx.Commit(ctx, load); err != nil {
		return err
	}
	b.committed(load)
	return nil
}

func (b *batch) committed(load target.Load) {
	var events int64
	for l, table := range b.loads {
		l.from = l.Advance(l.from, l.parts)
		l.kept = l.from
		l.stored, l.clear, b.rebuilt[l.name] = table.Progress, false, true
		events += table.Events
		b.summary.Written += table.Written
		b.summary.Deleted += table.Deleted
	}
	b.summary.Batches++
	b.summary.Events += events
	b.summary.Cut = load.Cut
	b.Logger.Info("batch committed", "tables", len(load.Tables), "events", events, "cut", load.Cut)
}
