package load

import (
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// attempt is the reads that are under way for one table, and what they have found out.
// It lasts as long as the table's tables.Load.Attempt stays the same.
type attempt struct {
	number int
	// estimate is the table's rows. It is zero until asked, and negative if the source cannot tell.
	estimate int64
	// tooSmallToSplit is about what is left of the table.
	tooSmallToSplit bool
	visibility      visibility
	scan            *scan
	sweep           *sweep
	// absent are the keys of a repair that the table lacked before visibility was checked.
	absent keyRows
}

func (a *attempt) stop() {
	a.visibility.check.Stop()
	if a.scan != nil {
		a.scan.read.Stop()
	}
	if a.sweep != nil {
		a.sweep.search.Stop()
	}
}

type attempts map[*tables.Table]*attempt

// of returns a table's present attempt.
func (all attempts) of(t *tables.Table) *attempt {
	a := all[t]
	if a != nil && a.number == t.Load().Attempt() {
		return a
	}
	if a != nil {
		a.stop()
	}
	all[t] = &attempt{number: t.Load().Attempt()}
	return all[t]
}

// dropEnded cancels the reads of attempts that the plan has given up.
func (all attempts) dropEnded() {
	for t, a := range all {
		if a.number != t.Load().Attempt() {
			a.stop()
			delete(all, t)
		}
	}
}
