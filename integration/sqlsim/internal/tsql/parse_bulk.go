package tsql

func (p *parser) insertBulk() Statement {
	s := &InsertBulk{Table: p.objectName(), Columns: enclosedList(p, p.bulkColumn)}
	if p.accept("WITH") {
		s.Options = enclosedList(p, p.bulkOption)
	}
	return s
}

func (p *parser) bulkColumn() string {
	name := p.name()
	p.typeName()
	if p.accept("COLLATE") {
		p.name()
	}
	p.acceptAny("NULL", "NOT NULL")
	return name
}

func (p *parser) bulkOption() string {
	option := p.expectAny("CHECK_CONSTRAINTS", "FIRE_TRIGGERS", "KEEP_NULLS", "TABLOCK", "KILOBYTES_PER_BATCH", "ROWS_PER_BATCH")
	if option == "KILOBYTES_PER_BATCH" || option == "ROWS_PER_BATCH" {
		p.expect("=")
		p.signedInteger()
	}
	return option
}
