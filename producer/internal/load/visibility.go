package load

import (
	"context"
	"errors"
	"time"

	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// visibility is the evidence that no filter, such as row-level security, hides
// rows of a table from the login. A load needs it after its last read, and a repair
// before it deletes. A load also asks before it reads, so as not to read in vain.
type visibility struct {
	// check may have to count the table's rows, so it runs in the background.
	check  *job.Call[int64]
	proven bool
	// stored is how many rows the table had then, or zero if the source cannot count them.
	stored int64
}

func (v *visibility) forget() {
	v.check.Stop()
	*v = visibility{}
}

// checks gathers that evidence for all tables.
type checks struct {
	source   source.Source
	jobs     *job.Group
	attempts attempts
}

// rowsVisible reports false without an error until the source has answered.
func (c checks) rowsVisible(ctx context.Context, r *round, t *tables.Table) (bool, error) {
	a := c.attempts.of(t)
	v := &a.visibility
	if v.proven {
		return true, nil
	}
	if v.check == nil {
		// Most answers come at once. Slow ones must leave the stream its time and connections.
		const atOnce = 2
		if r.checkTime >= job.LockWait || c.underWay() >= atOnce {
			return false, nil
		}
		began := time.Now()
		v.check = c.start(ctx, t, a)
		v.check.WaitAtMost(job.LockWait)
		r.checkTime += time.Since(began)
	}
	if !v.check.Done() {
		return false, nil
	}
	stored, err := v.check.Result()
	if err != nil {
		v.forget()
		// What was read before may have been filtered too.
		mayHideRows := fault.ScopeOf(err) == fault.Table && !errors.Is(err, source.ErrDuplicateKey)
		if mayHideRows && t.Load().HasRead() {
			t.Load().Restart("the load saw fewer rows than the table may have, so it starts over")
		}
		return false, err
	}
	*v = visibility{proven: true, stored: stored}
	t.Load().SetStoredRows(stored)
	return true, nil
}

func (c checks) underWay() (n int) {
	for _, a := range c.attempts {
		if check := a.visibility.check; check != nil && !check.Done() {
			n++
		}
	}
	return n
}

func (c checks) start(ctx context.Context, t *tables.Table, a *attempt) *job.Call[int64] {
	capture, suffices := &t.Feed().Capture, countSuffices(t, a)
	// A vouched key is checked at the same times: before a load reads, and after.
	readsRows := len(t.Load().Record().Ranges) > 0 || t.Load().State() == tables.Checking
	only := a.scopeOf(t).only
	return job.StartCall(ctx, c.jobs, func(ctx context.Context) (int64, error) {
		if checker, can := c.source.(source.UniquenessChecker); can && capture.Vouched && readsRows {
			if err := checker.CheckUnique(ctx, capture, only); err != nil {
				return 0, err
			}
		}
		counter, canCount := c.source.(source.RowCounter)
		if !canCount {
			return 0, c.source.CheckRowsVisible(ctx, capture)
		}
		stored, err := counter.CountStoredRows(ctx, capture)
		if err != nil || suffices(stored) {
			return stored, err
		}
		return stored, c.source.CheckRowsVisible(ctx, capture)
	})
}

// countSuffices tells for which count of stored rows the source is spared its own
// check, which may read the whole table. Where nothing points to a filter, a load
// may begin on trust, and one that read as many rows as are stored has seen them all.
func countSuffices(t *tables.Table, a *attempt) func(stored int64) bool {
	load := t.Load().Record()
	suspect := load.Filtered || t.Hold() != nil || a.absent != nil
	if suspect || t.Load().State() == tables.NoLoad {
		return func(int64) bool { return false }
	}
	reading := len(load.Ranges) > 0
	read := load.Rows
	before := load.Stored
	return func(stored int64) bool { return reading || read == before && read == stored }
}
