package load

import (
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// attempt is the reads that are under way for one table, and what they have found out.
// It lasts until tables.Load.EndAttempt.
type attempt struct {
	// estimate is the table's rows. It is zero until asked, and negative if the source cannot tell.
	estimate int64
	// tooSmallToSplit is about what is left of the table.
	tooSmallToSplit bool
	visibility      visibility
	scope           *scope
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

// of returns a table's attempt, and begins one if none is under way.
func (all attempts) of(t *tables.Table) *attempt {
	if all[t] == nil {
		all[t] = &attempt{}
		t.Load().BeginAttempt(func() {
			all[t].stop()
			delete(all, t)
		})
	}
	return all[t]
}
