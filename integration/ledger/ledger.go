// Package ledger writes a seeded workload to a database, remembers each write,
// and checks topics against that memory.
//
// Every statement stamps the rows it writes with its own number, so no version
// of a row occurs twice. A version arrives once and leaves at most once; an
// update is one version leaving and the next arriving. That holds whether SQL
// Server records the update as such or as a delete and an insert.
package ledger

import "fmt"

// The workload's tables. All have the columns of Row.
const (
	// Hot has a handful of keys, which change all the time.
	Hot = "dbo.hot"
	// Warm has a few dozen.
	Warm = "dbo.warm"
	// Bulk has thousands, and takes the largest transactions.
	Bulk = "dbo.bulky"
)

// Tables returns the names of the workload's tables.
func Tables() []string { return []string{Hot, Warm, Bulk} }

// Row is one version of a row.
type Row struct {
	ID int64
	// Slot has a unique index, so updating it in many rows is a deferred update.
	Slot  int64
	Stamp int64
	Note  string
}

// LowNote is a filter that rows cross all the time, as most updates change the number
// that ends their notes. It leaves in the rows of the first Fill.
const LowNote = "note LIKE '%[0-5]'"

// HasLowNote reports whether the row matches LowNote.
func (r Row) HasLowNote() bool { return r.Note[len(r.Note)-1] <= '5' }

// Step is a version's arrival in its table, or its departure.
type Step struct {
	Table   string
	Arrives bool
	Row     Row
}

// String describes the step for a checker's report.
func (s Step) String() string {
	verb := "departure"
	if s.Arrives {
		verb = "arrival"
	}
	return fmt.Sprintf("%s of %s %+v", verb, s.Table, s.Row)
}

// Transaction is the steps of one commit, in order for each key.
type Transaction []Step

// Ledger is the committed transactions, in commit order.
type Ledger []Transaction
