// Package target is the contract between replay and the stores that it fills.
//
// A store's package has one entry point,
//
//	func Open(ctx context.Context, url string) (target.Target, error)
//
// which is given the URL as the user wrote it and creates no table. A target
// knows nothing of Kafka or Avro: it stores rows, and with them how far each
// table has come.
package target

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/source"
)

// Target is an open store. One goroutine uses it at a time.
type Target interface {
	Reader
	Namespace
	Traits() Traits
	// Progress returns what was last committed for each table, in the same
	// order: the zero Progress for one that has none. It writes nothing. Two
	// names that would be one table in this store fail with ErrShape, and a
	// table that may be the source itself with ErrURL.
	Progress(ctx context.Context, tables []Name) ([]Progress, error)
	// Begin starts a batch that follows on from the given progress. If what is
	// stored for one of those tables is not Same, then Begin, or at the latest
	// Commit, fails with ErrConflict. A batch writes to no other table.
	Begin(ctx context.Context, from map[Name]Progress) (Tx, error)
	Close() error
}

// Reader reads committed rows back, from tables whose Mode is Latest. A row has
// a value for each of table.Columns, in the form that its Kind prescribes, and
// belongs to the caller. A column that the store lacks is NULL, one that it fills
// itself is Unavailable, and a table that it lacks fails with ErrNoTable.
type Reader interface {
	// Scan hands over every row, in any order and in bounded memory.
	Scan(ctx context.Context, table *Table, each func(source.Row) error) error
	// Lookup hands over the rows that have one of the keys, in any order. A key
	// has a value for each of table.Key.
	Lookup(ctx context.Context, table *Table, keys []source.Row, each func(source.Row) error) error
	// HasValues reports whether a table of any mode has a column that is not NULL in
	// some row. Unless before is empty, only rows with a lesser Position count.
	HasValues(ctx context.Context, table Name, column, before string) (bool, error)
}

// Tx is one batch. Nothing of it is visible, or survives a crash, before Commit.
// After any error it is only rolled back.
type Tx interface {
	// Clear starts a table afresh, before any Apply to it. A table that ctcast
	// created takes whatever shape and mode come next; one that the user made
	// keeps its definition and loses its rows. A missing table is no error.
	Clear(ctx context.Context, table Name) error
	// Apply creates the table if it is missing, adds the columns that it lacks,
	// and writes the changes, which may be none. Each call sees the effect of
	// those before it. A batch may be larger than memory, so Apply writes or
	// spills the changes, and neither keeps nor alters them.
	Apply(ctx context.Context, table *Table, changes []Change) error
	// Commit stores the rows and the progress of each table together: of all
	// tables at once if Traits.Atomic, and otherwise table by table.
	Commit(ctx context.Context, load Load) error
	// Rollback drops the batch. After Commit it does nothing. After a ValueError a
	// store may keep the table's new definition, for the user to alter.
	Rollback(ctx context.Context) error
}

// Traits tell replay how to use a target.
type Traits struct {
	// Atomic says that a batch commits all its tables at once, so that it can leave
	// them at the same source commit.
	Atomic bool
	// Interval is the default time between batches once replay has caught up.
	Interval time.Duration
}

// Progress is how far a table has been replayed. A target returns every field
// as it was committed.
type Progress struct {
	// Topic is the table's offsets.Table.ID, which is its topic unless that is shared.
	Topic   string `json:"topic"`
	TopicID string `json:"topic_id"`
	// Batch rises by one with each commit to the table, also across Clear.
	Batch int64 `json:"batch"`
	// Offsets holds the next offset of each partition.
	Offsets []int64 `json:"offsets"`
	// Position is the greatest source.position applied in any batch since Clear.
	Position string `json:"position,omitempty"`
	// Seen is the time, in whole milliseconds, up to which no delete can have
	// been missed. Replay compares its age with how long tombstones are kept.
	Seen time.Time `json:"seen"`
	// Evidence is what replay needs to verify Offsets. It is ASCII, and empty in
	// what earlier releases stored.
	Evidence string `json:"evidence,omitempty"`

	// Altered, unless nil, says that something else has changed the table's rows,
	// so that only a batch that clears it may follow. It is found out, not stored.
	Altered error `json:"-"`
	// Stale says that the store has something to repair, and so wants a batch even
	// without events. It is not stored either.
	Stale bool `json:"-"`
}

// Same reports whether no batch was committed between p and q.
func (p Progress) Same(q Progress) bool {
	return p.Batch == q.Batch && p.TopicID == q.TopicID
}

// Load describes a batch, for its commit and for the load log.
type Load struct {
	Pipeline string
	Time     time.Time
	// Cut is the source commit at which all of the replayed tables stand after this
	// batch. It is empty if they are not known to stand at the same one.
	Cut string
	// Tables has an entry for each table that was given to Begin.
	Tables []TableLoad
}

// TableLoad is one table's part in a batch.
type TableLoad struct {
	Name     Name
	Progress Progress
	// Position is the greatest source.position applied, or empty if none was.
	Position string
	// Events counts the records read. Written and Deleted count the changes.
	Events, Written, Deleted int64
}
