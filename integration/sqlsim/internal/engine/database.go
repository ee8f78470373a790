package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

func newGUID() sqltype.Value {
	var guid [16]byte
	_, _ = rand.Read(guid[:]) // documented never to fail
	return sqltype.NewBytes(guid[:])
}

// administer checks a statement that only a sysadmin may run, and never in a transaction.
func (b *batch) administer(statement string) error {
	if !b.session.isSysadmin() {
		return sqltype.Errorf(262, "%s permission denied in database 'master'.", statement).WithClass(14)
	}
	return b.outsideTransaction(statement)
}

func (b *batch) createDatabase(s *tsql.CreateDatabase) error {
	if err := b.administer("CREATE DATABASE"); err != nil {
		return err
	}
	e := b.session.engine
	collation, err := sqltype.LookupCollation(cmp.Or(s.Collation, e.collation.Name()))
	if err != nil {
		return err
	}
	return e.createDatabase(s.Name, collation)
}

func (e *Engine) createDatabase(name string, collation *sqltype.Collation) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.databaseLocked(name) != nil {
		return sqltype.Errorf(1801, "Database '%s' already exists. Choose a different database name.", name)
	}
	db := store.NewDatabase(e.freeDatabaseID(), name, collation, e.Now)
	e.install(db)
	return editOptions(context.Background(), db, func(c *store.Catalog) {
		c.GUID, c.Fork = newGUID(), newGUID()
		c.Family = c.Fork
		c.ReadCommittedSnapshot = e.config.ReadCommittedSnapshot && db.ID >= firstUserDatabase
	})
}

func editOptions(ctx context.Context, db *store.Database, edit func(*store.Catalog)) error {
	return db.Update(ctx, func(tx *store.Tx) error {
		c, err := tx.EditCatalog()
		if err == nil {
			edit(c)
		}
		return err
	})
}

// freeDatabaseID returns the lowest unused id: SQL Server reuses them. The caller holds e.mu.
func (e *Engine) freeDatabaseID() int32 {
	id := int32(1)
	for _, db := range e.databases {
		if db.ID == id {
			id++
		}
	}
	return id
}

// install adds a database. The caller holds e.mu.
func (e *Engine) install(db *store.Database) {
	e.databases = append(e.databases, db)
	slices.SortFunc(e.databases, func(x, y *store.Database) int { return cmp.Compare(x.ID, y.ID) })
}

// remove takes a database away. The caller holds e.mu.
func (e *Engine) remove(db *store.Database) {
	db.Close()
	e.databases = slices.DeleteFunc(e.databases, func(other *store.Database) bool { return other == db })
	delete(e.soleUsers, db.ID)
}

// usersOf returns the live sessions in a database. The caller holds e.mu.
func (e *Engine) usersOf(db *store.Database) (users []*Session) {
	for _, s := range e.sessions {
		if s.database.Load() == db && s.alive.Err() == nil {
			users = append(users, s)
		}
	}
	return users
}

// evict ends the sessions in a database, other than keep. The caller holds e.mu.
func (e *Engine) evict(db *store.Database, keep *Session) {
	for _, s := range e.usersOf(db) {
		if s != keep {
			s.kill()
		}
	}
}

func (b *batch) dropDatabase(name string) error {
	if err := b.administer("DROP DATABASE"); err != nil {
		return err
	}
	e := b.session.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	switch db := e.databaseLocked(name); {
	case db == nil:
		return sqltype.Errorf(3701, "Cannot drop the database '%s', because it does not exist or you do not have permission.", name)
	case db.ID < firstUserDatabase:
		return sqltype.Errorf(3708, "Cannot drop the database '%s' because it is a system database.", name)
	case len(e.usersOf(db)) > 0:
		return sqltype.Errorf(3702, "Cannot drop database \"%s\" because it is currently in use.", name)
	default:
		e.remove(db)
		return nil
	}
}

func (b *batch) alterDatabase(s *tsql.AlterDatabase) error {
	if err := b.outsideTransaction("ALTER DATABASE"); err != nil {
		return err
	}
	v, err := b.newBinder(nil).visit(s.Name)
	if err != nil || !v.rights.onDatabase("ALTER") {
		return sqltype.Errorf(5011, "User does not have permission to alter database '%s', the database does not exist, or the database is not in a state that allows access checks.", s.Name)
	}
	if s.Collation != "" {
		return b.collateDatabase(v.db, s.Collation)
	}
	// Once before the change, to free the locks that it may need, and once for those who came in meanwhile.
	b.claim(v.db, s)
	defer b.claim(v.db, s)
	return editOptions(b.ctx, v.db, func(c *store.Catalog) {
		for _, option := range s.Options {
			setDatabaseOption(c, option)
		}
	})
}

func setDatabaseOption(c *store.Catalog, option tsql.DatabaseOption) {
	switch option.Name {
	case "READ_ONLY", "READ_WRITE":
		c.ReadOnly = option.Name == "READ_ONLY"
	case "SINGLE_USER", "MULTI_USER":
		c.SingleUser = option.Name == "SINGLE_USER"
	case "ONLINE", "OFFLINE":
		c.Offline = option.Name == "OFFLINE"
	case "READ_COMMITTED_SNAPSHOT":
		c.ReadCommittedSnapshot = option.Value == "ON"
	case "ALLOW_SNAPSHOT_ISOLATION":
		c.SnapshotIsolation = option.Value == "ON"
	case "RECOVERY":
		c.Recovery = option.Value
	}
}

// collateDatabase replaces a database with a copy, since sessions read its collation without a lock.
func (b *batch) collateDatabase(old *store.Database, name string) error {
	collation, err := sqltype.LookupCollation(name)
	if err != nil {
		return err
	}
	if old.State().Catalog.CDCEnabled {
		return sqltype.Unsupported("changing the collation of a database with CDC")
	}
	s, e := b.session, b.session.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if slices.ContainsFunc(e.usersOf(old), func(user *Session) bool { return user != s }) {
		return sqltype.Errorf(5030, "The database could not be exclusively locked to perform the operation.")
	}
	backup := old.Backup()
	if err := backup.Collate(collation); err != nil {
		return err
	}
	db := backup.Restore(old.ID, old.Name, e.Now)
	db.Created = old.Created
	e.remove(old)
	e.install(db)
	if !s.database.CompareAndSwap(old, db) {
		return nil
	}
	return b.out.DatabaseChanged(db.Name, db.Name) // which tells the client the collation
}

// claim gives the session the database to itself, as far as the statement asks for that.
func (b *batch) claim(db *store.Database, s *tsql.AlterDatabase) {
	e := b.session.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if slices.Contains(s.Options, tsql.DatabaseOption{Name: "SINGLE_USER"}) {
		e.soleUsers[db.ID] = b.session
	}
	if s.RollbackImmediate {
		e.evict(db, b.session)
	}
}

func (b *batch) killSession(id int) error {
	if !b.session.isSysadmin() {
		return sqltype.Errorf(6102, "User does not have permission to use the KILL statement.").WithClass(14)
	}
	e := b.session.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	switch victim := e.sessions[id]; victim {
	case nil:
		return sqltype.Errorf(6106, "Process ID %d is not an active process ID.", id)
	case b.session:
		return sqltype.Errorf(6104, "Cannot use KILL to kill your own process.")
	default:
		victim.kill()
		return nil
	}
}
