package source

import (
	"context"
	"time"
)

// Source is a database with change tables. It lists its tables and reads their
// present rows. To read changes, it must also be either a Log or Sequences.
//
// The other interfaces in this file are optional. ctcast uses each one that a
// source has, and does without the others.
type Source interface {
	// Describe says what the source is connected to.
	Describe(ctx context.Context) (Database, error)
	// Tables lists the tables whose changes are captured.
	Tables(ctx context.Context) ([]Table, error)
	// Untracked maps each table whose changes are not captured to the SQL that starts that.
	Untracked(ctx context.Context) (map[string]string, error)

	// AppendCommitLSN and AppendChangeLSN write a position as the database prints it.
	AppendCommitLSN(dst []byte, at Position) []byte
	AppendChangeLSN(dst []byte, at Position) []byte

	// EstimateRows serves to show a load's progress, and to split it among workers.
	EstimateRows(ctx context.Context, capture *Capture) (int64, error)
	// CheckRowsVisible fails if the database hides rows of the table from this login.
	CheckRowsVisible(ctx context.Context, capture *Capture) error
	// ReadChunk reads the first rows of a range, in the order of its key.
	ReadChunk(ctx context.Context, query RowQuery) (Chunk, error)
	// SplitRange returns a cursor some way into an open-ended range, or "".
	SplitRange(ctx context.Context, query RowQuery) (string, error)
	// ScanTable reads a table that has no ordered key, in one pass.
	ScanTable(ctx context.Context, query RowQuery, each func(Chunk) error) error
	// FindKeys returns the stored keys that the database takes for equal to those of the rows.
	FindKeys(ctx context.Context, query RowQuery, rows []Row) ([]Row, error)
	// FindRows is FindKeys with all columns.
	FindRows(ctx context.Context, query RowQuery, rows []Row) ([]Row, error)
}

// Log is a source in which one sequence orders the commits of all tables.
type Log interface {
	// Newest returns how far changes have been captured.
	Newest(ctx context.Context) (Position, Mark, error)
	// Confirm fails with ErrDiverged unless a mark is in the database's history.
	Confirm(ctx context.Context, mark Mark) error
	// Poll returns the next stretch of the log that is complete, without waiting.
	Poll(ctx context.Context, poll Poll) (Window, error)
	// Fence waits for a position that covers every commit made before the call.
	Fence(ctx context.Context) (Position, error)
}

// Sequences is a source in which each table numbers its own changes. The numbers
// order the changes of any one row, but may become visible out of order.
//
// The commit of a Position is such a number. Its row, if Database.RowBytes is
// not zero, orders changes that share one. Cursors, bounds and pages end after a
// whole number, so their positions have no row.
//
// A table has one Capture. Its Start is a position before any that it will ever
// hold, such as all zero bytes, and stands for "the oldest change that is left".
// A new Capture.ID is a gap. Marks are not used.
//
// A table starts at its Head or its Start. From then on Bounds is asked about it
// at every poll, and ReadChanges is called until it has reached the bound. The
// two are never under way for one table at once, but for reads that were cancelled.
type Sequences interface {
	// Heads returns, for each capture and without waiting, its newest committed
	// change, or its Start if it has none. Earlier ones may still be to come. A
	// head serves as "now", and as the fence that a table must reach to have
	// published all that was committed before the call.
	Heads(ctx context.Context, captures []*Capture) ([]Bound, error)

	// Bounds returns, for each cursor and without waiting, how far it is safe to
	// read: no change at or before End can still appear. End is the cursor's own
	// position if there is nothing to read yet, and zero if even that is not known
	// to be safe, which keeps the table's load from beginning. Once nothing is left
	// to wait for, End must reach every head. Idle tables should cost little.
	Bounds(ctx context.Context, cursors []Cursor) ([]Bound, error)

	// ReadChanges reads after from.After and up to from.Until, which is a
	// Bound.End. Page.Through is from.Until after the last page. A page may end
	// early, even where it began, and is published whole together with its Memo.
	ChangeReader
}

// ChangeReader reads the changes of one Window. It is safe for concurrent use.
type ChangeReader interface {
	// ReadChanges returns the next changes in log order. It checks, after
	// reading them, that none was missing.
	ReadChanges(ctx context.Context, from Cursor, limit Limit) (Page, error)
}

// PagesReader is a ChangeReader that reads several pages at less cost together than one by one.
type PagesReader interface {
	// ReadPages returns what ReadChanges would for each query.
	ReadPages(ctx context.Context, queries []PageQuery) []PageResult
}

// HealthChecker is a source that can say how it is doing.
type HealthChecker interface {
	// Health looks at capture, and at what lies after each cursor. It must be
	// light however many cursors there are, and need no right that streaming
	// does not: what it cannot find out is left nil, and is not an error.
	// Of a cursor's Capture, only ID and Name need be set.
	Health(ctx context.Context, cursors []Cursor) (Health, error)
}

// Inspector is a source with checks of its own, for `ctcast check`. Both methods
// change nothing, and work before capture is enabled.
type Inspector interface {
	// Inspect fails only if the database cannot be reached. It then returns what
	// it has found so far.
	Inspect(ctx context.Context, inspection Inspection) ([]Finding, error)
	// Preview returns what Describe would, and the tables that match the patterns
	// but are not captured yet. Each has the capture that set-up would give it.
	Preview(ctx context.Context, patterns []string) (Database, []Table, error)
}

// PeriodFinder is a source with temporal tables, whose present rows all end in the year 9999.
// `ctcast check` asks it, since some formats cannot write that year.
type PeriodFinder interface {
	// PeriodEnds returns the name of the column that holds that time, by Table.ID.
	PeriodEnds(ctx context.Context) (map[string]string, error)
}

// ScriptWriter is a source that can write the script with which an administrator
// prepares its database, for `ctcast setup-sql`.
type ScriptWriter interface {
	// SetupScript returns a script that can be run again and holds no password.
	SetupScript(ctx context.Context, setup Setup) (string, error)
}

// Purger is a source that can remove published changes, for `ctcast purge` and --purge.
type Purger interface {
	// Purge returns a result for each cursor.
	Purge(ctx context.Context, purge Purge) ([]Purged, error)
}

// CaptureManager is a source that can run a capture's RecaptureSQL and DropSQL,
// for --manage-capture.
type CaptureManager interface {
	Recapture(ctx context.Context, capture *Capture, added []string) error
	DropCapture(ctx context.Context, capture *Capture) error
}

// TableFinder is a source that can name the table behind a name, captured or not.
// That shows when a new table has taken the name of a renamed one.
type TableFinder interface {
	// TableID returns "" if there is no such table.
	TableID(ctx context.Context, schema, name string) (string, error)
}

// StartConfirmer is a source in which an administrator can set a capture's start back.
type StartConfirmer interface {
	// Began returns the position from which the capture really has every change.
	Began(ctx context.Context, capture *Capture) (Position, error)
}

// UniquenessChecker is a source whose keys need no unique index. Its changes have whole old
// rows, and FindKeys and FindRows take a key that is Capture.Vouched.
type UniquenessChecker interface {
	// CheckUnique fails with ErrDuplicateKey if two rows have the same Capture.Key. It looks
	// at the rows that match Capture.Where and the condition, either of which may be nil.
	CheckUnique(ctx context.Context, capture *Capture, only *Condition) error
}

// RowCounter is a source that knows how many rows a table has, hidden ones included.
// A load that read as many is spared CheckRowsVisible.
type RowCounter interface {
	CountStoredRows(ctx context.Context, capture *Capture) (int64, error)
}

// CommitClock is a source that can tell the present on the clock of its commits.
// That shows whether a change overlapped the load of a table without a key.
type CommitClock interface {
	Now(ctx context.Context) (time.Time, error)
}

// RowMatcher is a source whose server can test values that come from elsewhere. A reload
// of some rows needs it, to tell which rows of a topic are among them.
type RowMatcher interface {
	// MatchRows reports for each row whether it matches a condition on the capture's table.
	// A row has a value, or NULL, for each of the condition's Columns.
	MatchRows(ctx context.Context, capture *Capture, condition *Condition, rows []Row) ([]bool, error)
}
