package tsql

import "fmt"

func isCondition(e Expr) bool {
	switch e.(type) {
	case *Comparison, *Logical, *Not, *IsNull, *Between, *Like, *In, *Exists:
		return true
	}
	return false
}

func (p *parser) condition() Expr { return p.mustBeCondition(p.disjunction()) }

// conditionAfter parses a condition if the keyword comes next.
func (p *parser) conditionAfter(keyword string) Expr {
	if !p.accept(keyword) {
		return nil
	}
	return p.condition()
}

func (p *parser) mustBeCondition(e Expr) Expr {
	if !isCondition(e) {
		p.fail(4145, fmt.Sprintf("An expression of non-boolean type specified in a context where a condition is expected, near '%.128s'.", p.near().text))
	}
	return e
}

// disjunction parses a condition or a value: after "(" it is not yet known which follows.
func (p *parser) disjunction() Expr { return p.logical(Or, p.conjunction) }

func (p *parser) conjunction() Expr { return p.logical(And, p.negation) }

func (p *parser) logical(op Operator, operand func() Expr) Expr {
	left := operand()
	for p.at(string(op)) {
		p.mustBeCondition(left)
		p.advance()
		left = &Logical{Op: op, Left: left, Right: p.mustBeCondition(operand())}
	}
	return left
}

func (p *parser) negation() Expr {
	defer p.nest()()
	switch {
	case p.accept("NOT"):
		return &Not{Operand: p.mustBeCondition(p.negation())}
	case p.accept("EXISTS"):
		return &Exists{Query: enclosed(p, p.subquery)}
	}
	left := p.sum()
	if isCondition(left) {
		return left
	}
	return p.predicate(left)
}

func (p *parser) predicate(left Expr) Expr {
	if op := comparisonOperator(p.token.key); op != "" {
		p.advance()
		return &Comparison{Op: op, Left: left, Right: p.value()}
	}
	if p.accept("IS") {
		test := &IsNull{Operand: left, Not: p.accept("NOT")}
		p.expect("NULL")
		return test
	}
	not := p.accept("NOT")
	switch {
	case p.accept("BETWEEN"):
		low := p.value()
		p.expect("AND")
		return &Between{Operand: left, Low: low, High: p.value(), Not: not}
	case p.accept("LIKE"):
		return &Like{Operand: left, Pattern: p.value(), Escape: p.valueAfter("ESCAPE"), Not: not}
	case p.accept("IN"):
		if p.atSubquery() {
			return &In{Operand: left, Query: enclosed(p, p.subquery), Not: not}
		}
		return &In{Operand: left, List: enclosedList(p, p.value), Not: not}
	case not:
		p.unexpected()
	}
	return left
}

func comparisonOperator(symbol string) Operator {
	switch symbol {
	case "=", "<>", "<", "<=", ">", ">=":
		return Operator(symbol)
	case "!=":
		return NotEqual
	case "!<":
		return GreaterOrEqual
	case "!>":
		return LessOrEqual
	}
	return ""
}
