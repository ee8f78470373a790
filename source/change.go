package source

import "time"

// Op is what happened to a row.
type Op byte

// The operations, as the envelope spells them. Read is a row of a snapshot.
const (
	Create Op = 'c'
	Update Op = 'u'
	Delete Op = 'd'
	Read   Op = 'r'
)

// Unmatched is the Op of a change to a row that is not known to be inside Capture.Where before
// or after it. Such a change has no rows, and only moves its table's position.
const Unmatched Op = '-'

// Change is one insert, update or delete.
type Change struct {
	// Position is unique within the table.
	Position Position
	Op       Op
	// Before is nil for Create, and After is nil for Delete. An Update without
	// Before is taken to leave the key as it was.
	Before, After Row
	// Changed holds the indexes of the columns that an Update set, ascending.
	Changed []int
	// Undecided says that the old row lacks a value which Capture.Where tests. The change
	// then has no Before, as that row may be outside the filter; and if it was inside, the
	// reader still has it under its old key.
	Undecided  bool
	CommitTime time.Time
	// Transaction is the text of the source transaction's id, for Sequences that
	// know it. In a Log the commit identifies the transaction.
	Transaction []byte
}

// Limit caps one read. A read may exceed it by a few rows, to end at a place from which
// the next read can resume.
type Limit struct {
	Rows, Bytes int
	// ValueBytes, unless zero, is the length beyond which the reader has no use for a
	// value. A source may then give a StandIn, except in the columns that Whole names.
	ValueBytes int
	Whole      []string
}

// Cursor is how far one capture has been read.
type Cursor struct {
	Capture *Capture
	After   Position
	// Until, unless zero, ends a read of changes before its window does. It
	// must come from Page.Stride, or in Sequences from Bounds.
	Until Position
	// Memo goes with After, in Sequences.
	Memo Memo
}

// Poll asks for the next stretch of the log.
type Poll struct {
	// After is where the stretch begins. No cursor is before it.
	After Position
	// Until, unless zero, is the furthest that the stretch may reach.
	Until Position
	// Commits, unless zero, asks for a stretch of no more transactions than that, to save memory. A source may ignore it.
	Commits int
	// Mark is the newest mark seen so far. The source fails with ErrDiverged if it is not
	// part of the database's history.
	Mark    Mark
	Cursors []Cursor
}

// Window is a stretch of the log in which every change is captured for good.
type Window struct {
	// End is the last position in it: Poll.After if there is nothing new.
	End Position
	// Mark covers both End and Poll.Mark.
	Mark Mark
	// More reports that the log goes on beyond End.
	More bool
	// Changed and Faults have an element for each of Poll.Cursors, or none in
	// an empty window. A cursor with neither is known to have missed nothing,
	// and may move to End.
	Changed []bool
	Faults  []error
	Reader  ChangeReader
	// RoundTrip is about how long the database takes to answer.
	RoundTrip time.Duration
}

// Page is a run of one table's changes.
type Page struct {
	Changes []Change
	// Through is where the next page begins. After the last it is the end of
	// the cursor or the window.
	Through Position
	// Memo goes with Through, in Sequences.
	Memo Memo
	// Altered says that the table may have been altered since it was listed. The changes
	// are still right, but a unique index that is not Protected may have been missing.
	Altered bool
	// Stride, unless nil, guesses from this page how far one more would reach
	// from a later position, so that several can be read at once. It returns the
	// zero Position if it cannot tell.
	Stride func(from Position) Position
	// Bytes estimates the memory that Changes holds.
	Bytes int
	// Release, unless nil, may be called once the changes are no longer needed, so that the
	// source can reuse their memory.
	Release func()
}

// PageQuery is the arguments of one ReadChanges.
type PageQuery struct {
	From  Cursor
	Limit Limit
}

// PageResult is the results of one ReadChanges.
type PageResult struct {
	Page Page
	Err  error
}
