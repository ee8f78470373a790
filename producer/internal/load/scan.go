package load

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// scan reads a table that cannot be read in chunks. Its one pass may outlast many
// batches, so the table's stream waits from its start, and catches up afterwards.
type scan struct {
	read *job.Stream[source.Chunk]
	// heardAt is when it began or last gave rows.
	heardAt time.Time
}

// takeScans runs one scan at a time, besides those that wait for a lock.
func (l *Loader) takeScans(ctx context.Context, r *round, due []*tables.Table) error {
	var next *tables.Table
	running, silent := 0, 0
	for _, t := range due {
		if l.attempts.of(t).scan == nil {
			next = cmp.Or(next, t)
			continue
		}
		if err := l.takeScan(ctx, r, t); err != nil {
			return err
		}
		switch scan := l.attempts.of(t).scan; {
		case scan == nil:
		case time.Since(scan.heardAt) > l.opts.Schedule.Refresh:
			silent++
		default:
			running++
		}
	}
	if next != nil && running == 0 && silent < l.opts.Workers {
		if next.IsOutbox() {
			return l.setbacks.absorb(next, l.startOldRows(ctx, next), r.began)
		}
		l.startScan(ctx, next)
	}
	return nil
}

func (l *Loader) startScan(ctx context.Context, t *tables.Table) {
	if t.Load().Record().Rows > 0 {
		t.Load().Restart("the table has no key to resume from, so its load starts over in a new generation")
		return
	}
	t.Load().MakeStreamWait()
	query := l.rowQuery(t, l.fittingRows(t, 1))
	read := job.StartStream(ctx, l.opts.Jobs, func(ctx context.Context, yield func(source.Chunk) error) error {
		return l.opts.Source.ScanTable(ctx, query, yield)
	})
	l.attempts.of(t).scan = &scan{read: read, heardAt: time.Now()}
}

// takeScan publishes a scan's next rows.
func (l *Loader) takeScan(ctx context.Context, r *round, t *tables.Table) error {
	a := l.attempts.of(t)
	chunk, status := a.scan.read.Take()
	switch status {
	case job.Ended:
		t.Load().EndAttempt()
		return l.setbacks.absorb(t, a.scan.read.Err(), r.began)
	case job.Pending:
		// It is left to wait, as giving up would publish its rows again.
		l.setbacks.holdAfterWait(t, a.scan.heardAt, errors.New("its one pass gets no rows from the server, and its changes wait for that"))
		return nil
	}
	a.scan.heardAt = time.Now()
	if t.IsOutbox() {
		return l.takeOldRows(ctx, r, t, chunk)
	}
	if err := l.publish(r, t, chunk); err != nil {
		if t.Load().Record().Rows > 0 {
			l.setbacks.of(t).brokenBy = t.Feed()
		}
		return l.setbacks.absorb(t, err, r.began)
	}
	t.Load().TakeScanned(chunk)
	return l.afterRows(ctx, r, t, a)
}
