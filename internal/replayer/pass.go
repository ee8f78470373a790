package replayer

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/consume"
	"github.com/ctcast/ctcast/internal/target"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// pass takes the target to where the topics ended at one moment.
type pass struct {
	*replayer
	tables []*consume.Table
	lanes  []*lane
	// waiting has the tables that cannot be read, for the pipeline has yet to start them.
	waiting []offsets.Table
	// goal is the cut at which the pass ends. It is zero if that is the topics' end.
	goal cut
	// stillValid, if set, has the last word before a commit.
	stillValid func() error
}

func (r *replayer) pass(ctx context.Context) (*pass, error) {
	if r.store == nil {
		store, err := r.Open(ctx)
		if err != nil {
			return nil, err
		}
		r.store = store
	}
	p := &pass{replayer: r}
	if err := p.survey(ctx); err != nil {
		return nil, err
	}
	if r.asOf() {
		return p, p.rebuildAsOf(ctx)
	}
	if err := p.checkVacant(ctx); err != nil {
		return nil, err
	}
	if r.store.Traits().Atomic {
		p.goal, _ = lowest(p.lanes)
	}
	for more := true; more; {
		var err error
		if more, err = p.step(ctx); err != nil {
			return nil, err
		}
	}
	return p, p.warnOfHidden(ctx)
}

// survey finds the tables, and where each stands in the target.
func (p *pass) survey(ctx context.Context) error {
	tables, waiting, err := p.client.Look(ctx, p.Tables)
	if err != nil {
		return err
	}
	for i := range waiting {
		p.warnOnce(fmt.Sprintf("table %q is left out until the pipeline publishes it, and no batch is a cut meanwhile", waiting[i].Name))
	}
	p.tables, p.waiting, p.summary.Tables = tables, waiting, len(tables)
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
			p.warnOnce(fmt.Sprintf("the pipeline no longer selects table %q, so its copy is out of date and takes no part in cuts", t.Name))
		}
		p.lanes = append(p.lanes, &lane{Table: t, name: names[i], stored: stored[i], clear: (p.Rebuild || p.asOf()) && !p.rebuilt[names[i]]})
	}
	return p.resume(ctx)
}

// resume verifies the place at which each table goes on.
func (p *pass) resume(ctx context.Context) (err error) {
	cursors := make([]consume.Cursor, len(p.lanes))
	for i, l := range p.lanes {
		if l.clear {
			l.Rebuilt = true
			continue
		}
		if l.kept, err = cursorOf(l.stored); err != nil {
			return fmt.Errorf("table %q: %w", l.Name, err)
		}
		if l.kept.Started() && l.stored.Topic != l.Topic {
			return source.Errorf(consume.ErrLost, "table %q: the stored offsets are those of topic %s, which is not today's or is another table's", l.Name, l.stored.Topic)
		}
		cursors[i] = l.kept
	}
	if cursors, err = p.client.Resume(ctx, p.tables, cursors); err != nil {
		return err
	}
	for i, l := range p.lanes {
		l.from = cursors[i]
		if l.kept.Started() && l.isNew() {
			p.Logger.Info("the table has no key and has been loaded again, so its copy starts afresh", "table", l.Name)
			l.clear = true
		}
		if l.stored.Altered != nil && !l.clear {
			return fmt.Errorf("table %q: %w", l.Name, l.stored.Altered)
		}
	}
	return nil
}

// names returns each table's name in the target.
func (p *pass) names(ctx context.Context, tables []*consume.Table) ([]target.Name, error) {
	placed, err := p.Naming.Place(ctx, p.store, p.client.Records())
	if err != nil {
		return nil, err
	}
	names, owners := make([]target.Name, len(tables)), map[target.Name]string{}
	for i, t := range tables {
		names[i] = placed[t.Topic]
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
	parts, end := p.unreadParts(), p.goal
	if ration(parts, int64(p.BatchEvents)) && !end.isZero() {
		if end, err = p.nearerCut(ctx, parts); err != nil {
			return false, err
		}
	}
	if err := p.commitBatch(ctx, parts, end); err != nil {
		return false, err
	}
	return end != p.goal || slices.ContainsFunc(parts, func(part *consume.Part) bool { return part.More }), nil
}

func (p *pass) unreadParts() (parts []*consume.Part) {
	for _, l := range p.lanes {
		l.parts = l.Unread(l.from)
		parts = append(parts, l.parts...)
	}
	return parts
}

// ration shares a batch among the parts by their backlog, and reports whether
// any must leave something over.
func ration(parts []*consume.Part, events int64) (rationed bool) {
	// A partition that is cut short is fetched again, which a sliver is not worth.
	const slivers = 16
	var backlog int64
	for _, part := range parts {
		backlog += part.To - part.From
	}
	if backlog <= events {
		return false
	}
	for _, part := range parts {
		share := int64(float64(events) * float64(part.To-part.From) / float64(backlog))
		part.Enough = min(part.To, part.From+max(share, events/slivers, 1))
		rationed = rationed || part.Enough < part.To
	}
	return rationed
}

// unfinished reports whether the pass had to leave records beyond its goal, or
// found no table at all.
func (p *pass) unfinished() bool {
	return len(p.lanes) == 0 || slices.ContainsFunc(p.lanes, func(l *lane) bool { return l.leftOver() })
}

func (p *pass) lanesByTable() map[*consume.Table]*lane {
	lanes := make(map[*consume.Table]*lane, len(p.lanes))
	for _, l := range p.lanes {
		lanes[l.Table] = l
	}
	return lanes
}
