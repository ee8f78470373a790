package load

import (
	"context"
	"slices"

	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// sweep deletes the keys that one partition of a table's topic has and the table lacks.
//
// After a load, a live key has an event of the load's generation or a change that
// is yet to be published, so only keys without such an event are suspects. Each is
// looked up under the rule for chunks, which spares a key that was inserted meanwhile.
// Where the source cannot look keys up, the table's stream waits instead, so that
// such an insert comes after the delete.
//
// A partition is the unit of progress. Keys that were deleted before a restart have
// tombstones, and are not found again.
type sweep struct {
	search *job.Stream[[][]byte]
	// suspects are in hand, and stay there while their rows are locked.
	suspects [][]byte
}

// takeSweep gets on with one table's sweep: the one under way, or else the first.
func (l *Loader) takeSweep(ctx context.Context, r *round, due []*tables.Table) error {
	if len(due) == 0 {
		return nil
	}
	underWay := slices.IndexFunc(due, func(t *tables.Table) bool { return l.attempts.of(t).sweep != nil })
	t := due[max(underWay, 0)]
	a := l.attempts.of(t)
	if a.sweep == nil {
		a.sweep = l.startSweep(ctx, r, t)
	}
	sweep, status := a.sweep, job.Taken
	if sweep.suspects == nil {
		sweep.suspects, status = sweep.search.Take()
	}
	switch {
	case status == job.Pending:
		return nil
	case status == job.Taken:
		if err := l.deleteMissing(ctx, r, t, sweep.suspects); err != nil {
			return l.setbacks.absorb(t, err, r.began)
		}
		sweep.suspects = nil
	case sweep.search.Err() != nil:
		t.Load().EndAttempt()
		return l.setbacks.absorb(t, sweep.search.Err(), r.began)
	default:
		sweep.search.Stop()
		a.sweep = nil
		t.Load().FinishPartition()
		r.advance(t, 0)
	}
	l.setbacks.clear(t)
	return nil
}

func (l *Loader) startSweep(ctx context.Context, r *round, t *tables.Table) *sweep {
	const mostSuspects = 1000
	if !t.Feed().FindsRows() {
		t.Load().MakeStreamWait()
	}
	record, load := t.Record(), t.Load().Record()
	search := l.opts.Topics.newSearch(&record, int32(load.Swept), load.Generation)
	if only := l.attempts.of(t).scope.only; only != nil {
		search.among = l.newSieve(t, only)
	}
	size := min(l.chunkRows(1), mostSuspects)
	// The search must see all that has been planned, earlier deletes included.
	committed := r.batch.Committed()
	return &sweep{search: job.StartStream(ctx, l.opts.Jobs, func(ctx context.Context, yield func([][]byte) error) error {
		if err := committed(ctx); err != nil {
			return err
		}
		return search.run(ctx, size, yield)
	})}
}

func (l *Loader) deleteMissing(ctx context.Context, r *round, t *tables.Table, suspects [][]byte) error {
	missing := decodeKeys(t.Feed(), suspects)
	var outdated []source.Row
	var err error
	switch {
	case t.Load().Record().Only != "":
		// The topic's version of each suspect matches the condition, and the load did not find that the table's does.
		outdated, err = l.lookUp(ctx, t, missing, l.opts.Source.FindRows)
	case t.Feed().FindsRows() && t.Feed().SharesKey():
		_, err = l.lookUp(ctx, t, missing, l.opts.Source.FindRows) // the index lacks the shared columns
	case t.Feed().FindsRows():
		_, err = l.lookUp(ctx, t, missing, l.opts.Source.FindKeys)
	}
	if err != nil {
		return err
	}
	if err := l.writeKeys(r, t, outdated, missing.rows()); err != nil {
		return err
	}
	r.advance(t, len(suspects))
	return nil
}
