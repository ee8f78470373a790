package engine

import (
	"unicode/utf8"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// truth is a value of three-valued logic. Negation is the minus sign.
type truth int8

const (
	no      truth = -1
	unknown truth = 0
	yes     truth = 1
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

// condition is a compiled search condition.
type condition func() (truth, error)

func (c condition) negatedIf(negate bool) condition {
	if !negate {
		return c
	}
	return func() (truth, error) {
		t, err := c()
		return -t, err
	}
}

func (b *binder) condition(e tsql.Expr) (condition, error) {
	c, err := b.conjunct(e)
	return c.test, err
}

// conjunct is a condition with what the planner needs to know about it.
type conjunct struct {
	test  condition
	reads []*source
	// keys lists the ways in which it could drive a seek, which would then make the test needless.
	keys []searchKey
	// implied lists keys that follow from it. They narrow a seek, but the test remains.
	implied []searchKey
}

// conjuncts compiles the parts of a condition that are joined by AND. e may be nil.
func (b *binder) conjuncts(e tsql.Expr) ([]conjunct, error) {
	return mapAll(splitAnd(e, nil), b.conjunct)
}

func splitAnd(e tsql.Expr, parts []tsql.Expr) []tsql.Expr {
	switch e := e.(type) {
	case nil:
		return parts
	case *tsql.Logical:
		if e.Op == tsql.And {
			return splitAnd(e.Right, splitAnd(e.Left, parts))
		}
	case *tsql.Between:
		if !e.Not {
			return splitAnd(expandBetween(e), parts)
		}
	}
	return append(parts, e)
}

func expandBetween(e *tsql.Between) tsql.Expr {
	return &tsql.Logical{
		Op:    tsql.And,
		Left:  &tsql.Comparison{Op: tsql.GreaterOrEqual, Left: e.Operand, Right: e.Low},
		Right: &tsql.Comparison{Op: tsql.LessOrEqual, Left: e.Operand, Right: e.High},
	}
}

func (b *binder) conjunct(e tsql.Expr) (c conjunct, err error) {
	start := len(b.reads)
	switch e := e.(type) {
	case *tsql.Comparison:
		c, err = b.comparison(e)
	case *tsql.IsNull:
		c, err = b.nullTest(e)
	case *tsql.In:
		c, err = b.in(e)
	case *tsql.Logical:
		c, err = b.logical(e)
	case *tsql.Not:
		c.test, err = b.condition(e.Operand)
		c.test = c.test.negatedIf(true)
	case *tsql.Between:
		c.test, err = b.condition(expandBetween(e))
		c.test = c.test.negatedIf(e.Not)
	case *tsql.Like:
		c.test, err = b.like(e)
	case *tsql.Exists:
		c.test, err = b.exists(e.Query)
	default:
		err = sqltype.Errorf(4145, "An expression of non-boolean type specified in a context where a condition is expected.")
	}
	if c.reads = b.readsSince(start); len(c.reads) == 0 {
		c.test = once(c.test)
	}
	return c, err
}

func (b *binder) logical(e *tsql.Logical) (c conjunct, err error) {
	sides, err := mapAll([]tsql.Expr{e.Left, e.Right}, b.conjunct)
	if err != nil {
		return c, err
	}
	c.test, c.implied = combine(testsOf(sides), truthOf(e.Op == tsql.Or)), impliedKeys(e.Op, sides[0], sides[1])
	return c, nil
}

// combine is OR when the decisive value is yes, and AND when it is no.
func combine(parts []condition, decisive truth) condition {
	return func() (truth, error) {
		result := -decisive
		for _, part := range parts {
			t, err := part()
			if err != nil || t == decisive {
				return t, err
			}
			if t == unknown {
				result = unknown
			}
		}
		return result, nil
	}
}

// operand is an expression with the sources that it reads.
type operand struct {
	expr
	reads []*source
}

func (b *binder) operand(e tsql.Expr) (operand, error) {
	start := len(b.reads)
	x, err := b.expr(e)
	return operand{x, b.readsSince(start)}, err
}

func (b *binder) comparison(e *tsql.Comparison) (conjunct, error) {
	sides, err := mapAll([]tsql.Expr{e.Left, e.Right}, b.operand)
	if err != nil {
		return conjunct{}, err
	}
	return compare(e.Op, sides[0], sides[1])
}

func compare(op tsql.Operator, left, right operand) (conjunct, error) {
	sides := []expr{left.expr, right.expr}
	common, err := unify(sides)
	if err != nil {
		return conjunct{}, err
	}
	order, err := sqltype.Comparator(common.typed().typ)
	if err != nil {
		return conjunct{}, err
	}
	outcomes, l, r := outcomesOf(op), sides[0].eval, sides[1].eval
	c := conjunct{test: func() (truth, error) {
		x, err := l()
		if err != nil || x.IsNull() {
			return unknown, err
		}
		y, err := r()
		if err != nil || y.IsNull() {
			return unknown, err
		}
		return outcomes[1+max(-1, min(1, order(x, y)))], nil
	}}
	if op != tsql.NotEqual {
		c.keys = append(searchKeyOn(left.expr, op, order, operand{sides[1], right.reads}),
			searchKeyOn(right.expr, mirrored(op), order, operand{sides[0], left.reads})...)
	}
	return c, nil
}

// outcomesOf gives an operator's result when the left side is less, equal and greater.
func outcomesOf(op tsql.Operator) [3]truth {
	return [3]truth{
		truthOf(op == tsql.Less || op == tsql.LessOrEqual || op == tsql.NotEqual),
		truthOf(op == tsql.Equal || op == tsql.LessOrEqual || op == tsql.GreaterOrEqual),
		truthOf(op == tsql.Greater || op == tsql.GreaterOrEqual || op == tsql.NotEqual),
	}
}

func mirrored(op tsql.Operator) tsql.Operator {
	switch op {
	case tsql.Less:
		return tsql.Greater
	case tsql.LessOrEqual:
		return tsql.GreaterOrEqual
	case tsql.Greater:
		return tsql.Less
	case tsql.GreaterOrEqual:
		return tsql.LessOrEqual
	}
	return op
}

func (b *binder) nullTest(e *tsql.IsNull) (conjunct, error) {
	x, err := b.expr(e.Operand)
	if err != nil {
		return conjunct{}, err
	}
	c := conjunct{test: func() (truth, error) {
		v, err := x.eval()
		return truthOf(v.IsNull() != e.Not), err
	}}
	if order, err := sqltype.Comparator(x.typ); err == nil {
		op := tsql.Equal
		if e.Not {
			op = tsql.Greater // NULL is the lowest value of an index
		}
		if c.keys = searchKeyOn(x, op, order, operand{expr: constant(x.typ, sqltype.Null())}); c.keys != nil {
			c.keys[0].matchesNull = true
		}
	}
	return c, nil
}

func (b *binder) in(e *tsql.In) (conjunct, error) {
	x, err := b.operand(e.Operand)
	if err != nil {
		return conjunct{}, err
	}
	if e.Query != nil {
		test, err := b.inQuery(x.expr, e.Query)
		return conjunct{test: test.negatedIf(e.Not)}, err
	}
	equalities, err := mapAll(e.List, func(item tsql.Expr) (conjunct, error) {
		y, err := b.operand(item)
		if err != nil {
			return conjunct{}, err
		}
		return compare(tsql.Equal, x, y)
	})
	if err != nil {
		return conjunct{}, err
	}
	c := conjunct{test: combine(testsOf(equalities), yes).negatedIf(e.Not)}
	if !e.Not {
		c.keys = searchKeyOnList(x.expr, equalities)
	}
	return c, nil
}

func testsOf(conjuncts []conjunct) []condition {
	tests := make([]condition, len(conjuncts))
	for i, c := range conjuncts {
		tests[i] = c.test
	}
	return tests
}

// valueSet is the result of the subquery of IN.
type valueSet struct {
	keys    map[string]bool
	hasNull bool
}

func (b *binder) inQuery(x expr, q *tsql.Query) (condition, error) {
	start := len(b.reads)
	rel, err := b.singleColumn(q)
	if err != nil {
		return nil, err
	}
	var row store.Row
	sides := []expr{x, rel.columnOf(0, &row)}
	common, err := unify(sides)
	if err != nil {
		return nil, err
	}
	load := func() (valueSet, error) {
		set := valueSet{keys: map[string]bool{}}
		err := rel.rows(func(r store.Row) error {
			row = r
			v, err := sides[1].eval()
			set.keys[string(common.typ.AppendKey(nil, v))], set.hasNull = true, set.hasNull || v.IsNull()
			return err
		})
		return set, err
	}
	if len(b.reads) == start {
		load = once(load)
	}
	return func() (truth, error) {
		set, err := load()
		if err != nil || len(set.keys) == 0 {
			return no, err
		}
		v, err := sides[0].eval()
		if err != nil || v.IsNull() {
			return unknown, err
		}
		if found := set.keys[string(common.typ.AppendKey(nil, v))]; found || !set.hasNull {
			return truthOf(found), nil
		}
		return unknown, nil
	}, nil
}

func (b *binder) like(e *tsql.Like) (condition, error) {
	args := []tsql.Expr{e.Operand, e.Pattern}
	if e.Escape != nil {
		args = append(args, e.Escape)
	}
	operands, err := b.exprs(args)
	if err != nil {
		return nil, err
	}
	t, err := b.convertToText(operands)
	values := make([]sqltype.Value, len(operands))
	return func() (truth, error) {
		if err := evalAll(operands, values); err != nil || hasNull(values) {
			return unknown, err
		}
		var escape rune
		if e.Escape != nil {
			text := t.Text(values[2])
			if utf8.RuneCountInString(text) != 1 {
				return unknown, sqltype.Errorf(506, "The invalid escape character \"%s\" was specified in a LIKE predicate.", text)
			}
			escape, _ = utf8.DecodeRuneInString(text)
		}
		return truthOf(sqltype.Like(t, values[0], values[1], escape) != e.Not), nil
	}, err
}

// convertToText converts the operands, in place, to one (max) character type.
func (b *binder) convertToText(operands []expr) (sqltype.Type, error) {
	collation, _, err := prevailingCollation(operands)
	if collation == nil {
		collation = b.collation
	}
	t := sqltype.Sized(sqltype.VarChar, sqltype.Max).Collate(collation)
	for _, x := range operands {
		if x.typ.Kind.IsUnicode() {
			t.Kind = sqltype.NVarChar
		}
	}
	for i := 0; err == nil && i < len(operands); i++ {
		operands[i], err = operands[i].to(t, sqltype.Implicit)
	}
	return t, err
}

func hasNull(values []sqltype.Value) bool {
	for _, v := range values {
		if v.IsNull() {
			return true
		}
	}
	return false
}

// holds reports whether every condition is true.
func holds(tests []condition) (bool, error) {
	for _, test := range tests {
		if t, err := test(); t != yes || err != nil {
			return false, err
		}
	}
	return true, nil
}
