// Package sqltarget replays into SQL databases. It holds what all of them share:
// checking and changing a table's shape, fitting values to stored types, the
// progress and the load log. A Dialect, in a package of its own, has the rest.
//
// The tables ctcast.progress and ctcast.load_log are made like any other, from
// the source types nvarchar, bigint and datetime2(3).
package sqltarget

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

// ErrRefused marks the error of a Write that some row's values caused, such as a
// broken constraint. The batch then finds that row by writing fewer at a time.
var ErrRefused = errors.New("the database refused the row")

// Dialect is one kind of database. This package itself writes the statements that all
// kinds share: CREATE TABLE with PRIMARY KEY or UNIQUE, ALTER TABLE ... ADD, DROP
// TABLE, and SELECT, INSERT, UPDATE and DELETE on one table.
type Dialect interface {
	Names
	Catalog
	Values
	// Write applies a set of rows, whose values all fit their columns.
	Write(ctx context.Context, tx Tx, rows *Rows) error
	// Savepoint returns the statements that are put around a Write.
	Savepoint() Savepoint
	// Explain is given every error of the driver. It returns one without a row's
	// values, which matches target.ErrUnavailable if trying again may help,
	// target.ErrConflict if another session has just created the same table or
	// schema, and ErrRefused if a row's values are at fault, as in a duplicate key.
	Explain(err error) error
}

// Names is how a database spells the names of tables and columns.
type Names interface {
	// Table returns a table's quoted, qualified name, or why it can have none.
	Table(name target.Name) (string, error)
	// Column returns a column's quoted name, or why it can have none.
	Column(name string) (string, error)
	// Fold returns the same text for names, quoted or not, that mean one object.
	Fold(name string) string
}

// Collator is a Names whose database compares names by a collation. It may then treat
// names as one although Fold keeps them apart.
type Collator interface {
	// Likeness returns the same text for bare names that may mean one object.
	Likeness(name string) string
}

// Catalog reads and changes definitions.
type Catalog interface {
	// Describe returns a stored table's definition, or nil if there is none.
	Describe(ctx context.Context, db Querier, name target.Name) (*Shape, error)
	// PrepareTable does what must precede CREATE TABLE, such as creating the schema.
	PrepareTable(ctx context.Context, tx Tx, name target.Name) error
	// TypeOf returns the type with which to create a column, which is part of a
	// unique key or not. A Text type stands in where no other holds every value.
	TypeOf(column source.Column, key bool) (Type, error)
	// Widen returns the statements that give a column of a quoted table a type
	// that holds more, or none if the database cannot do that exactly.
	Widen(table string, column Column, to Type) []string
}

// KeyIndexer is a Catalog whose PRIMARY KEY and UNIQUE cannot tell all keys apart.
type KeyIndexer interface {
	// KeyIndex returns the statement that indexes the key of a new, quoted table
	// in place of the constraint, or "" if that will do.
	KeyIndex(table string, key []Column) string
}

// Capturer is a Catalog whose tables may be a pipeline's own source.
type Capturer interface {
	// Captured reports whether a quoted table exists and has its changes captured.
	Captured(ctx context.Context, db Querier, table string) (bool, error)
}

// Values carries single values, which are never NULL, to and from the driver.
// ToDriver and FromDriver serve for most types.
type Values interface {
	// Placeholder returns the expression for a statement's nth argument, from 1.
	Placeholder(n int, t Type) string
	// Encode returns that argument.
	Encode(t Type, v source.Value) driver.Value
	// Equal returns the condition that two expressions of a key column's type
	// are the same, byte for byte. The first is the stored column.
	Equal(t Type, stored, other string) string
	// Select returns the expression that reads a column for Decode.
	Select(column Column) string
	// Decode returns a value in the form of the type's Kind.
	Decode(t Type, v driver.Value) (source.Value, error)
}

// Querier is a pool or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Tx is an open transaction, with its connection for use through Raw.
type Tx struct {
	*sql.Tx
	Conn *sql.Conn
}

// Savepoint holds statements. Release is empty if the database has none.
type Savepoint struct {
	Set, Undo, Release string
}

// Shape is the definition of a stored table.
type Shape struct {
	Columns []Column
	// Keys holds the column names of each unique index that covers every row, and
	// that Write can use to find a row.
	Keys [][]string
}

// Column is a column of a stored table.
type Column struct {
	Name string
	// Quoted is set by this package, and not by Describe.
	Quoted string
	Type   Type
	// NotNull refuses NULL. Default means that an insert may leave it out.
	NotNull, Default bool
	// Identity is numbered by the database unless an insert overrides that.
	Identity bool
	// Generated cannot be written, and the source's values are not stored.
	Generated bool
}

// Type says which values a stored column holds exactly. Zero limits are none.
type Type struct {
	// SQL declares it, with a collation if need be.
	SQL string
	// Kind is the form of its values, or zero for a type that ctcast cannot
	// write. Int32 and Int64 mean the same, as do Millis and DateTime.
	Kind source.Kind
	// Precision is the digits of a Decimal, and zero for any number of them.
	// Scale is the digits after the point, of a Decimal with Precision or a time.
	Precision, Scale int
	// Min and Max bound Value.Int of an integer, a date or a date and time.
	Min, Max int64
	// Length bounds a Text or Binary, as counted by Measure. If that is nil, it
	// counts the code points of a Text and the bytes of a Binary.
	Length  int
	Measure func([]byte) int
	// Padded fills a value up to Length.
	Padded bool
	// Check, unless nil, refuses further values. Its error quotes none.
	Check func(source.Value) error
	// Replace, unless nil, returns a text with U+FFFD for what Check refuses.
	Replace func([]byte) []byte
	// Partial holds fewer values than a type that has the same limits and is not
	// Partial, as varchar does beside nvarchar.
	Partial bool
}
