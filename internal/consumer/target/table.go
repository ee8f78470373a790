package target

import "github.com/ctcast/ctcast/source"

// Name is what a table is called in the target: by default, as in the source.
// Both parts are users' text. A store with schemas creates a missing one. SQLite
// calls the table Table if Schema is dbo or main, and otherwise Schema_Table.
// Delta keeps it in the directory Schema/Table.
type Name struct {
	Schema, Table string
}

// String returns schema.table.
func (n Name) String() string { return n.Schema + "." + n.Table }

// Mode is what a table's rows stand for, and so how changes are applied.
type Mode uint8

const (
	// Latest keeps one row for each key. No two changes of an Apply share a key.
	// Deletes go first, and one of a missing row does nothing. Any other change
	// inserts or updates; there an Unavailable value keeps what is stored, and
	// is NULL in a new row.
	Latest Mode = iota
	// Log is for tables without a key. Each change is appended as it is, and no
	// value is Unavailable. Columns ends with ones that describe the event.
	Log
	// History keeps each version of a row. Columns ends with Position, ValidFrom,
	// ValidTo, Current and Deleted, and Key and Position identify a version.
	//
	// Each change is appended as it is. Before that, a change with Supersedes closes
	// the stored Current version of its key, if there is one: Current becomes false,
	// and ValidTo becomes the change's ValidFrom. An Apply has at most one such change
	// for a key. Only such a change has Unavailable values; they take the closed
	// version's, or NULL.
	//
	// Time never runs backwards for a key: a ValidFrom or ValidTo that is earlier than
	// the closed version's ValidFrom is raised to it.
	History
)

// The columns that replay adds to a table whose Mode is History.
const (
	Position  = "ctcast_position"   // Text, ASCII
	ValidFrom = "ctcast_valid_from" // Millis, in UTC
	ValidTo   = "ctcast_valid_to"   // Millis, in UTC; NULL while Current
	Current   = "ctcast_current"    // Bool
	Deleted   = "ctcast_deleted"    // Bool
)

// Added returns the columns with which Columns ends in a mode.
func (m Mode) Added() []source.Column {
	position := source.Column{Name: Position, SQLType: "varchar(128)", Kind: source.Text}
	moment := func(name string, nullable bool) source.Column {
		return source.Column{Name: name, SQLType: "datetime2(3)", Kind: source.Millis, Scale: 3, Nullable: nullable}
	}
	switch m {
	case Log:
		return []source.Column{
			position, {Name: "ctcast_op", SQLType: "char(1)", Kind: source.Text}, moment("ctcast_time", false),
			{Name: "ctcast_unavailable", SQLType: "nvarchar(max)", Kind: source.Text, Nullable: true},
		}
	case History:
		return []source.Column{
			position, moment(ValidFrom, false), moment(ValidTo, true),
			{Name: Current, SQLType: "bit", Kind: source.Bool}, {Name: Deleted, SQLType: "bit", Kind: source.Bool},
		}
	default:
		return nil
	}
}

// Table is the shape of the rows in one Apply: one version of a topic's schema.
// It is never changed, so a target may remember what it has checked by pointer.
//
// Versions come in any order, though a new table is first given the newest.
// Columns are matched by name. One that only the store has is left alone, and is
// NULL or its default in a new row. Where a stored column has another type, the
// target widens it or takes the values that it holds exactly; it never narrows.
type Table struct {
	Name Name
	Mode Mode
	// Columns have the source's names and SQL types, and a store renames those that
	// it cannot take. The Scale of a time is the number of digits that its values
	// may have; SQLType has the declared one. A store creates the columns outside
	// the key as nullable, because old rows lack new columns.
	Columns []source.Column
	// Key holds indexes of Columns, and is empty for a Log. Keys are equal only
	// if their values are, byte for byte: "a" is not "A". NULL equals NULL, and
	// occurs only in a key column that is Nullable.
	Key []int
	// ReplaceInvalidText writes U+FFFD, outside the key, for a character that none of
	// the store's text types can hold.
	ReplaceInvalidText bool
}

// Change is one row to write.
type Change struct {
	// Row has a value for each of Table.Columns. In a delete only the key counts.
	Row source.Row
	// Delete occurs only in Latest, and Supersedes only in History.
	Delete, Supersedes bool
	// Partition and Offset locate the record that it came from.
	Partition int32
	Offset    int64
}
