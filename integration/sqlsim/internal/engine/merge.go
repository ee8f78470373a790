package engine

import (
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// merger is a compiled MERGE: the source, outer joined to the target.
type merger struct {
	*binder
	target  *source
	turns   loop
	clauses []mergeClause
	// assigned lists the columns that any clause updates.
	assigned []int

	// met holds the target's rows that have a partner, and whether they have been changed.
	met                       map[*sqltype.Value]bool
	deletes, updates, inserts []store.Change
}

type mergeClause struct {
	when  tsql.MergeMatch
	tests []condition
	act   func() error
}

func (b *batch) merge(s *tsql.Merge) error {
	count := 0
	err := b.change(databaseOf(s.Target.Name), func(bound *binder, v *visit) error {
		m, err := bound.merger(s)
		if err != nil {
			return err
		}
		if err := m.findChanges(); err != nil {
			return err
		}
		count = len(m.deletes) + len(m.updates) + len(m.inserts)
		for _, changes := range [][]store.Change{m.deletes, m.updates, m.inserts} {
			if err := bound.apply(v, m.target.table.Table, changes, m.assigned); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.done(int64(count))
}

func (b *binder) merger(s *tsql.Merge) (*merger, error) {
	sc, leave := b.enter()
	defer leave()
	list, err := b.fromWhere(&tsql.Join{Kind: tsql.LeftJoin, Left: s.Source, Right: &s.Target, On: s.On}, nil)
	if err != nil {
		return nil, err
	}
	all, last := sc.sources, len(sc.sources)-1
	m := &merger{binder: b, target: all[last], met: map[*sqltype.Value]bool{}}
	if m.target.table == nil {
		return nil, sqltype.Errorf(259, "Ad hoc updates to system catalogs are not allowed.")
	}
	m.target.table.locking = true
	visible := [...][]*source{tsql.Matched: all, tsql.NotMatchedByTarget: all[:last], tsql.NotMatchedBySource: all[last:]}
	for _, clause := range s.Clauses {
		sc.sources = visible[clause.When]
		if err := m.addClause(clause); err != nil {
			return nil, err
		}
	}
	sc.sources = all
	m.turns, _, err = list.plan(nil)
	return m, err
}

func (m *merger) addClause(c tsql.MergeClause) error {
	conjuncts, err := m.conjuncts(c.Condition)
	if err != nil {
		return err
	}
	clause, permission := mergeClause{when: c.When, tests: testsOf(conjuncts)}, "DELETE"
	switch {
	case c.Insert != nil:
		permission = "INSERT"
		clause.act, err = m.inserter(c.Insert)
	case c.Set != nil:
		permission = "UPDATE"
		clause.act, err = m.updater(c.Set)
	default:
		clause.act = m.deleteCurrent
	}
	if err != nil {
		return err
	}
	m.clauses = append(m.clauses, clause)
	return m.target.table.visit.require(permission, m.target.table.Table)
}

func (m *merger) inserter(s *tsql.Insert) (func() error, error) {
	find, err := (&insertion{binder: m.binder, table: m.target.table.Table}).compile(m.target.table.visit, s)
	return func() error {
		changes, err := find()
		m.inserts = append(m.inserts, changes...)
		return err
	}, err
}

func (m *merger) updater(set []tsql.Assignment) (func() error, error) {
	assigned, update, err := m.rowUpdater(m.target.table, set)
	m.assigned = append(m.assigned, assigned...)
	return func() error {
		before := m.target.row
		if m.met[&before[0]] {
			return changedTwice()
		}
		after, err := update(before)
		m.met[&before[0]], m.updates = true, append(m.updates, store.Change{Before: before, After: after})
		return err
	}, err
}

// deleteCurrent lets several rows of the source delete one of the target, as SQL Server does.
func (m *merger) deleteCurrent() error {
	before := m.target.row
	if !m.met[&before[0]] {
		m.met[&before[0]], m.deletes = true, append(m.deletes, store.Change{Before: before})
	} else if slices.ContainsFunc(m.updates, func(c store.Change) bool { return &c.Before[0] == &before[0] }) {
		return changedTwice()
	}
	return nil
}

func changedTwice() error {
	return sqltype.Errorf(8672, "The MERGE statement attempted to UPDATE or DELETE the same row more than once. This happens when a target row matches more than one source row.")
}

func (m *merger) findChanges() error {
	err := m.turns(func() error {
		row := m.target.row
		if len(row) == len(m.target.columns) { // only a stored row has a hidden id
			return m.act(tsql.NotMatchedByTarget)
		}
		if _, known := m.met[&row[0]]; !known {
			m.met[&row[0]] = false
		}
		return m.act(tsql.Matched)
	})
	if err != nil || !slices.ContainsFunc(m.clauses, func(c mergeClause) bool { return c.when == tsql.NotMatchedBySource }) {
		return err
	}
	return m.target.table.scan(0, nil, false, func(row store.Row) error {
		if _, partnered := m.met[&row[0]]; partnered {
			return nil
		}
		m.target.row = row
		return m.act(tsql.NotMatchedBySource)
	})
}

// act runs the first clause that applies to the current rows.
func (m *merger) act(when tsql.MergeMatch) error {
	for _, c := range m.clauses {
		if c.when != when {
			continue
		}
		if applies, err := holds(c.tests); err != nil {
			return err
		} else if applies {
			return c.act()
		}
	}
	return nil
}
