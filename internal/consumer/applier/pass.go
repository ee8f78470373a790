package applier

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/cut"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// pass takes the target to where the topics ended when the pass began.
type pass struct {
	options *Options
	client  *topicreader.Client
	store   target.Target
	shapes  shapes
	journal *journal

	tables   []*topicreader.Table
	replicas []*replica
	// waiting has the tables that cannot be read, because the pipeline has yet to start them.
	waiting []offsets.Table
	// goal is the cut at which the pass ends. It is zero if that is the topics' end.
	goal cut.Cut
	// beforeCommit, if set, is called before each commit, and can refuse it.
	beforeCommit func() error
}

func (p *pass) run(ctx context.Context) error {
	if err := p.survey(ctx); err != nil {
		return err
	}
	if p.options.asOf() {
		return p.rebuildAsOf(ctx)
	}
	if err := p.checkVacant(ctx); err != nil {
		return err
	}
	if p.store.Traits().Atomic {
		p.goal, _ = cut.Lowest(p.tables)
	}
	for {
		more, err := p.step(ctx)
		if err != nil {
			return err
		}
		if !more {
			return p.warnOfHidden(ctx)
		}
	}
}

// survey finds the tables, and where each stands in the target.
func (p *pass) survey(ctx context.Context) error {
	tables, waiting, err := p.client.Tables(ctx, p.options.Tables)
	if err != nil {
		return err
	}
	for i := range waiting {
		p.journal.warnOnce(fmt.Sprintf("table %q is left out until the pipeline publishes it; until then no batch is marked as a consistent cut", waiting[i].Name))
	}
	for _, name := range p.client.Outboxes() {
		p.journal.warnOnce(fmt.Sprintf("table %q is left out, as it is an outbox: its topics have messages, and no rows to copy", name))
	}
	p.tables = tables
	p.waiting = waiting
	p.journal.summary.Tables = len(tables)
	names, err := p.names(ctx, tables)
	if err != nil {
		return err
	}
	stored, err := p.store.Progress(ctx, names)
	if err != nil {
		return err
	}
	for i, t := range tables {
		if t.Deselected {
			p.journal.warnOnce(fmt.Sprintf("the pipeline no longer selects table %q, so its replica is out of date and takes no part in cuts", t.Name))
		}
		if t.IsPaused() {
			p.journal.warnOnce(fmt.Sprintf("table %q is paused, so its replica gets no changes until `ctcast resume`", t.Name))
		}
		mustClear := (p.options.Rebuild || p.options.asOf()) && !p.journal.rebuilt[names[i]]
		p.replicas = append(p.replicas, &replica{Table: t, name: names[i], stored: stored[i], clear: mustClear})
	}
	return p.resume(ctx)
}

// resume verifies the cursor from which each table is to be read.
func (p *pass) resume(ctx context.Context) (err error) {
	cursors := make([]topicreader.Cursor, len(p.replicas))
	for i, r := range p.replicas {
		if r.clear {
			r.Rebuilt = true
			continue
		}
		r.storedCursor, err = cursorOf(r.stored)
		if err != nil {
			return fmt.Errorf("table %q: %w", r.Name, err)
		}
		if r.storedCursor.Started() && r.stored.Topic != r.ID() {
			return source.Errorf(topicreader.ErrLost, "table %q: the stored offsets are those of topic %s, which the table no longer uses or which is another table's", r.Name, r.stored.Topic)
		}
		cursors[i] = r.storedCursor
	}
	cursors, err = p.client.Resume(ctx, p.tables, cursors)
	if err != nil {
		return err
	}
	for i, r := range p.replicas {
		r.from = cursors[i]
		if r.storedCursor.Started() && r.isNew() {
			p.options.Logger.Info("the table has no key and has been loaded again, so its replica starts afresh", "table", r.Name)
			r.clear = true
		}
		if r.stored.Altered != nil && !r.clear {
			return fmt.Errorf("table %q: %w", r.Name, r.stored.Altered)
		}
	}
	return nil
}

// names returns each table's name in the target.
func (p *pass) names(ctx context.Context, tables []*topicreader.Table) ([]target.Name, error) {
	placed, err := p.options.Naming.Place(ctx, p.store, p.client.AllTables())
	if err != nil {
		return nil, err
	}
	names := make([]target.Name, len(tables))
	owners := map[target.Name]string{}
	for i, t := range tables {
		names[i] = placed[t.ID()]
		if other, taken := owners[names[i]]; taken {
			return nil, source.Errorf(ErrOptions, "tables %q and %q would both be replayed into %q; put {schema} and {table} into --target-table, or name one of them",
				other, t.Name, names[i])
		}
		owners[names[i]] = t.Name
	}
	return names, nil
}

// step commits one batch, and reports whether the pass needs another.
func (p *pass) step(ctx context.Context) (more bool, err error) {
	stretch, err := cut.Next(ctx, p.client, p.tables, p.unreadParts(), p.goal, int64(p.options.BatchEvents))
	if err != nil {
		return false, err
	}
	if err := p.commitBatch(ctx, stretch); err != nil {
		return false, err
	}
	return stretch.More(), nil
}

func (p *pass) unreadParts() (parts []*topicreader.Part) {
	for _, r := range p.replicas {
		r.parts = r.Unread(r.from)
		parts = append(parts, r.parts...)
	}
	return parts
}

// unfinished reports whether the pass had to leave records beyond its goal, or
// found no table at all.
func (p *pass) unfinished() bool {
	return len(p.replicas) == 0 || slices.ContainsFunc(p.replicas, func(r *replica) bool { return r.hasUnread() })
}
