package engine

import (
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

func (b *binder) caseExpr(e *tsql.Case) (expr, error) {
	var tests, outcomes []tsql.Expr
	for _, w := range e.Whens {
		test := w.When
		if e.Operand != nil {
			test = &tsql.Comparison{Op: tsql.Equal, Left: e.Operand, Right: w.When}
		}
		tests, outcomes = append(tests, test), append(outcomes, w.Then)
	}
	otherwise := e.Else
	if otherwise == nil {
		otherwise = &tsql.Literal{Kind: tsql.NullLiteral}
	}
	conditions, err := mapAll(tests, b.condition)
	if err != nil {
		return expr{}, err
	}
	results, err := b.exprs(append(outcomes, otherwise))
	if err != nil {
		return expr{}, err
	}
	x, err := unify(results)
	if err == nil && x.typ.Kind == sqltype.KindNull {
		err = sqltype.Errorf(8133, "At least one of the result expressions in a CASE specification must be an expression other than the NULL constant.")
	}
	x.eval = func() (sqltype.Value, error) {
		for i, test := range conditions {
			if t, err := test(); err != nil {
				return sqltype.Null(), err
			} else if t == yes {
				return results[i].eval()
			}
		}
		return results[len(conditions)].eval()
	}
	return x, err
}

func (b *binder) iif(args []tsql.Expr) (expr, error) {
	return b.caseExpr(&tsql.Case{Whens: []tsql.When{{When: args[0], Then: args[1]}}, Else: args[2]})
}

func (b *binder) nullIf(args []tsql.Expr) (expr, error) {
	null := &tsql.Literal{Kind: tsql.NullLiteral}
	return b.caseExpr(&tsql.Case{Operand: args[0], Whens: []tsql.When{{When: args[1], Then: null}}, Else: args[0]})
}

func (b *binder) coalesce(args []tsql.Expr) (expr, error) {
	operands, err := b.exprs(args)
	if err != nil {
		return expr{}, err
	}
	x, err := unify(operands)
	if err == nil && x.typ.Kind == sqltype.KindNull {
		err = sqltype.Errorf(4127, "At least one of the arguments to COALESCE must be an expression that is not the NULL constant.")
	}
	x.eval = firstNotNull(operands)
	return x, err
}

// isNull differs from COALESCE in keeping the type of its first argument.
func (b *binder) isNull(args []tsql.Expr) (expr, error) {
	operands, err := b.exprs(args)
	if err != nil || operands[0].typ.Kind == sqltype.KindNull {
		return last(operands).typed(), err
	}
	first := operands[0]
	operands[1], err = operands[1].to(first.typ, sqltype.Implicit)
	return expr{typ: first.typ, label: first.label, notNull: first.notNull || operands[1].notNull, eval: firstNotNull(operands)}, err
}

func last(list []expr) expr {
	if len(list) == 0 {
		return expr{}
	}
	return list[len(list)-1]
}

func firstNotNull(operands []expr) func() (sqltype.Value, error) {
	return func() (sqltype.Value, error) {
		for _, x := range operands {
			if v, err := x.eval(); err != nil || !v.IsNull() {
				return v, err
			}
		}
		return sqltype.Null(), nil
	}
}
