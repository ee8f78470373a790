// Package engine runs T-SQL on the databases of package store.
//
// A statement is compiled into closures each time it runs: a binder resolves its names against an
// immutable state and picks an index for each table, and rows then stream to the session's Output
// with no lock held. Features such as change data capture plug in as an Extension.
package engine

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/builtin"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

// Engine is one server.
type Engine struct {
	config    Config
	collation *sqltype.Collation
	zone      *time.Location
	extension Extension
	hooks     []Hooks
	parsed    parseCache

	statements, visited atomic.Int64
	textReplSize        serverOption

	mu          sync.Mutex
	databases   []*store.Database
	logins      map[string]login
	sessions    map[int]*Session
	lastSession int
	backups     map[string]*store.Backup
	// soleUsers holds, by database id, the session that has a SINGLE_USER database.
	soleUsers map[int32]*Session
}

// The ids below firstUserDatabase belong to master, tempdb, model and msdb.
const (
	firstUserDatabase = 5
	firstUserSession  = 51
)

// New returns a server with the system databases and the login sa.
func New(config Config) (*Engine, error) {
	config.TimeZone = cmp.Or(config.TimeZone, "UTC")
	if config.Now == nil {
		config.Now = time.Now
	}
	zone, err := builtin.Zone(config.TimeZone)
	if err != nil {
		return nil, err
	}
	collation, err := sqltype.LookupCollation(cmp.Or(config.Collation, sqltype.DefaultCollation().Name()))
	if err != nil {
		return nil, err
	}
	e := &Engine{
		config: config, collation: collation, zone: zone, lastSession: firstUserSession - 1,
		logins:   map[string]login{"sa": {name: "sa", password: config.Password, sysadmin: true}},
		sessions: map[int]*Session{}, backups: map[string]*store.Backup{}, soleUsers: map[int32]*Session{},
	}
	e.extension.Procedures = systemProcedures()
	e.textReplSize.configured.Store(defaultTextReplSize)
	e.textReplSize.inUse.Store(defaultTextReplSize)
	for _, name := range []string{"master", "tempdb", "model", "msdb"} {
		if err := e.createDatabase(name, collation); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Extend adds a feature. It must be called before the first session opens.
func (e *Engine) Extend(x Extension) {
	e.extension.Procedures = append(e.extension.Procedures, x.Procedures...)
	e.extension.Functions = append(e.extension.Functions, x.Functions...)
	e.extension.Views = append(e.extension.Views, x.Views...)
	e.hooks = append(e.hooks, x.Hooks)
}

// Now returns the server's clock, in the server's zone.
func (e *Engine) Now() time.Time { return e.config.Now().In(e.zone) }

// Stats returns how many statements sessions have run, and how many table rows those have looked at.
func (e *Engine) Stats() (statements, rowsVisited int64) {
	return e.statements.Load(), e.visited.Load()
}

// Databases returns all databases, by id.
func (e *Engine) Databases() []*store.Database {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.databases)
}

// database returns the database of that name, or nil.
func (e *Engine) database(name string) *store.Database {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.databaseLocked(name)
}

func (e *Engine) databaseLocked(name string) *store.Database {
	for _, db := range e.databases {
		if store.SameName(e.collation, db.Name, name) {
			return db
		}
	}
	return nil
}

// lookupByName finds an item of the schema sys.
func lookupByName[T any](b *binder, items []T, want string, name func(T) string) (item T, found bool) {
	if i := slices.IndexFunc(items, func(item T) bool { return b.sameName(name(item), want) }); i >= 0 {
		return items[i], true
	}
	return item, false
}
