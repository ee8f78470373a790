package tsql

func (p *parser) createDatabase() Statement {
	s := &CreateDatabase{Name: p.name()}
	if p.accept("CONTAINMENT", "=") {
		p.name()
	}
	if p.accept("ON") {
		p.accept("PRIMARY")
		list(p, p.databaseFile)
	}
	if p.accept("LOG", "ON") {
		list(p, p.databaseFile)
	}
	s.Collation = p.collation()
	if p.at("(") { // Azure's edition and size
		p.skipTerm()
	}
	if p.accept("WITH") {
		p.skipStatement()
	}
	return s
}

// databaseFile skips a file's description, and the filegroup that it begins.
func (p *parser) databaseFile() token {
	if p.accept("FILEGROUP") {
		p.name()
		p.acceptAny("CONTAINS FILESTREAM", "CONTAINS MEMORY_OPTIMIZED_DATA")
		p.accept("DEFAULT")
	}
	p.expect("(")
	p.options(func() { p.storageOption("NAME", "FILENAME", "SIZE", "MAXSIZE", "FILEGROWTH") })
	return p.previous
}

func (p *parser) alterDatabase() Statement {
	s := &AlterDatabase{}
	if !p.accept("CURRENT") {
		s.Name = p.name()
	}
	switch {
	case p.at("COLLATE"):
		s.Collation = p.collation()
	case p.acceptAny("ADD FILEGROUP", "ADD FILE", "ADD LOG FILE", "MODIFY FILEGROUP", "MODIFY FILE") != "":
		p.skipStatement()
	default:
		p.expect("SET")
		s.Options = list(p, p.databaseOption)
		s.RollbackImmediate = p.acceptAny("WITH ROLLBACK IMMEDIATE", "WITH NO_WAIT") == "WITH ROLLBACK IMMEDIATE"
	}
	return s
}

func (p *parser) databaseOption() DatabaseOption {
	if name := p.acceptAny("READ_ONLY", "READ_WRITE", "SINGLE_USER", "MULTI_USER", "ONLINE", "OFFLINE", "ENABLE_BROKER", "DISABLE_BROKER"); name != "" {
		return DatabaseOption{Name: name}
	}
	if name := p.acceptAny("READ_COMMITTED_SNAPSHOT", "ALLOW_SNAPSHOT_ISOLATION"); name != "" {
		return DatabaseOption{Name: name, Value: p.onOrOff()}
	}
	if p.accept("RECOVERY") {
		return DatabaseOption{Name: "RECOVERY", Value: p.expectAny("FULL", "SIMPLE", "BULK_LOGGED")}
	}
	name := p.expectAny("ACCELERATED_DATABASE_RECOVERY", "ANSI_NULL_DEFAULT", "ANSI_NULLS", "ANSI_PADDING", "ANSI_WARNINGS", "ARITHABORT",
		"AUTO_CLOSE", "AUTO_CREATE_STATISTICS", "AUTO_SHRINK", "AUTO_UPDATE_STATISTICS", "AUTO_UPDATE_STATISTICS_ASYNC", "AUTOMATIC_TUNING",
		"CHANGE_TRACKING", "COMPATIBILITY_LEVEL", "CONCAT_NULL_YIELDS_NULL", "CONTAINMENT", "CURSOR_CLOSE_ON_COMMIT", "CURSOR_DEFAULT",
		"DATE_CORRELATION_OPTIMIZATION", "DB_CHAINING", "DELAYED_DURABILITY", "ENCRYPTION", "FILESTREAM", "HONOR_BROKER_PRIORITY",
		"MEMORY_OPTIMIZED_ELEVATE_TO_SNAPSHOT", "NUMERIC_ROUNDABORT", "OPTIMIZED_LOCKING", "PAGE_VERIFY", "PARAMETERIZATION", "QUERY_STORE",
		"QUOTED_IDENTIFIER", "RECURSIVE_TRIGGERS", "TARGET_RECOVERY_TIME", "TEMPORAL_HISTORY_RETENTION", "TORN_PAGE_DETECTION", "TRUSTWORTHY")
	p.accept("=")
	p.skipTerm()
	if p.at("(", "SECONDS", "MINUTES") {
		p.skipTerm()
	}
	return DatabaseOption{Name: name}
}
