package applier

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/cut"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/source"
)

// rebuildAsOf replaces the tables in one batch. If it refuses, they stay as they were.
func (p *pass) rebuildAsOf(ctx context.Context) error {
	if len(p.replicas) > 0 && p.replicas[0].PerTable {
		return source.Errorf(ErrOptions, "--as-of: this pipeline's source records no order of commits, so there is no point at which "+
			"its tables are known to agree; --history keeps each row's versions with their times")
	}
	published, last := cut.Lowest(p.tables)
	if last == nil {
		return errors.New("--as-of: the pipeline publishes none of these tables")
	}
	if err := p.checkTables(ctx); err != nil {
		return err
	}
	if !p.options.AsOfCommit.IsZero() && len(p.options.AsOfCommit.Commit()) != len(last.Published.Commit()) {
		return source.Errorf(ErrOptions, "--as-of: this source's LSNs have %d hex digits, as in %s", len(published.Commit), spellCommit(published.Commit))
	}
	end, notBefore, err := p.findAsOf(ctx, published)
	if err != nil {
		return err
	}
	if published.Precedes(end) {
		return fmt.Errorf("--as-of: table %q has been published only up to position %s; wait for the pipeline, or choose an earlier point", last.Name, last.Published)
	}
	if err := p.checkHistory(end, notBefore); err != nil {
		return err
	}
	p.beforeCommit = func() error { return p.checkHistory(end, notBefore) }
	return p.commitBatch(ctx, cut.Whole(p.tables, p.unreadParts(), end))
}

// checkTables refuses tables that have no place in the log, and targets that are in use.
func (p *pass) checkTables(ctx context.Context) error {
	const unpublished = "--as-of: the pipeline does not publish table %q at present; name only the other tables"
	if len(p.waiting) > 0 {
		return fmt.Errorf(unpublished, p.waiting[0].Name)
	}
	for _, r := range p.replicas {
		if !cut.InLog(r.Table) {
			return fmt.Errorf(unpublished, r.Name)
		}
		if err := r.CheckWhole(); err != nil {
			return err
		}
		if p.options.Rebuild {
			continue
		}
		if err := p.checkUnused(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// checkUnused refuses a target's table that has been replayed into, or has rows.
func (p *pass) checkUnused(ctx context.Context, r *replica) error {
	inUse := source.Errorf(ErrOptions, "--as-of would replace what the target has in table %q; "+
		"choose another target or --target-schema, or add --rebuild to replace it", r.name)
	if r.stored.Batch > 0 {
		return inUse
	}
	occupied, err := p.hasRows(ctx, r)
	if occupied {
		return inUse
	}
	return err
}

// findAsOf reads the topics to find the cut that was asked for. It also returns a time
// before which no event after that cut can have been published.
func (p *pass) findAsOf(ctx context.Context, published cut.Cut) (end cut.Cut, notBefore time.Time, err error) {
	parts := p.unreadParts()
	end = cut.At(p.options.AsOfCommit)
	notBefore = p.options.AsOfTime
	byTime := end.IsZero()
	err = p.client.Read(ctx, parts, func(event *topicreader.Event) error {
		at := cut.Cut{Commit: cut.CommitOf(event.Table, event.Source.Position), Before: true}
		if at.IsZero() || event.Transaction.ID == "" {
			return nil // The event is a loaded row, or belongs to another generation.
		}
		when := event.Source.CommitTime
		earliestSoFar := end.IsZero() || at.Precedes(end)
		switch {
		// The first commit after the time decides, as clocks may step back and the log does not.
		case byTime && when.After(p.options.AsOfTime) && earliestSoFar:
			end = at
		case !byTime && at.Precedes(end) && when.After(notBefore):
			notBefore = when
		}
		return nil
	})
	if err == nil && end.IsZero() {
		end = published
		p.journal.warnOnce(fmt.Sprintf("no change after that time has been published, so the tables are rebuilt at the pipeline's position, %s; "+
			"that is too early if the pipeline is behind", spellCommit(end.Commit)))
	}
	return end, notBefore, err
}

// checkHistory refuses a cut whose rows the topics may not hold.
func (p *pass) checkHistory(end cut.Cut, notBefore time.Time) error {
	if t := cut.Unsettled(p.tables, end); t != nil {
		return errBeforeLoad(t)
	}
	for _, r := range p.replicas {
		if !p.options.AsOfTime.IsZero() && p.options.AsOfTime.Before(r.Settled.Time) {
			return errBeforeLoad(r.Table)
		}
		// The cut is not before Settled.Position, so every later event was also published
		// after Settled.Time. Either time is therefore good enough.
		if !r.Uncompacted(notBefore) && !r.Uncompacted(r.Settled.Time) {
			return source.Errorf(topicreader.ErrLost, "--as-of: table %q: compaction may have removed rows of that time from topic %s, "+
				"which keeps every change only for its min.compaction.lag.ms; choose a later point", r.Name, r.Topic)
		}
	}
	return nil
}

func errBeforeLoad(t *topicreader.Table) error {
	if t.Load != nil || t.Settled == nil {
		return fmt.Errorf("--as-of: table %q is being loaded, or its load has only just ended; wait for the pipeline, and choose a point after that", t.Name)
	}
	return fmt.Errorf("--as-of: table %q has a complete history only since its last load, at %s and position %s; choose a later point",
		t.Name, t.Settled.Time.UTC().Format(time.RFC3339Nano), t.Settled.Position)
}
