package engine

import (
	"reflect"
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// grouping is the GROUP BY and the aggregates of one SELECT.
type grouping struct {
	written    []tsql.Expr
	keys       []expr
	aggregates []aggregate
	// results holds the aggregates of the current group.
	results source
	// suspended is positive within a group key or an aggregate, where any column may be read.
	suspended int
}

// startGrouping gives the current scope a grouping if its SELECT needs one.
func (b *binder) startGrouping(s *tsql.Select, orderBy []tsql.OrderItem) error {
	grouped := len(s.GroupBy) > 0 || s.Having != nil ||
		slices.ContainsFunc(s.Items, func(item tsql.SelectItem) bool { return hasAggregate(item.Expr) }) ||
		slices.ContainsFunc(orderBy, func(item tsql.OrderItem) bool { return hasAggregate(item.Expr) })
	if !grouped {
		return nil
	}
	keys, err := b.exprs(s.GroupBy)
	if err != nil {
		return err
	}
	b.scope.grouping = &grouping{written: s.GroupBy, keys: keys}
	return requireComparable(keys)
}

func hasAggregate(e tsql.Expr) bool {
	return contains(e, func(e tsql.Expr) bool {
		call, ok := e.(*tsql.Call)
		return ok && call.Over == nil && isAggregate(call.Name)
	})
}

// groupedBy returns the scope's grouping if e is one of its keys. The scope may be nil.
func (s *scope) groupedBy(e tsql.Expr) *grouping {
	if s != nil && s.grouping != nil && slices.ContainsFunc(s.grouping.written, func(key tsql.Expr) bool { return reflect.DeepEqual(key, e) }) {
		return s.grouping
	}
	return nil
}

func (g *grouping) suspend() (resume func()) {
	g.suspended++
	return func() { g.suspended-- }
}

// permit refuses a column that may differ within a group. g may be nil.
func (g *grouping) permit(at columnAt) error {
	if g == nil || g.suspended > 0 || slices.ContainsFunc(g.keys, func(key expr) bool { return key.column == at }) {
		return nil
	}
	return sqltype.Errorf(8120, "Column '%s.%s' is invalid in the select list because it is not contained in either an aggregate function or the GROUP BY clause.",
		at.source.name.Name, at.source.columns[at.position].Name)
}

// group is the state of one group: its first rows, and an accumulator for each aggregate.
type group struct {
	rows         []store.Row
	accumulators []accumulator
}

func (g *grouping) newGroup(rows []store.Row) *group {
	return &group{rows: rows, accumulators: make([]accumulator, len(g.aggregates))}
}

// plan returns a loop with one turn for each group.
func (g *grouping) plan(from *joinList) (loop, error) {
	sources := from.binder.scope.sources
	gather := g.probes(from)
	if gather == nil {
		turns, _, err := from.plan(nil)
		if err != nil {
			return nil, err
		}
		gather = func() ([]*group, error) { return g.gather(turns, sources) }
	}
	g.results.row = make(store.Row, len(g.aggregates))
	return func(next func() error) error {
		groups, err := gather()
		for n := 0; err == nil && n < len(groups); n++ {
			makeCurrent(sources, groups[n].rows)
			for i := 0; err == nil && i < len(g.aggregates); i++ {
				g.results.row[i], err = g.aggregates[i].result(&groups[n].accumulators[i])
			}
			if err == nil {
				err = next()
			}
		}
		return err
	}, nil
}

func (g *grouping) gather(turns loop, sources []*source) (groups []*group, err error) {
	byKey := map[string]*group{}
	if len(g.keys) == 0 {
		groups = []*group{g.newGroup(nil)}
		byKey[""] = groups[0]
	}
	var key []byte
	err = turns.project(g.keys)(func(values store.Row) error {
		key = appendKeys(key[:0], g.keys, values)
		current := byKey[string(key)]
		if current == nil {
			current = g.newGroup(currentRows(sources))
			groups, byKey[string(key)] = append(groups, current), current
		}
		for i := range g.aggregates {
			if err := g.aggregates[i].add(&current.accumulators[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return groups, err
}

// probes answers MIN and MAX from the ends of indexes. It returns nil unless that serves for every aggregate.
func (g *grouping) probes(from *joinList) func() ([]*group, error) {
	if len(g.keys) > 0 {
		return nil
	}
	var ends []rowStream
	for _, a := range g.aggregates {
		if a.name != "MIN" && a.name != "MAX" || a.argument.column.source == nil {
			return nil
		}
		turns, ordered, err := from.plan([]orderTerm{{a.argument.column, a.name == "MAX"}})
		if err != nil || !ordered {
			return nil
		}
		notNull := func() (truth, error) {
			v, err := a.argument.eval()
			return truthOf(!v.IsNull()), err
		}
		ends = append(ends, turns.where([]condition{notNull}).project(nil).slice(0, 1))
	}
	return func() ([]*group, error) {
		only := g.newGroup(nil)
		for i, end := range ends {
			if err := end(func(store.Row) error { return g.aggregates[i].add(&only.accumulators[i]) }); err != nil {
				return nil, err
			}
		}
		return []*group{only}, nil
	}
}
