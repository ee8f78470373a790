package engine

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

// Procedure is a system stored procedure in the schema sys.
type Procedure struct {
	Name   string
	Params []Param
	Run    func(*Call) error
}

// Param is a parameter of a procedure. Its name includes the @.
type Param struct {
	Name     string
	Type     sqltype.Type
	Required bool
	// Default is the value of an omitted argument; the zero Value is NULL.
	Default sqltype.Value
}

// Function is a scalar function in the schema sys. Run gets arguments converted to Params.
type Function struct {
	Name   string
	Params []sqltype.Type
	Result sqltype.Type
	Run    func(Caller, []sqltype.Value) (sqltype.Value, error)
}

// TableFunction is a function that returns rows. Rows gets arguments converted to Params.
type TableFunction struct {
	Params  []sqltype.Type
	Columns []Column
	Rows    func([]sqltype.Value) ([]store.Row, error)
}

// View is a catalog or management view in the schema sys.
type View struct {
	Name    string
	Columns []Column
	Rows    func(Caller) ([]store.Row, error)
}

// Hooks let an extension take part in statements. Any of them may be nil.
type Hooks struct {
	// Alter runs in the transaction of a statement that changes a table's definition or truncates
	// or drops it, after the change; an error undoes the statement. after is nil for a drop.
	Alter func(tx *store.Tx, kind Alteration, before, after *store.Table) error
	// Restore runs in a transaction on a database that RESTORE has just loaded, before anyone can
	// see it. keepCDC is set by WITH KEEP_CDC and by a restore over the database that was backed up.
	Restore func(tx *store.Tx, keepCDC bool) error
	// FindTableFunction returns nil for a name that is not the extension's.
	FindTableFunction func(c Caller, schema, name string) (*TableFunction, error)
}

// Alteration is a kind of change to a table.
type Alteration int

// The kinds of change reported to Hooks.Alter. Columns are identified across a change by their ID.
const (
	AddColumn Alteration = iota
	DropColumn
	AlterColumn
	RenameColumn
	RenameTable
	AddIndex  // also a constraint
	DropIndex // also a constraint
	SwitchOut
	SwitchIn
	Truncate
	DropTable
)

// Extension is a feature built on the engine.
type Extension struct {
	Procedures []Procedure
	Functions  []Function
	Views      []View
	Hooks      Hooks
}

// Caller tells an extension who is asking, and about which database.
type Caller struct {
	// Database is the database that the name of the procedure, function or view resolved to.
	Database *store.Database
	// State is the database as the calling statement sees it.
	State *store.State

	session *Session
}

// Now returns the server's clock, in the server's zone.
func (c Caller) Now() time.Time { return c.session.engine.Now() }

// SystemDatabase returns master, tempdb, model or msdb.
func (c Caller) SystemDatabase(name string) *store.Database { return c.session.engine.database(name) }

// IsSysadmin reports whether the login is a member of the server role sysadmin.
func (c Caller) IsSysadmin() bool { return c.session.isSysadmin() }

// IsMember reports whether the caller belongs to a database role, directly or not.
// A sysadmin is dbo, and so a member of db_owner only.
func (c Caller) IsMember(role string) bool { return c.rights().isMember(role) }

// CanSelect reports whether the caller may read the table.
func (c Caller) CanSelect(t *store.Table) bool { return c.rights().onTable("SELECT", t) }

// HasPermission reports whether the caller holds a permission on the database, such as
// "VIEW DATABASE STATE".
func (c Caller) HasPermission(name string) bool { return c.rights().onDatabase(name) }

// Call is one run of a procedure.
type Call struct {
	Caller
	// Context ends when the client cancels the request.
	Context context.Context

	args  map[string]sqltype.Value
	batch *batch
}

// Arg returns the argument for a declared parameter, such as "@source_name", in its declared type.
func (c *Call) Arg(name string) sqltype.Value { return c.args[name] }

// Write runs change atomically, in the session's open transaction if it has one. change runs again
// after waiting for another transaction, so it must have no effects outside tx.
func (c *Call) Write(change func(*store.Tx) error) error { return c.batch.write(c.Database, change) }

// Result sends a result set to the client.
func (c *Call) Result(columns []Column, rows []store.Row) error {
	return c.batch.sendRows(columns, rows)
}

// Print sends an informational message to the client.
func (c *Call) Print(text string) error { return c.batch.out.Message(0, text) }
