package source

// Database says what a source is connected to.
type Database struct {
	// Connector names the kind of source, such as "sqlserver".
	Connector string
	Name      string
	// Lineage is shared by a database and its restored copies, and tells it
	// from others of the same name. It is empty if the login cannot see it.
	Lineage string
	// CommitBytes and RowBytes are the lengths of the parts of its positions.
	CommitBytes, RowBytes int
	// RowsLag says that a table's present rows may lack changes that its capture
	// already has. The table is then loaded whole, and afterwards streamed from its
	// oldest change; it is never repaired or backfilled. Only Sequences may set it.
	RowsLag bool
	// IgnoresAccents says that names which differ only in accents are the same.
	IgnoresAccents bool
	// Filters says that the source applies conditions, and is a RowMatcher.
	Filters bool
	// Advice is needed only of a Log.
	Advice Advice
}

// Fits reports whether a position has the lengths of this database's.
func (d Database) Fits(at Position) bool {
	return len(at.Commit()) == d.CommitBytes && (!at.InsideCommit() || len(at.Row()) == d.RowBytes)
}

// Advice completes messages about capture, in the database's own terms.
type Advice struct {
	// Start says what to check while capture has not reached a table's start.
	Start string
	// Fence says why capture may be slow to reach the latest commit.
	Fence string
	// Retention says how to keep changes for longer.
	Retention string
}

// Table is a table whose changes the database captures.
type Table struct {
	// ID stays the same when the table is renamed.
	ID string
	// Schema and Name are empty if the login may not see the table.
	Schema, Name string
	// Captures are the table's change tables, oldest first. There is more
	// than one while its columns are being changed.
	Captures []Capture
}

// String returns the name by which users select the table.
func (t Table) String() string { return t.Schema + "." + t.Name }

// Capture is one change table. Reads take a Capture whose Columns may have been
// narrowed, and select only those.
type Capture struct {
	// ID is never reused, though Name may be.
	ID, Name string
	// Version changes whenever the definition of the table or change table does.
	Version string
	// Start is the position after which it held every change when the catalog
	// was read. It is zero until capture has begun.
	Start Position
	// Fault says why it cannot be read at all.
	Fault error
	// Columns may be shared with other listings, and must not be changed.
	Columns []Column
	// Computed are left out of Columns.
	Computed []Computed
	// Keys are the unique indexes over Columns, the best first.
	Keys []Key
	// Key has the columns of the one of Keys that identifies a row to the reader.
	// The reader sets it as it narrows Columns. It is empty for a reader without a key.
	Key []string
	// Vouched is set with a Key that is none of Keys, as the user vouches for it. Only a
	// UniquenessChecker is given such a key.
	Vouched bool
	// Where, unless nil, is the filter that the reader has set. Reads leave out the rows that do
	// not match it, and give a row's leaving it as a delete and its entering as a create.
	Where *Condition
	// OnlyInsertsEnter keeps the update of a row that enters Where an update. The reader must
	// then publish no update, as its old image may be from outside the filter.
	OnlyInsertsEnter bool
	// Untestable says, by name, why no Condition may test some of Columns.
	Untestable map[string]string
	// KeyFault says why the table's own key is not among Keys, if it has one
	// that is not.
	KeyFault string
	// Guarded says, by name, why the values of some of Columns cannot be had.
	Guarded map[string]string
	// Dropped names those of Columns that the table no longer has. They read as NULL.
	Dropped []string
	// Added names columns that the table gained later and this one lacks.
	Added []string
	// Uncaptured names all of the table's columns whose values this one lacks, Added included.
	Uncaptured []string
	// CodePages has, by name, those of the Columns whose text is not Unicode.
	CodePages map[string]int
	// Garbled names the Columns in whose changes capture may put '?' for other characters.
	Garbled []string
	// Unwritten names the Columns that may be newer than some rows, and so unavailable in
	// Change.Before. RewriteSQL is what an administrator can run to end that.
	Unwritten  []string
	RewriteSQL string
	// Unordered says that, where one statement moves several keys, a row's insert may
	// come before the delete of the row that had its key.
	Unordered bool
	// Retypings are all that the database remembers. They show a type that a column
	// had only between two listings.
	Retypings []Retyping
	// Storage has the ids of the table's partitions, ascending, if those can be switched
	// with another table's without change rows. A rebuild also changes them.
	Storage []int64
	// Traces are left by operations that may change rows without change rows. Each key is a
	// clause that names the operation, such as "it was altered". Its value changes when that
	// happens again, and is empty while the database remembers no such operation. A trace
	// that cannot be read is absent.
	Traces map[string]string
	// RecaptureSQL returns what creates a capture that has some of the Added
	// columns too. It may be nil if there are none. DropSQL removes this
	// capture. Both are for people to read and run.
	RecaptureSQL func(added []string) string
	DropSQL      string
	// Declarations describes the captured columns, computed ones too, as the table has them
	// now. It is nil if the source cannot.
	Declarations func() []Declaration
	// Warnings are what the operator should know about this capture.
	Warnings []string
}

// Covers reports whether the capture has every change after a position.
func (c *Capture) Covers(at Position) bool { return !c.Start.IsZero() && !at.Before(c.Start) }

// TypeOf returns the type of one of the capture's columns.
func (c *Capture) TypeOf(column Column) Type {
	return Type{SQL: column.SQLType, CodePage: c.CodePages[column.Name]}
}

// Column is a captured column.
type Column struct {
	Name string `json:"name"`
	// SQLType is the type as the database would declare it, such as "nvarchar(20)".
	SQLType string `json:"sql_type"`
	// Kind is zero for a type that the source cannot read.
	Kind Kind `json:"kind"`
	// Precision is the number of digits of a Decimal. Scale is the number of
	// digits after the point, for Decimal, Time, DateTime and Zoned.
	Precision int  `json:"precision,omitempty"`
	Scale     int  `json:"scale,omitempty"`
	Nullable  bool `json:"nullable,omitempty"`
	// Default is the database's text of the column's default, if the login may see it.
	Default string `json:"default,omitempty"`
}

// Computed is a column whose values are never captured.
type Computed struct {
	Column
	// Place is the number of captured columns before it.
	Place int `json:"place"`
}

// Key is a unique index.
type Key struct {
	Columns []string
	// Nullable keys are used only when the user asks for them.
	Nullable bool
	// Foremost marks the key that JDBC lists first, and Debezium therefore takes.
	Foremost bool
	// Ordered keys can page through the table in chunks, and find rows in it.
	Ordered bool
	// Scattered keys are too slow to page by: each chunk would read all partitions.
	Scattered bool
	// Protected keys cannot be dropped while the table is captured, so no two rows ever shared one.
	Protected bool
}
