package load

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// chunkRows keeps a throttled load smooth, at a few rounds a second.
func (l *Loader) chunkRows(readers int) int {
	const roundsPerSecond = 4
	rows := l.opts.Pace.Shrink(l.opts.ChunkRows)
	if l.opts.Rate == 0 {
		return rows
	}
	return max(1, min(rows, l.opts.Rate/roundsPerSecond/readers))
}

func (l *Loader) rowQuery(t *tables.Table, rows int) source.RowQuery {
	f := t.Feed()
	limit := source.Limit{Rows: rows, Bytes: l.opts.Pace.Bytes() / 2}
	query := source.RowQuery{Capture: &f.Capture, Mark: l.opts.Plan.History().Mark(), Limit: f.Limit(limit)}
	scope := l.attempts.of(t).scopeOf(t)
	query.Only, query.Except = scope.only, scope.except
	if f.PageBy != nil {
		query.Key, query.Filled = f.PageByFor(scope.only).Columns, t.Load().Record().Filled
	}
	return query
}

// publish adds a chunk's rows to the batch. Unless it fails, the load must then take the chunk.
func (l *Loader) publish(r *round, t *tables.Table, chunk source.Chunk) error {
	load := t.Load().Record()
	// Without a key single rows would be in the topic twice, and rows that lag could undo changes.
	onlyProbes := len(load.Filled) > 0 && (!t.Feed().IdentifiesRows() || l.opts.Plan.Database().RowsLag)
	if onlyProbes {
		probe(t, load.Filled, chunk.Rows)
	} else if err := l.opts.Writer.WriteRows(r.batch, t, source.Read, chunk.Rows); err != nil {
		return err
	}
	if chunk.Filtered && !load.Filtered {
		l.attempts.of(t).visibility.forget()
	}
	r.advance(t, chunk.Visited)
	return nil
}

// probe has the whole table published again if a row has a value in a new column.
func probe(t *tables.Table, columns []string, rows []source.Row) {
	for _, name := range columns {
		i := t.Feed().ColumnIndex(name)
		if i >= 0 && slices.ContainsFunc(rows, func(row source.Row) bool { return row[i].State != source.Null }) {
			t.Doubt().Raise(offsets.DoubtStale, fmt.Sprintf("its new column %q has values, and its rows cannot be published one by one", name))
		}
	}
}

// afterRows follows a round in which an attempt published rows and none of its reads failed.
// It tells of the progress, and after the last row goes on to the check at once.
func (l *Loader) afterRows(ctx context.Context, r *round, t *tables.Table, a *attempt) error {
	l.setbacks.clear(t)
	// No statistics say how many rows a condition selects.
	if a.estimate == 0 && t.Load().Record().Only == "" {
		a.estimate = -1
		// Only the progress bar and the splitting need it, so a failure is no reason to stop.
		if estimate, err := l.opts.Source.EstimateRows(ctx, &t.Feed().Capture); err == nil && estimate > 0 {
			a.estimate = estimate
		}
	}
	rows := t.Load().Record().Rows
	progress := Progress{Table: t.Name(), Rows: rows, Estimate: max(a.estimate, rows), Done: t.Load().State() == tables.Checking}
	r.batch.AfterCommit(func() { l.opts.Progress(progress) })
	if !progress.Done {
		return nil
	}
	if clock, ok := l.opts.Source.(source.CommitClock); ok && t.Pass().UnderWay() {
		// Without the time, every change up to the fence counts against the pass, which is safe.
		if now, err := clock.Now(ctx); err == nil {
			t.Pass().SetEnded(now)
		}
	}
	_, err := l.prepare(ctx, r, t)
	return l.setbacks.absorb(t, err, r.began)
}
