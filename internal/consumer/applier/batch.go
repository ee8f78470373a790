package applier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/cut"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/source"
)

// applyBytes is the memory that events may hold before they are written to the target.
// The next applyBytes are read while that write is under way.
const applyBytes = 8 << 20

// batch is one transaction of the target.
type batch struct {
	options  *Options
	shapes   shapes
	replicas []*replica
	tx       target.Tx
	// loads has an entry for each table that takes part.
	loads map[*replica]*target.TableLoad

	// gathered holds each table's events, in runs of one schema version.
	gathered map[*replica][][]*topicreader.Event
	bytes    int
	// applying, unless nil, will have the outcome of the write under way.
	applying chan error
}

// commitBatch applies a stretch of the topics.
func (p *pass) commitBatch(ctx context.Context, stretch *cut.Stretch) error {
	b := &batch{
		options: p.options, shapes: p.shapes, replicas: p.replicas,
		loads: map[*replica]*target.TableLoad{}, gathered: map[*replica][][]*topicreader.Event{},
	}
	from := map[target.Name]target.Progress{}
	for _, r := range p.replicas {
		if r.hasWork() {
			b.loads[r] = &target.TableLoad{Name: r.name}
			from[r.name] = r.stored
		}
	}
	if len(from) == 0 {
		return nil
	}
	var err error
	b.tx, err = p.store.Begin(ctx, from)
	if err != nil {
		return err
	}
	// If the rollback fails, the target drops the batch when the connection closes.
	defer func() { _ = b.tx.Rollback(context.WithoutCancel(ctx)) }()
	if err := b.fill(ctx, p.client, stretch); err != nil {
		return err
	}
	return p.commit(ctx, b, stretch)
}

// fill creates the new tables, and writes the stretch's events.
func (b *batch) fill(ctx context.Context, client *topicreader.Client, stretch *cut.Stretch) error {
	for _, r := range b.replicas {
		if r.isNew() {
			if err := b.create(ctx, r); err != nil {
				return r.explain(err, nil)
			}
		}
	}
	replicas := byTable(b.replicas)
	err := stretch.Read(ctx, client, func(event *topicreader.Event) error {
		b.gather(replicas[event.Table], event)
		if b.bytes < applyBytes {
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

func (b *batch) create(ctx context.Context, r *replica) error {
	if r.clear {
		if err := b.tx.Clear(ctx, r.name); err != nil {
			return err
		}
	}
	table, err := b.shapes.of(r, r.KeyColumns, r.Columns, b.options.History)
	if err != nil {
		return err
	}
	return b.tx.Apply(ctx, table, nil)
}

func (b *batch) gather(r *replica, event *topicreader.Event) {
	runs := b.gathered[r]
	if len(runs) == 0 || versionOf(runs[len(runs)-1][0].Columns) != versionOf(event.Columns) {
		runs = append(runs, nil)
		b.gathered[r] = runs
	}
	runs[len(runs)-1] = append(runs[len(runs)-1], event)
	b.bytes += event.Bytes
}

// startApply writes what was gathered in the background, after the write before it.
func (b *batch) startApply(ctx context.Context) error {
	if err := b.awaitApply(); err != nil {
		return err
	}
	gathered := b.gathered
	outcome := make(chan error, 1)
	b.gathered = map[*replica][][]*topicreader.Event{}
	b.bytes = 0
	b.applying = outcome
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

func (b *batch) apply(ctx context.Context, gathered map[*replica][][]*topicreader.Event) error {
	for _, r := range b.replicas {
		for _, events := range gathered[r] {
			if err := b.applyRun(ctx, r, events); err != nil {
				return r.explain(err, events[0])
			}
		}
	}
	return nil
}

func (b *batch) applyRun(ctx context.Context, r *replica, events []*topicreader.Event) error {
	table, err := b.tableFor(r, events)
	if err != nil {
		return err
	}
	load := b.loads[r]
	load.Events += int64(len(events))
	for _, event := range events {
		load.Position = max(load.Position, event.Source.Position)
	}
	for len(events) > 0 {
		changes, rest, err := changesOf(table.Mode, events)
		if err != nil {
			return err
		}
		count(load, changes)
		if err := b.tx.Apply(ctx, table, changes); err != nil {
			return err
		}
		events = rest
	}
	return nil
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

// explain adds the partition and offset at which writing stopped: those of a refused
// value, or else of the first event being written, or else of the table's next event.
func (r *replica) explain(err error, first *topicreader.Event) error {
	if _, placed := errors.AsType[*target.ValueError](err); placed {
		return fmt.Errorf("table %q, %w", r.Name, err)
	}
	if first != nil {
		return r.At(first.Partition, first.Offset, err)
	}
	return r.At(r.parts[0].Partition, r.parts[0].From, err)
}

// positionOf returns the greatest position that a table has once the batch is in.
func (b *batch) positionOf(r *replica) (position string) {
	if !r.clear {
		position = r.stored.Position
	}
	if load := b.loads[r]; load != nil {
		position = max(position, load.Position)
	}
	return position
}

func (p *pass) commit(ctx context.Context, b *batch, stretch *cut.Stretch) error {
	load := target.Load{Pipeline: p.options.Pipeline, Time: time.Now().UTC()}
	if len(p.waiting) == 0 {
		replicas := byTable(p.replicas)
		load.Cut = stretch.Reached(func(t *topicreader.Table) string { return b.positionOf(replicas[t]) })
	}
	moved := false
	byID := func(x, y *replica) int { return strings.Compare(x.ID(), y.ID()) }
	for _, r := range slices.SortedFunc(maps.Keys(b.loads), byID) {
		progress, err := r.progress(r.Advance(r.from, r.parts), b.positionOf(r))
		if err != nil {
			return err
		}
		moved = moved || r.moved()
		b.loads[r].Progress = progress
		load.Tables = append(load.Tables, *b.loads[r])
	}
	if !moved {
		return nil
	}
	if p.beforeCommit != nil {
		if err := p.beforeCommit(); err != nil {
			return err
		}
	}
	if err := b.tx.Commit(ctx, load); err != nil {
		return err
	}
	p.noteCommit(b, load)
	return nil
}

// noteCommit moves each table's cursor past a committed batch, and counts the batch.
func (p *pass) noteCommit(b *batch, load target.Load) {
	var events int64
	for r, table := range b.loads {
		r.from = r.Advance(r.from, r.parts)
		r.storedCursor = r.from
		r.stored = table.Progress
		r.clear = false
		p.journal.rebuilt[r.name] = true
		events += table.Events
		p.journal.summary.Written += table.Written
		p.journal.summary.Deleted += table.Deleted
	}
	p.journal.summary.Batches++
	p.journal.summary.Events += events
	p.journal.summary.Cut = spellCommit(load.Cut)
	p.options.Logger.Info("batch committed", "tables", len(load.Tables), "events", events, "cut", p.journal.summary.Cut)
}

// spellCommit turns a commit in hex, as targets store it, into the spelling that output has.
func spellCommit(digits string) string {
	var at source.Position
	if at.UnmarshalText([]byte(digits)) != nil {
		return digits
	}
	return at.String()
}
