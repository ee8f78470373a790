package tsql

import (
	"fmt"
	"slices"
	"strconv"
)

const maxSelectItems = 4096

func (p *parser) selectStatement() *Query {
	q := p.query()
	q.Options = p.queryHints()
	return q
}

func (p *parser) selectWith() *Query {
	if !slices.Contains([]string{";", "BEGIN", "TRY", "CATCH", "ELSE"}, p.previous.key) && p.previous.end > 0 {
		p.fail(319, "Incorrect syntax near the keyword 'with'. If this statement is a common table expression, "+
			"the previous statement must be terminated with a semicolon.")
	}
	p.expect("WITH")
	with := list(p, func() DerivedTable {
		table := DerivedTable{Alias: p.name(), Columns: p.optionalNames()}
		p.expect("AS")
		table.Query = enclosed(p, p.subquery)
		return table
	})
	q := p.selectStatement()
	q.With = with
	return q
}

func (p *parser) subquery() *Query {
	q := p.query()
	if q.OrderBy != nil && q.Offset == nil && (q.Select.Top == nil || q.Unions != nil) {
		p.fail(1033, "The ORDER BY clause is invalid in views, inline functions, derived tables, subqueries, "+
			"and common table expressions, unless TOP, OFFSET or FOR XML is also specified.")
	}
	if assigns(q.Select.Items[0]) {
		p.fail(102, "Incorrect syntax near '='.")
	}
	return q
}

func (p *parser) query() *Query {
	q := &Query{Select: p.branch()}
	for p.accept("UNION") {
		q.Unions = append(q.Unions, Union{All: p.accept("ALL"), Select: p.branch()})
	}
	if !p.accept("ORDER", "BY") {
		return q
	}
	q.OrderBy = list(p, p.orderItem)
	p.checkOrder(q.OrderBy)
	if q.Offset = p.valueAfter("OFFSET"); q.Offset == nil {
		return q
	}
	if q.Select.Top != nil && q.Unions == nil {
		p.fail(10741, "A TOP can not be used in the same query or sub-query as a OFFSET.")
	}
	p.expectAny("ROWS", "ROW")
	if p.accept("FETCH") {
		p.expectAny("NEXT", "FIRST")
		q.Fetch = p.value()
		p.expectAny("ROWS ONLY", "ROW ONLY")
	}
	return q
}

func (p *parser) orderItem() OrderItem {
	return OrderItem{Expr: p.value(), Desc: p.acceptAny("ASC", "DESC") == "DESC"}
}

func (p *parser) checkOrder(items []OrderItem) {
	columns := map[ColumnRef]bool{}
	for i, item := range items {
		switch e := item.Expr.(type) {
		case *Literal:
			if e.Kind != IntegerLiteral {
				p.fail(408, fmt.Sprintf("A constant expression was encountered in the ORDER BY list, position %d.", i+1))
			}
		case *Variable:
			p.fail(1008, fmt.Sprintf("The SELECT item identified by the ORDER BY number %d contains a variable "+
				"as part of the expression identifying a column position.", i+1))
		case *ColumnRef:
			if columns[*e] {
				p.fail(169, "A column has been specified more than once in the order by list. Columns in the order by list must be unique.")
			}
			columns[*e] = true
		}
	}
}

func (p *parser) branch() *Select {
	defer p.nest()()
	if p.at("(") {
		return enclosed(p, p.branch)
	}
	p.expect("SELECT")
	s := &Select{Distinct: p.acceptAny("DISTINCT", "ALL") == "DISTINCT"}
	if p.at("TOP") && p.peek().kind == literalToken {
		p.advance()
		s.Top = &Literal{Kind: IntegerLiteral, Text: strconv.Itoa(p.integer())}
	} else {
		s.Top = p.top()
	}
	s.Items = p.selectItems()
	s.From = p.from()
	s.Where = p.conditionAfter("WHERE")
	if p.accept("GROUP", "BY") {
		s.GroupBy = list(p, p.value)
	}
	s.Having = p.conditionAfter("HAVING")
	return s
}

func (p *parser) top() Expr {
	if !p.accept("TOP") {
		return nil
	}
	if !p.at("(") {
		p.unexpected()
	}
	return p.mustBeValue(p.primary())
}

func assigns(item SelectItem) bool { return item.Variable != "" }

func (p *parser) selectItems() []SelectItem {
	items := list(p, p.selectItem)
	if len(items) > maxSelectItems {
		p.fail(1056, "The number of elements in the select list exceeds the maximum allowed number of 4096 elements.")
	}
	if slices.ContainsFunc(items, func(item SelectItem) bool { return assigns(item) != assigns(items[0]) }) {
		p.fail(141, "A SELECT statement that assigns a value to a variable must not be combined with data-retrieval operations.")
	}
	return items
}

func (p *parser) selectItem() SelectItem {
	if table, ok := p.star(); ok {
		return SelectItem{Star: true, Table: table}
	}
	switch {
	case p.atVariable() && isAssignment(p.peek().key):
		name := p.useVariable()
		return SelectItem{Variable: name, Expr: p.assigned(&Variable{Name: name}, p.value)}
	case (p.atName() || p.atString()) && p.peek().key == "=":
		return SelectItem{Alias: p.advance().text, Expr: p.valueAfter("=")}
	}
	item := SelectItem{Expr: p.value()}
	if as := p.accept("AS"); p.atString() {
		item.Alias = p.stringLiteral()
	} else if as || p.atName() {
		item.Alias = p.name()
	}
	return item
}

// star consumes "*" or "table.*" if that comes next.
func (p *parser) star() (ObjectName, bool) {
	start := *p
	var parts []string
	for len(parts) < 3 && p.atName() && p.peek().key == "." {
		parts = append(parts, p.name())
		p.advance()
	}
	if p.accept("*") {
		return nameFromParts(parts), true
	}
	*p = start
	return ObjectName{}, false
}

func (p *parser) queryHints() []string {
	if !p.accept("OPTION") {
		return nil
	}
	return enclosedList(p, func() string {
		if hint := p.acceptAny("MAXDOP", "FAST", "MAXRECURSION"); hint != "" {
			return hint + " " + strconv.Itoa(p.integer())
		}
		if p.accept("USE", "HINT") {
			enclosedList(p, p.stringLiteral)
			return "USE HINT"
		}
		return p.expectAny("RECOMPILE", "FORCE ORDER", "KEEP PLAN", "KEEPFIXED PLAN", "OPTIMIZE FOR UNKNOWN",
			"LOOP JOIN", "HASH JOIN", "MERGE JOIN", "CONCAT UNION", "MERGE UNION", "HASH UNION",
			"HASH GROUP", "ORDER GROUP", "NO_PERFORMANCE_SPOOL", "ROBUST PLAN")
	})
}
