package tsql

func (p *parser) merge() Statement {
	p.accept("INTO")
	s := &Merge{Target: p.target()}
	if !p.at("USING") {
		s.Target.Alias = p.tableAlias()
	}
	p.expect("USING")
	s.Source = p.joins()
	p.expect("ON")
	s.On = p.condition()
	for p.expect("WHEN"); len(s.Clauses) == 0 || p.accept("WHEN"); {
		clause := p.mergeClause()
		p.checkMergeClause(clause, s.Clauses)
		s.Clauses = append(s.Clauses, clause)
	}
	if p.queryHints(); !p.at(";") {
		p.fail(10713, "A MERGE statement must be terminated by a semi-colon (;).")
	}
	return s
}

func (p *parser) mergeClause() MergeClause {
	var c MergeClause
	switch p.expectAny("MATCHED", "NOT MATCHED BY SOURCE", "NOT MATCHED BY TARGET", "NOT MATCHED") {
	case "MATCHED":
	case "NOT MATCHED BY SOURCE":
		c.When = NotMatchedBySource
	default:
		c.When = NotMatchedByTarget
	}
	c.Condition = p.conditionAfter("AND")
	p.expect("THEN")
	switch action := p.expectAny("INSERT", "UPDATE SET", "DELETE"); {
	case (action == "INSERT") != (c.When == NotMatchedByTarget):
		p.fail(10711, "An action of this type is not allowed in this WHEN clause of a MERGE statement.")
	case action == "INSERT":
		c.Insert = p.mergeInsert()
	case action != "DELETE":
		c.Set = list(p, p.assignment)
	}
	return c
}

func (p *parser) mergeInsert() *Insert {
	s := &Insert{Columns: p.optionalNames()}
	if !p.accept("DEFAULT", "VALUES") {
		p.expect("VALUES")
		s.Rows = [][]Expr{enclosedList(p, p.valueOrDefault)}
	}
	return s
}

func (p *parser) checkMergeClause(c MergeClause, earlier []MergeClause) {
	for _, other := range earlier {
		switch {
		case other.When != c.When:
		case (other.Set == nil) == (c.Set == nil):
			p.fail(10714, "An action of one type cannot appear more than once for one WHEN clause of a MERGE statement.")
		case other.Condition == nil:
			p.fail(5324, "In a MERGE statement, a WHEN clause cannot appear after one of its kind with no search condition.")
		}
	}
}
