package engine

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// Session is one connection. Its requests must come one at a time.
type Session struct {
	engine *Engine
	id     int
	login  string
	// home is the database that was asked for at login.
	home     *store.Database
	database atomic.Pointer[store.Database]
	alive    context.Context
	kill     context.CancelFunc

	options     options
	transaction transaction
	// temporary and tableVariables are made on first use.
	temporary, tableVariables *store.Database
	prepared                  map[int64]prepared
	lastHandle                int64
	// bulk is the INSERT BULK whose rows are due.
	bulk *tsql.InsertBulk
	// identityInsert is the table for which IDENTITY_INSERT is on, or zero.
	identityInsert int32
	lastIdentity   sqltype.Value
	rowCount       int64
	lastError      int
	// visited counts the rows looked at since the last report to the engine.
	visited int64
	// work is nil unless the session is counted apart from the rest.
	work *Work
	// refusedWrites is set on a secondary only.
	refusedWrites *atomic.Int64
}

// Open logs in. An empty database means the login's default. Errors are *sqltype.Error.
func (e *Engine) Open(name, password, database string) (*Session, error) {
	if l, _ := e.login(name); l.password != password {
		return nil, loginFailed(name)
	}
	return e.OpenVouched(name, database)
}

func loginFailed(name string) error {
	return sqltype.Errorf(18456, "Login failed for user '%s'.", name).WithClass(14)
}

// OpenVouched is Open for a client whose identity a directory has proved.
func (e *Engine) OpenVouched(name, database string) (*Session, error) {
	l, known := e.login(name)
	if !known || l.disabled {
		return nil, loginFailed(name)
	}
	s := &Session{engine: e, login: l.name, options: defaultOptions(), prepared: map[int64]prepared{}}
	s.alive, s.kill = context.WithCancel(context.Background())
	database = cmp.Or(database, l.defaultDatabase, "master")
	if s.use(database) != nil {
		s.kill()
		return nil, sqltype.Errorf(4060, "Cannot open database \"%s\" requested by the login. The login failed.", database).WithClass(11)
	}
	s.home = s.database.Load()
	return s, nil
}

// use enters a database, and on first use joins the engine's sessions. Both happen under the
// engine's lock, so that DROP DATABASE and RESTORE see everyone who is inside.
func (s *Session) use(name string) error {
	db, err := s.databaseNamed(name)
	if err != nil {
		return err
	}
	if s.rightsIn(db.State().Catalog, db).user == nil {
		return s.noAccess(db)
	}
	e := s.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if db.Closed() {
		return unknownDatabase(name)
	}
	if db.State().Catalog.Offline {
		return sqltype.Errorf(942, "Database '%s' cannot be opened because it is offline.", db.Name).WithClass(14)
	}
	if db.State().Catalog.SingleUser {
		if sole := e.soleUsers[db.ID]; sole != nil && sole != s && sole.alive.Err() == nil {
			return sqltype.Errorf(924, "Database '%s' is already open and can only have one user at a time.", db.Name).WithClass(14)
		}
		e.soleUsers[db.ID] = s
	}
	if s.id == 0 {
		e.lastSession++
		s.id, e.sessions[e.lastSession] = e.lastSession, s
	}
	s.database.Store(db)
	return nil
}

// databaseNamed finds a database; the empty name is the current one.
func (s *Session) databaseNamed(name string) (*store.Database, error) {
	if name == "" {
		return s.database.Load(), nil
	}
	if name == ownTempDB {
		return s.tempDB(), nil
	}
	if name == ownVariables {
		return s.variablesDB(), nil
	}
	if db := s.engine.database(name); db != nil {
		return db, nil
	}
	return nil, unknownDatabase(name)
}

func unknownDatabase(name string) error {
	return sqltype.Errorf(911, "Database '%s' does not exist. Make sure that the name is entered correctly.", name)
}

// ID returns @@SPID.
func (s *Session) ID() int { return s.id }

// Login returns the name of the login.
func (s *Session) Login() string { return s.login }

// Database returns the name of the current database.
func (s *Session) Database() string { return s.database.Load().Name }

// Collation returns the collation of the current database.
func (s *Session) Collation() *sqltype.Collation { return s.database.Load().Collation }

// Killed is closed when the server ends the session. Its connection should then be closed.
func (s *Session) Killed() <-chan struct{} { return s.alive.Done() }

// Reset returns the session to its state after login. As on SQL Server, the isolation level stays.
func (s *Session) Reset() {
	s.transaction.abandon()
	isolation := s.options.isolation
	s.options, s.identityInsert, s.lastIdentity = defaultOptions(), 0, sqltype.Null()
	s.options.isolation, s.temporary, s.bulk = isolation, nil, nil
	clear(s.prepared)
	if s.database.Load() != s.home && s.use(s.home.Name) != nil {
		s.kill()
	}
}

// Close rolls back what is open and ends the session. No request may be running.
func (s *Session) Close() {
	s.kill()
	s.transaction.abandon()
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	delete(s.engine.sessions, s.id)
}

// Batch runs T-SQL text. SQL errors go to out; only out's and ctx's errors are returned.
func (s *Session) Batch(ctx context.Context, text string, out Output) error {
	return s.request(ctx, out, func(b *batch) error { return b.runText(text) })
}

// Call runs a procedure, sp_executesql included, and reports errors as Batch does. It sets the
// values of output arguments.
func (s *Session) Call(ctx context.Context, procedure string, args []Argument, out Output) error {
	return s.request(ctx, out, func(b *batch) error {
		name, ok := tsql.ParseObjectName(procedure)
		if !ok {
			return unknownProcedure(procedure)
		}
		plain := make([]argument, len(args))
		for i, arg := range args {
			plain[i].Argument = arg
		}
		err := b.callProcedure(name, plain)
		for i := range args {
			args[i] = plain[i].Argument
		}
		return err
	})
}

func (s *Session) request(ctx context.Context, out Output, run func(*batch) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() { s.tableVariables = nil }()
	defer context.AfterFunc(s.alive, cancel)()
	b := &batch{session: s, ctx: ctx, out: out, variables: map[string]*variable{}}
	if s.alive.Err() != nil {
		return out.Error(killedError())
	}
	if s.bulk != nil {
		s.bulk = nil
		return b.report(sqltype.Errorf(4022, "Bulk load data was expected but not sent. The batch will be terminated."))
	}
	err := run(b)
	if err != nil && s.alive.Err() != nil {
		return out.Error(killedError())
	}
	if failure := asSQLError(err); failure != nil {
		return b.report(failure)
	}
	return err
}

func killedError() *sqltype.Error {
	return sqltype.Errorf(596, "Cannot continue the execution because the session is in the kill state.").WithClass(21)
}

// reportVisits adds to the engine's count, before the client learns that the statement is done.
func (s *Session) reportVisits() {
	s.engine.visited.Add(s.visited)
	if s.work != nil {
		s.work.RowsVisited.Add(s.visited)
	}
	s.visited = 0
}

func (s *Session) countStatement() {
	s.engine.statements.Add(1)
	if s.work != nil {
		s.work.Statements.Add(1)
	}
}

// Work is Engine.Stats for some sessions.
type Work struct{ Statements, RowsVisited atomic.Int64 }

// CountIn adds what the session does from now on to a count.
func (s *Session) CountIn(work *Work) { s.work = work }
