package load

import (
	"github.com/ctcast/ctcast/internal/condition"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// scope is a load's Only and Except, bound to the table as its feed has it. Either may be nil.
type scope struct{ only, except *source.Condition }

// bindScope gives a table's attempt its scope, unless it has one.
func (l *Loader) bindScope(t *tables.Table) (err error) {
	a := l.attempts.of(t)
	if a.scope != nil {
		return nil
	}
	record, db := t.Record(), l.opts.Plan.Database()
	var s scope
	if only := record.Load.Only; only != "" {
		s.only, err = feed.BindReload(only, t.Feed().Whole(), db, &record)
		if err != nil {
			return fault.Holdf("its --where no longer fits it: %w; run %s to load all its rows", err, fault.Command("snapshot", t.Name()))
		}
	}
	if except := record.Load.Except; except != "" {
		// A former filter may test a column that is gone. The load then only publishes more rows than it need.
		s.except, _ = condition.Filter(except, t.Feed().Whole(), db)
	}
	a.scope = &s
	return nil
}

// scopeOf returns the scope in which rows are read. A backfill has none, and nor has a repair that came first.
func (a *attempt) scopeOf(t *tables.Table) scope {
	if a.scope == nil || len(t.Load().Record().Filled) > 0 {
		return scope{}
	}
	return *a.scope
}
