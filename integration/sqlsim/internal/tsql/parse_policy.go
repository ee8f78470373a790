package tsql

// defineFunction parses CREATE or ALTER FUNCTION, or returns nil if something else comes next.
func (p *parser) defineFunction() Statement {
	verb := p.acceptAny("CREATE FUNCTION", "ALTER FUNCTION", "CREATE OR ALTER FUNCTION")
	if verb == "" {
		return nil
	}
	s := &DefineFunction{Name: p.objectName(), Create: verb != "ALTER FUNCTION", Alter: verb != "CREATE FUNCTION"}
	if !p.accept("(", ")") {
		s.Params = enclosedList(p, p.param)
	}
	p.expect("RETURNS", "TABLE")
	s.SchemaBinding = p.accept("WITH", "SCHEMABINDING")
	p.accept("AS")
	p.expect("RETURN")
	if p.at("(") {
		s.Body = enclosed(p, p.subquery)
	} else {
		s.Body = p.subquery()
	}
	p.skipSemicolons()
	return s
}

func (p *parser) definePolicy(create bool) Statement {
	s := &DefinePolicy{Name: p.objectName(), Create: create}
	if p.at("ADD") || !create && !p.at("WITH") {
		s.Predicates = list(p, p.predicateChange)
	}
	if p.accept("WITH") {
		enclosedList(p, func() string {
			option := &s.State
			if create && p.accept("SCHEMABINDING") {
				option = &s.SchemaBinding
			} else {
				p.expect("STATE")
			}
			p.expect("=")
			*option = p.onOrOff()
			return *option
		})
	}
	return s
}

func (p *parser) predicateChange() PredicateChange {
	c := PredicateChange{Action: p.expectAny("ADD", "ALTER", "DROP")}
	p.expect("FILTER", "PREDICATE")
	if c.Action != "DROP" {
		c.Function, c.Args = p.objectName(), p.arguments()
	}
	c.Table = p.onTable()
	return c
}
