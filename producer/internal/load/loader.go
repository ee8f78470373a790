// Package load reads tables' present rows beside their changes: for snapshots,
// backfills, sweeps and repairs.
//
// Rows are read while the stream stands still, from a server that has confirmed the
// stream's mark, and go into the very next batch. So a row has every change that was
// published before it. It may also have later ones: with the stream at 10, a row may
// show an update at 12. The stream publishes that update again afterwards, and every
// change that the row lacks. So the last event of each key is right, without locks.
package load

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/crowd"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// Options are what loads need from their session.
type Options struct {
	Source   source.Source
	Plan     *tables.Plan
	Writer   *event.Writer
	Pace     *commit.Pace
	Jobs     *job.Group
	Schedule job.Schedule
	Topics   Topics

	// ChunkRows is the size of one read, and Workers the number of reads at once.
	ChunkRows, Workers int
	// Rate caps the rows that are read each second; zero does not.
	Rate int
	// Permit is held while any table is being loaded.
	Permit *crowd.Permit
	// Progress is told how each load advances, after the commit.
	Progress func(Progress)
}

// Progress reports on the load of one table.
type Progress struct {
	Table string
	// Rows have been read, of about Estimate.
	Rows, Estimate int64
	Done           bool
}

// Loader shares the workers and the rate among the loads of one session.
type Loader struct {
	opts     Options
	attempts attempts
	setbacks setbacks
	checks   checks
	// rotation keeps a large table from making the others wait.
	rotation int
	// notBefore keeps the loads under the rate.
	notBefore time.Time
}

// New returns the loader of one session.
func New(opts Options) *Loader {
	live := attempts{}
	return &Loader{
		opts: opts, attempts: live,
		setbacks: setbacks{schedule: opts.Schedule, byTable: map[*tables.Table]*setback{}},
		checks:   checks{source: opts.Source, jobs: opts.Jobs, attempts: live},
	}
}

// NextRead returns when the rate allows the next read.
func (l *Loader) NextRead() time.Time { return l.notBefore }

// round is the making of one batch.
type round struct {
	batch *commit.Batch
	began time.Time
	// advanced has the tables that got further, and visited counts the rows that took.
	advanced map[*tables.Table]bool
	visited  int
	// checkTime has been spent waiting for checks that no row is hidden.
	checkTime time.Duration
}

func newRound(b *commit.Batch) *round {
	return &round{batch: b, began: time.Now(), advanced: map[*tables.Table]bool{}}
}

func (r *round) advance(t *tables.Table, visited int) {
	r.advanced[t] = true
	r.visited += visited
}

// Step plans one batch of loads. It is a commit.Step.
func (l *Loader) Step(ctx context.Context, b *commit.Batch) (busy bool, _ error) {
	due := l.dueTables()
	if len(due) == 0 {
		l.opts.Permit.Return()
		return false, nil
	}
	if l.opts.Plan.Watermark().InsideCommit() || time.Now().Before(l.notBefore) || !l.opts.Permit.TryTake() {
		return false, nil
	}
	if err := l.recordBases(ctx); err != nil {
		return false, err
	}
	r := newRound(b)
	err := l.take(ctx, r, due)
	if len(r.advanced) == 0 {
		return false, err
	}
	if l.opts.Rate > 0 {
		l.notBefore = r.began.Add(time.Duration(r.visited) * time.Second / time.Duration(l.opts.Rate))
	} else {
		b.ExpectMore()
	}
	return true, err
}

func (l *Loader) dueTables() (due []*tables.Table) {
	now, quiet := time.Now(), l.opts.Schedule.Patience()
	for _, t := range l.opts.Plan.Tables() {
		t.Pass().Judge(now, quiet)
		if t.Load().State() == tables.NoLoad || t.Feed() == nil || t.Stream().AwaitsNewFeed() {
			continue
		}
		if l.setbacks.mayTry(t) && (t.Stream().State() == tables.AwaitingLoad || t.Stream().InStep()) {
			due = append(due, t)
		}
	}
	return due
}

// take gives each table's load its next step, as far as there is room for it.
func (l *Loader) take(ctx context.Context, r *round, due []*tables.Table) error {
	var chunked, scanned, swept []*tables.Table
	for _, t := range due {
		ready, err := l.prepare(ctx, r, t)
		switch state := t.Load().State(); {
		case !ready:
		case state == tables.Repairing:
			err = l.takeQueuedRepair(ctx, r, t)
		case state == tables.Sweeping:
			swept = append(swept, t)
		case t.Feed().PageBy == nil, t.IsOutbox():
			scanned = append(scanned, t)
		default:
			chunked = append(chunked, t)
		}
		if err := l.setbacks.absorb(t, err, r.began); err != nil {
			return err
		}
	}
	if err := l.takeChunks(ctx, r, chunked); err != nil {
		return err
	}
	if err := l.takeScans(ctx, r, scanned); err != nil {
		return err
	}
	return l.takeSweep(ctx, r, swept)
}

// prepare reports whether the login sees all of a table's rows, and its load has more to do.
func (l *Loader) prepare(ctx context.Context, r *round, t *tables.Table) (ready bool, _ error) {
	if err := l.bindScope(t); err != nil {
		return false, err
	}
	if visible, err := l.checks.rowsVisible(ctx, r, t); !visible {
		return false, err
	}
	if t.Load().State() == tables.Checking {
		t.Load().FinishCheck(l.attempts.of(t).visibility.stored)
	}
	t.Load().MoveOn()
	// Either call may have begun another attempt, which needs a check of its own.
	return t.Load().State() != tables.NoLoad && l.attempts.of(t).visibility.proven, nil
}

// recordBases records where each load of a whole table begins in its topic, before its first row.
func (l *Loader) recordBases(ctx context.Context) error {
	var starting []*tables.Table
	var replaced []string
	for _, t := range l.opts.Plan.Tables() {
		if !t.Load().NeedsBase() {
			continue
		}
		starting = append(starting, t)
		if replaces(t) {
			replaced = append(replaced, t.TopicName())
		}
	}
	spans, err := kafka.Spans(ctx, l.opts.Topics.Client, replaced...)
	if err != nil {
		return fault.FromKafka(err)
	}
	ends := map[string][]int64{}
	for _, span := range spans {
		ends[span.Topic] = append(ends[span.Topic], span.To)
	}
	for _, t := range starting {
		if replaces(t) {
			t.Load().SetBase(ends[t.TopicName()])
		} else {
			t.Load().SetBase(nil)
		}
	}
	return nil
}

// replaces reports whether a table's load leaves its readers in need of no earlier record.
// That takes a sweep, unless the table is new to a topic that others may have begun.
func replaces(t *tables.Table) bool {
	return t.Load().Record().Sweep || t.Load().IsFirst() && t.Topic().Share().Shared()
}
