package replayer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/internal/consume"
	"github.com/ctcast/ctcast/source"
)

// rebuildAsOf replaces the tables in one batch, or refuses and leaves them.
func (p *pass) rebuildAsOf(ctx context.Context) error {
	if len(p.lanes) > 0 && p.lanes[0].Apart {
		return source.Errorf(ErrOptions, "--as-of: this pipeline's source records no order of commits, so there is no point at which "+
			"its tables are known to agree; --history keeps each row's versions with their times")
	}
	published, last := lowest(p.lanes)
	if last == nil {
		return errors.New("--as-of: the pipeline publishes none of these tables")
	}
	if err := p.checkTables(ctx); err != nil {
		return err
	}
	if !p.AsOfCommit.IsZero() && len(p.AsOfCommit.Commit()) != len(last.Published.Commit()) {
		return source.Errorf(ErrOptions, "--as-of: this source's LSNs have %d hex digits, as in %s", len(published.commit), published.commit)
	}
	end, notBefore, err := p.findAsOf(ctx, published)
	if err != nil {
		return err
	}
	if published.precedes(end) {
		return fmt.Errorf("--as-of: table %q has been published only up to position %s; wait for the pipeline, or choose an earlier point", last.Name, last.Published)
	}
	if err := p.checkHistory(end, notBefore); err != nil {
		return err
	}
	parts := p.unreadParts()
	p.stillValid = func() error { return p.checkHistory(end, notBefore) }
	return p.commitBatch(ctx, parts, end)
}

// checkTables refuses tables that have no place in the log, and targets that are in use.
func (p *pass) checkTables(ctx context.Context) error {
	const unpublished = "--as-of: the pipeline does not publish table %q at present; name only the other tables"
	if len(p.waiting) > 0 {
		return fmt.Errorf(unpublished, p.waiting[0].Name)
	}
	for _, l := range p.lanes {
		if !l.flows() {
			return fmt.Errorf(unpublished, l.Name)
		}
		if err := l.CheckWhole(); err != nil {
			return err
		}
		if p.Rebuild {
			continue
		}
		if err := p.checkUnused(ctx, l); err != nil {
			return err
		}
	}
	return nil
}

// checkUnused refuses a target's table that has been replayed into, or has rows.
func (p *pass) checkUnused(ctx context.Context, l *lane) error {
	inUse := source.Errorf(ErrOptions, "--as-of would replace what the target has in table %q; "+
		"choose another target or --target-schema, or add --rebuild to replace it", l.name)
	if l.stored.Batch > 0 {
		return inUse
	}
	occupied, err := p.hasRows(ctx, l)
	if occupied {
		return inUse
	}
	return err
}

// findAsOf reads the topics for the cut that was asked for, and for a time
// before which nothing beyond that cut can have been published.
func (p *pass) findAsOf(ctx context.Context, published cut) (end cut, notBefore time.Time, err error) {
	parts := p.unreadParts()
	lanes := p.lanesByTable()
	end, notBefore = cutAt(p.AsOfCommit), p.AsOfTime
	byTime := end.isZero()
	err = p.client.Read(ctx, parts, func(event *consume.Event) error {
		at := cut{commit: lanes[event.Table].commitOf(event.Source.Position), before: true}
		switch when := event.Source.CommitTime; {
		case at.isZero() || event.Transaction.ID == "":
		// The first later commit decides, as clocks may step back and the log does not.
		case byTime && when.After(p.AsOfTime) && (end.isZero() || at.precedes(end)):
			end = at
		case !byTime && at.precedes(end) && when.After(notBefore):
			notBefore = when
		}
		return nil
	})
	if err == nil && end.isZero() {
		end = published
		p.warnOnce(fmt.Sprintf("no change after that time has been published, so the tables are rebuilt at the pipeline's position, %s; "+
			"that is too early if the pipeline is behind", end.commit))
	}
	return end, notBefore, err
}

// checkHistory refuses a cut whose rows the topics may not hold.
func (p *pass) checkHistory(end cut, notBefore time.Time) error {
	if l := unsettled(p.lanes, end); l != nil {
		return errBeforeLoad(l)
	}
	for _, l := range p.lanes {
		if !p.AsOfTime.IsZero() && p.AsOfTime.Before(l.Settled.Time) {
			return errBeforeLoad(l)
		}
		// What follows a cut at or after the fence was published after the fence was asked for.
		if !l.Uncompacted(notBefore) && !l.Uncompacted(l.Settled.Time) {
			return source.Errorf(consume.ErrLost, "--as-of: table %q: compaction may have removed rows of that time from topic %s, "+
				"which keeps every change only for its min.compaction.lag.ms; choose a later point", l.Name, l.Topic)
		}
	}
	return nil
}

func errBeforeLoad(l *lane) error {
	if l.Load != nil || l.Settled == nil {
		return fmt.Errorf("--as-of: table %q is being loaded, or its load has only just ended; wait for the pipeline, and choose a point after that", l.Name)
	}
	return fmt.Errorf("--as-of: table %q has a whole history only since its last load, at %s and position %s; choose a later point",
		l.Name, l.Settled.Time.UTC().Format(time.RFC3339Nano), l.Settled.Position)
}
