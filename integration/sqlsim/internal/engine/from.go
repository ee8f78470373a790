package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// joinList is FROM and WHERE: nested loops, in the order written.
type joinList struct {
	binder *binder
	// first holds the conditions that need none of the sources.
	first []condition
	steps []*joinStep
}

// joinStep is one loop.
type joinStep struct {
	source *source
	// match decides which rows join. after is the part of WHERE that follows an outer join.
	match []conjunct
	after []condition
}

func (b *binder) fromWhere(from tsql.TableSource, where tsql.Expr) (*joinList, error) {
	list := &joinList{binder: b}
	if from != nil {
		if err := list.add(from, false); err != nil {
			return nil, err
		}
	}
	return list, list.restrict(where)
}

// restrict tests each part of a condition in the outermost loop that can.
func (l *joinList) restrict(condition tsql.Expr) error {
	conjuncts, err := l.binder.conjuncts(condition)
	for _, c := range conjuncts {
		i := len(l.steps) - 1
		for i >= 0 && !slices.Contains(c.reads, l.steps[i].source) && !slices.Contains(c.reads, &l.binder.volatile) {
			i--
		}
		switch {
		case i < 0:
			l.first = append(l.first, c.test)
		case l.steps[i].source.optional:
			l.steps[i].after = append(l.steps[i].after, c.test)
		default:
			l.steps[i].match = append(l.steps[i].match, c)
		}
	}
	return err
}

// add appends the loops of a source. A lateral one may read the sources before it.
func (l *joinList) add(from tsql.TableSource, lateral bool) error {
	if join, ok := from.(*tsql.Join); ok {
		return l.addJoin(join)
	}
	b, sc := l.binder, l.binder.scope
	if !lateral {
		b.scope = sc.parent
	}
	start := len(b.reads)
	s, err := b.source(from)
	if b.scope = sc; err != nil {
		return err
	}
	s.correlated = len(b.reads) > start
	if s.name.Name != "" && slices.ContainsFunc(sc.sources, func(other *source) bool { return b.answersTo(other, s.name) }) {
		return sqltype.Errorf(1013, "The objects in the FROM clause have the same exposed name \"%s\". Use correlation names to distinguish them.", s.name.Name)
	}
	sc.sources, l.steps = append(sc.sources, s), append(l.steps, &joinStep{source: s})
	return nil
}

func (l *joinList) addJoin(join *tsql.Join) error {
	outer := join.Kind == tsql.LeftJoin || join.Kind == tsql.OuterApply
	if _, nested := join.Right.(*tsql.Join); nested && outer {
		return sqltype.Unsupported("an outer join to another join")
	}
	if err := l.add(join.Left, false); err != nil {
		return err
	}
	if err := l.add(join.Right, join.Kind == tsql.CrossApply || join.Kind == tsql.OuterApply); err != nil {
		return err
	}
	if !outer {
		return l.restrict(join.On)
	}
	step := l.steps[len(l.steps)-1]
	step.source.optional = true
	var err error
	step.match, err = l.binder.conjuncts(join.On)
	return err
}

// plan chooses how to read each source, and reports whether that gives the wanted order.
func (l *joinList) plan(wanted []orderTerm) (turns loop, ordered bool, err error) {
	paths := make([]accessPath, len(l.steps))
	for i, step := range l.steps {
		request := accessRequest{binder: l.binder, source: step.source, conjuncts: step.match, inner: i > 0}
		if i == 0 {
			request.order, request.alone = wanted, len(l.steps) == 1
		}
		if paths[i], err = request.choose(); err != nil {
			return nil, false, err
		}
	}
	return func(next func() error) error {
		for i, step := range slices.Backward(l.steps) {
			next = step.around(paths[i], next)
		}
		return guarded(l.first, next)()
	}, len(paths) > 0 && paths[0].ordered, nil
}

// around returns the step's loop with next as its body.
func (s *joinStep) around(path accessPath, next func() error) func() error {
	next = guarded(s.after, next)
	matched := false
	visit := func(row store.Row) error {
		s.source.row = row
		if ok, err := holds(path.residual); !ok {
			return err
		}
		matched = true
		return next()
	}
	return func() error {
		matched = false
		if err := path.rows(visit); err != nil || matched || !s.source.optional {
			return err
		}
		s.source.row = make(store.Row, len(s.source.columns))
		return next()
	}
}

func (b *binder) source(from tsql.TableSource) (*source, error) {
	switch from := from.(type) {
	case *tsql.TableRef:
		for i, common := range b.commonTables {
			if from.Name.Schema == "" && b.sameName(from.Name.Name, common.Alias) {
				return b.commonTable(i, from.Alias)
			}
		}
		return b.namedSource(from)
	case *tsql.DerivedTable:
		rel, err := b.nestedQuery(from.Query)
		return b.aliased(rel, from.Alias, from.Columns, err)
	case *tsql.ValuesTable:
		rel, err := b.valuesTable(from.Rows)
		return b.aliased(rel, from.Alias, from.Columns, err)
	case *tsql.TableFunction:
		rel, err := b.tableFunction(from)
		return b.aliased(rel, from.Alias, from.Columns, err)
	}
	return nil, sqltype.Unsupported("%s in FROM", nodeName(from))
}

// commonTable compiles the nth table of WITH, which sees those before it and nothing else.
func (b *binder) commonTable(nth int, alias string) (*source, error) {
	all, sc := b.commonTables, b.scope
	defer func() { b.commonTables, b.scope = all, sc }()
	b.commonTables, b.scope = all[:nth], nil
	table := all[nth]
	table.Alias = cmp.Or(alias, table.Alias)
	return b.source(&table)
}

func (b *binder) aliased(rel relation, alias string, names []string, err error) (*source, error) {
	switch {
	case err != nil:
		return nil, err
	case len(names) > len(rel.names):
		return nil, sqltype.Errorf(8159, "'%s' has fewer columns than were specified in the column list.", alias)
	case len(names) == len(rel.names):
		rel.names = names
	case len(names) > 0:
		return nil, sqltype.Errorf(8158, "'%s' has more columns than were specified in the column list.", alias)
	}
	for i, name := range rel.names {
		if name == "" {
			return nil, sqltype.Errorf(8155, "No column name was specified for column %d of '%s'.", i+1, alias)
		}
		if slices.ContainsFunc(rel.names[:i], func(other string) bool { return b.sameName(name, other) }) {
			return nil, sqltype.Errorf(8156, "The column '%s' was specified multiple times for '%s'.", name, alias)
		}
	}
	return &source{name: tsql.ObjectName{Name: alias}, columns: rel.describe(), rows: rel.rows, masked: rel.masked}, nil
}

func (b *binder) namedSource(ref *tsql.TableRef) (s *source, err error) {
	if !b.trial && b.writing == nil {
		if err := b.beginImplicitly(); err != nil {
			return nil, err
		}
	}
	v, err := b.visit(databaseOf(ref.Name))
	if errorNumber(err) == 911 {
		return nil, invalidObject(ref.Name)
	} else if err != nil {
		return nil, err
	}
	if b.inSchemaSys(ref.Name) {
		s, err = b.systemView(v, ref)
	} else {
		s, err = b.tableSource(v, ref)
	}
	if err == nil && ref.Alias != "" {
		s.name = tsql.ObjectName{Name: ref.Alias}
	}
	return s, err
}

func (b *binder) valuesTable(rows [][]tsql.Expr) (relation, error) {
	branches, err := mapAll(rows, func(row []tsql.Expr) (relation, error) {
		columns, err := b.exprs(row)
		single := loop(func(next func() error) error { return next() })
		return relation{names: make([]string, len(row)), columns: columns, rows: single.project(columns)}, err
	})
	if err != nil {
		return relation{}, err
	}
	rel, err := alignColumns(branches)
	for _, branch := range branches[1:] {
		rel.rows = rel.rows.followedBy(branch.rows)
	}
	return rel, err
}

func (b *binder) tableFunction(call *tsql.TableFunction) (relation, error) {
	switch name := call.Name; {
	case name.Schema == "" && strings.EqualFold(name.Name, "GENERATE_SERIES"):
		return b.series(call)
	case b.sameName(name.Schema, "sys") && b.sameName(name.Name, "dm_db_log_stats") && !b.session.engine.config.Before2016:
		return b.logStats(call)
	case strings.EqualFold(name.Name, "fn_listextendedproperty"):
		return relation{}, sqltype.Unsupported("the function fn_listextendedproperty")
	}
	v, err := b.visit(call.Name.Database)
	if err != nil {
		return relation{}, err
	}
	for _, hooks := range b.session.engine.hooks {
		if hooks.FindTableFunction == nil {
			continue
		}
		f, err := hooks.FindTableFunction(b.caller(v), call.Name.Schema, call.Name.Name)
		if err != nil {
			return relation{}, err
		}
		if f != nil {
			return b.extensionTable(f, call)
		}
	}
	return relation{}, invalidObject(call.Name)
}

func (b *binder) extensionTable(f *TableFunction, call *tsql.TableFunction) (rel relation, err error) {
	if err := checkArity(call.Name.Name, len(call.Args), len(f.Params), len(f.Params)); err != nil {
		return rel, err
	}
	args, err := b.exprs(call.Args)
	for i := 0; err == nil && i < len(args); i++ {
		args[i], err = args[i].to(f.Params[i], sqltype.Implicit)
	}
	for _, c := range f.Columns {
		rel.names, rel.columns = append(rel.names, c.Name), append(rel.columns, expr{typ: c.Type, notNull: !c.Nullable})
	}
	rel.rows = streamOf(func() ([]store.Row, error) {
		values := make([]sqltype.Value, len(args))
		if err := evalAll(args, values); err != nil {
			return nil, err
		}
		rows, err := f.Rows(values)
		return reversed(rows), err
	})
	return rel, err
}

// series compiles GENERATE_SERIES.
func (b *binder) series(call *tsql.TableFunction) (relation, error) {
	if err := checkArity(call.Name.Name, len(call.Args), 2, 3); err != nil {
		return relation{}, err
	}
	args, err := b.exprs(call.Args)
	if err != nil {
		return relation{}, err
	}
	t := args[0].typ
	if slices.ContainsFunc(args, func(x expr) bool { return x.typ != t }) {
		return relation{}, sqltype.Errorf(5373, "All the input parameters should be of the same type. Supported types are tinyint, smallint, int, bigint, decimal and numeric.")
	}
	if !t.Kind.IsInteger() {
		return relation{}, sqltype.Unsupported("GENERATE_SERIES over %s", t)
	}
	return relation{names: []string{"value"}, columns: []expr{{typ: t, notNull: true}}, rows: func(emit func(store.Row) error) error {
		bounds := make([]sqltype.Value, len(args))
		if err := evalAll(args, bounds); err != nil || hasNull(bounds) {
			return err
		}
		return b.countThrough(bounds, emit)
	}}, nil
}

func (b *binder) countThrough(bounds []sqltype.Value, emit func(store.Row) error) error {
	start, stop, step := bounds[0].Int(), bounds[1].Int(), int64(1)
	if len(bounds) > 2 {
		step = bounds[2].Int()
	} else if stop < start {
		step = -1
	}
	if step == 0 {
		return sqltype.Errorf(4199, "Argument value 0 is invalid for argument 3 of generate_series function.")
	}
	if start != stop && (stop < start) != (step < 0) {
		return nil
	}
	row := make(store.Row, 1)
	for i := range (stop-start)/step + 1 {
		row[0] = sqltype.NewInt(start + i*step)
		if err := b.checkCancelled(i); err != nil {
			return err
		}
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}
