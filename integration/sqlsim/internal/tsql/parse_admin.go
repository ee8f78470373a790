package tsql

func (p *parser) adminStatement() Statement {
	switch {
	case p.accept("CREATE"):
		return p.create()
	case p.accept("ALTER"):
		return p.alter()
	case p.accept("DROP"):
		return p.drop()
	case p.at("GRANT", "DENY", "REVOKE"):
		return p.permission(PermissionAction(p.advance().key))
	case p.accept("BACKUP", "DATABASE"):
		return &Backup{Database: p.name(), Disk: p.disk("TO"), Options: p.backupOptions(
			"INIT", "NOINIT", "FORMAT", "COPY_ONLY", "COMPRESSION", "CHECKSUM")}
	case p.accept("RESTORE", "DATABASE"):
		return &Restore{Database: p.name(), Disk: p.disk("FROM"), Options: p.backupOptions(
			"REPLACE", "KEEP_CDC", "RECOVERY", "CHECKSUM", "MOVE")}
	case p.accept("CHECKPOINT"):
		return &Checkpoint{}
	case p.accept("RECONFIGURE"):
		return &Reconfigure{}
	case p.accept("KILL"):
		return &Kill{Session: p.integer()}
	}
	return nil
}

func (p *parser) create() Statement {
	switch {
	case p.accept("TABLE"):
		return p.createTable()
	case p.accept("DATABASE"):
		return &CreateDatabase{Name: p.name(), Collation: p.collation()}
	case p.accept("SCHEMA"):
		p.fail(111, "'CREATE SCHEMA' must be the first statement in a query batch.")
	case p.accept("TYPE"):
		name := p.objectName()
		p.expect("FROM")
		return &CreateType{Name: name, Base: p.typeName(), NotNull: p.nullability() == NotNull}
	case p.accept("LOGIN"):
		return p.createLogin()
	case p.accept("USER"):
		return p.createUser()
	case p.accept("ROLE"):
		return &CreateRole{Name: p.name()}
	}
	return p.createIndex()
}

func (p *parser) createSchema() Statement {
	s := &CreateSchema{Name: p.name()}
	if p.accept("AUTHORIZATION") {
		s.Owner = p.name()
	}
	return s
}

func (p *parser) alter() Statement {
	start := p.previous.start
	switch p.expectAny("TABLE", "INDEX", "DATABASE", "LOGIN", "ROLE", "SERVER ROLE") {
	case "TABLE":
		s := p.alterTable()
		s.Text = p.source[start:p.previous.end]
		return s
	case "INDEX":
		return &AlterIndex{Name: p.name(), Table: p.onTable(), Disable: p.expectAny("DISABLE", "REBUILD") == "DISABLE"}
	case "DATABASE":
		return p.alterDatabase()
	case "LOGIN":
		return p.alterLogin()
	case "ROLE":
		return p.alterRole(false)
	default:
		return p.alterRole(true)
	}
}

func (p *parser) alterDatabase() Statement {
	s := &AlterDatabase{}
	if !p.accept("CURRENT") {
		s.Name = p.name()
	}
	p.expect("SET")
	s.Option = p.expectAny("READ_ONLY", "READ_WRITE", "SINGLE_USER", "MULTI_USER",
		"READ_COMMITTED_SNAPSHOT", "ALLOW_SNAPSHOT_ISOLATION", "RECOVERY")
	switch s.Option {
	case "READ_COMMITTED_SNAPSHOT", "ALLOW_SNAPSHOT_ISOLATION":
		s.Value = p.onOrOff()
	case "RECOVERY":
		s.Value = p.expectAny("FULL", "SIMPLE", "BULK_LOGGED")
	}
	s.RollbackImmediate = p.accept("WITH", "ROLLBACK", "IMMEDIATE")
	return s
}

func (p *parser) drop() Statement {
	if p.accept("INDEX") {
		return &DropIndex{IfExists: p.ifExists(), Name: p.name(), Table: p.onTable()}
	}
	s := &Drop{Kind: ObjectKind(p.expectAny("DATABASE", "SCHEMA", "TABLE", "TYPE", "LOGIN", "USER", "ROLE"))}
	s.IfExists = s.Kind != LoginObject && p.ifExists()
	name := func() ObjectName { return ObjectName{Name: p.name()} }
	if s.Kind == TableObject || s.Kind == TypeObject {
		name = p.objectName
	}
	if s.Kind == TableObject || s.Kind == DatabaseObject {
		s.Names = list(p, name)
	} else {
		s.Names = []ObjectName{name()}
	}
	return s
}

func (p *parser) ifExists() bool { return p.accept("IF", "EXISTS") }

func (p *parser) disk(preposition string) Expr {
	p.expect(preposition, "DISK", "=")
	return p.stringOrVariable()
}

func (p *parser) backupOptions(known ...string) []string {
	if !p.accept("WITH") {
		return nil
	}
	return list(p, func() string {
		option := p.expectAny(known...)
		if option == "MOVE" {
			p.stringOrVariable()
			p.expect("TO")
			p.stringOrVariable()
		}
		return option
	})
}
