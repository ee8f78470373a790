package engine

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// aggregate is a compiled call of an aggregate function.
type aggregate struct {
	name     string
	argument expr
	distinct bool
	typ      sqltype.Type
	// fold, unless nil, merges a value into the running one.
	fold   sqltype.BinaryFunc
	result func(*accumulator) (sqltype.Value, error)
}

// accumulator is an aggregate's state for one group.
type accumulator struct {
	count int64
	value sqltype.Value
	seen  map[string]bool
}

func isAggregate(name tsql.ObjectName) bool {
	return name.Schema == "" && slices.Contains([]string{"COUNT", "COUNT_BIG", "MIN", "MAX", "SUM", "AVG"}, name.Name)
}

func (b *binder) aggregateCall(call *tsql.Call) (expr, error) {
	if b.scope == nil || b.scope.grouping == nil {
		return expr{}, sqltype.Errorf(147, "An aggregate may not appear in the WHERE clause unless it is in a subquery contained in a HAVING clause or a select list.")
	}
	g := b.scope.grouping
	a := aggregate{name: call.Name.Name, distinct: call.Distinct, argument: constant(intType(), sqltype.NewInt(1))}
	if !call.Star {
		if err := checkArity(a.name, len(call.Args), 1, 1); err != nil {
			return expr{}, err
		}
		if hasAggregate(call.Args[0]) {
			return expr{}, sqltype.Errorf(130, "Cannot perform an aggregate function on an expression containing an aggregate or a subquery.")
		}
		defer g.suspend()()
		var err error
		if a.argument, err = b.expr(call.Args[0]); err != nil {
			return expr{}, err
		}
	}
	if err := a.prepare(); err != nil {
		return expr{}, err
	}
	i := len(g.aggregates)
	g.aggregates, b.reads = append(g.aggregates, a), append(b.reads, &g.results)
	return expr{typ: a.typ, label: a.argument.label, eval: func() (sqltype.Value, error) { return g.results.row[i], nil }}, nil
}

func (a *aggregate) prepare() error {
	a.result = func(acc *accumulator) (sqltype.Value, error) { return acc.value, nil }
	switch a.name {
	case "MIN", "MAX":
		return a.prepareExtreme()
	case "SUM", "AVG":
		return a.prepareSum()
	}
	if a.typ = intType(); a.name == "COUNT_BIG" {
		a.typ = bigintType()
	}
	a.result = func(acc *accumulator) (sqltype.Value, error) { return sqltype.NewInt(acc.count), nil }
	if a.argument.typ.Kind.IsLegacyLOB() {
		return a.invalidArgument()
	}
	return nil
}

func (a *aggregate) invalidArgument() error {
	return invalidOperand(a.argument.typ, strings.ToLower(a.name))
}

func (a *aggregate) prepareExtreme() error {
	a.typ = a.argument.typ
	order, err := sqltype.Comparator(a.typ)
	if err != nil || a.typ.Kind == sqltype.Bit || a.typ.Kind == sqltype.KindNull {
		return a.invalidArgument()
	}
	greatest := a.name == "MAX"
	a.fold = func(best, v sqltype.Value) (sqltype.Value, error) {
		if c := order(v, best); c != 0 && c > 0 == greatest {
			return v, nil
		}
		return best, nil
	}
	return nil
}

func (a *aggregate) prepareSum() (err error) {
	const widest = 38
	switch t := a.argument.typ; {
	case t.Kind.IsInteger():
		a.typ = sqltype.Of(max(t.Kind, sqltype.Int))
	case t.Kind.IsDecimal():
		a.typ = sqltype.DecimalOf(widest, int(t.Scale))
	case t.Kind.IsMoney():
		a.typ = sqltype.Of(sqltype.Money)
	case t.Kind.IsFloat():
		a.typ = sqltype.Of(sqltype.Float)
	default:
		return a.invalidArgument()
	}
	if a.argument, err = a.argument.to(a.typ, sqltype.Implicit); err != nil {
		return err
	}
	if _, a.fold, err = sqltype.Arithmetic('+', a.typ, a.typ); err != nil || a.name == "SUM" {
		return err
	}
	var divide sqltype.BinaryFunc
	a.typ, divide, err = sqltype.Arithmetic('/', a.typ, intType())
	a.result = func(acc *accumulator) (sqltype.Value, error) { return divide(acc.value, sqltype.NewInt(acc.count)) }
	return err
}

// add takes in the current row.
func (a *aggregate) add(acc *accumulator) error {
	v, err := a.argument.eval()
	if err != nil || v.IsNull() || a.distinct && acc.repeats(string(a.argument.typ.AppendKey(nil, v))) {
		return err
	}
	if acc.count++; acc.count == 1 {
		acc.value = v
	} else if a.fold != nil {
		acc.value, err = a.fold(acc.value, v)
	}
	return err
}

func (acc *accumulator) repeats(key string) bool {
	if acc.seen == nil {
		acc.seen = map[string]bool{}
	}
	repeated := acc.seen[key]
	acc.seen[key] = true
	return repeated
}
