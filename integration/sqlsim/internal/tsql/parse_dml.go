package tsql

const maxInsertRows = 1000

func (p *parser) target() TableRef {
	table := TableRef{Name: p.tableName(), Hints: p.tableHints()}
	if readsDirty(table.Hints) {
		p.fail(1065, "The NOLOCK and READUNCOMMITTED lock hints are not allowed for target tables of INSERT, UPDATE, DELETE or MERGE statements.")
	}
	return table
}

func (p *parser) insert() Statement {
	p.accept("INTO")
	s := &Insert{Table: p.target()}
	if p.accept("DEFAULT", "VALUES") {
		return s
	}
	if !p.atSubquery() {
		s.Columns = p.optionalNames()
	}
	if p.at("EXEC", "EXECUTE") {
		s.Exec = p.sessionStatement()
		return s
	}
	if !p.accept("VALUES") {
		s.Query = p.selectStatement()
		return s
	}
	s.Rows = p.rows(p.valueOrDefault)
	switch {
	case len(s.Rows) > maxInsertRows:
		p.fail(10738, "The number of row value expressions in the INSERT statement exceeds the maximum allowed number of 1000 row values.")
	case len(s.Columns) > len(s.Rows[0]):
		p.fail(109, "There are more columns in the INSERT statement than values specified in the VALUES clause.")
	case s.Columns != nil && len(s.Columns) < len(s.Rows[0]):
		p.fail(110, "There are fewer columns in the INSERT statement than values specified in the VALUES clause.")
	}
	return s
}

func (p *parser) update() Statement {
	s := &Update{Top: p.top(), Table: p.target()}
	p.expect("SET")
	s.Set, s.From, s.Where = list(p, p.assignment), p.from(), p.conditionAfter("WHERE")
	p.queryHints()
	return s
}

func (p *parser) assignment() Assignment {
	parts := []string{p.name()}
	for len(parts) < 4 && p.accept(".") {
		parts = append(parts, p.name())
	}
	column := columnFromParts(parts)
	return Assignment{Column: *column, Value: p.assigned(column, p.valueOrDefault)}
}

func isAssignment(symbol string) bool {
	switch symbol {
	case "=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=":
		return true
	}
	return false
}

// assigned parses "= value", or a compound assignment to target.
func (p *parser) assigned(target Expr, value func() Expr) Expr {
	if !isAssignment(p.token.key) {
		p.unexpected()
	}
	if symbol := p.advance().key; symbol != "=" {
		return &Binary{Op: Operator(symbol[:1]), Left: target, Right: p.value()}
	}
	return value()
}

func (p *parser) delete() Statement {
	s := &Delete{Top: p.top()}
	p.accept("FROM")
	s.Table, s.From, s.Where = p.target(), p.from(), p.conditionAfter("WHERE")
	p.queryHints()
	return s
}
