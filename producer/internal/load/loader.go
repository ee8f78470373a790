// Package load reads tables' present rows beside their changes: for snapshots,
// backfills, sweeps and repairs.
//
// Rows are read while the stream stands still, from a server that has confirmed the
// stream's mark, and go into the very next batch. So every change that they have comes
// before them or is harmless after, and every change that they lack comes after them:
// the last event of each key is right, without locks.
package load

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/producer/internal/commit"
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

// turn is the making of one batch.
type turn struct {
	batch *commit.Batch
	began time.Time
	// advanced has the tables that got further, and visited counts the rows that took.
	advanced map[*tables.Table]bool
	visited  int
	// checkTime has been spent waiting for checks that no row is hidden.
	checkTime time.Duration
}

func newTurn(b *commit.Batch) *turn {
	return &turn{batch: b, began: time.Now(), advanced: map[*tables.Table]bool{}}
}

func (u *turn) advance(t *tables.Table, visited int) {
	u.advanced[t] = true
	u.visited += visited
}

// Step plans one batch of loads. It is a commit.Step.
func (l *Loader) Step(ctx context.Context, b *commit.Batch) (busy bool, _ error) {
	due := l.dueTables()
	if len(due) == 0 || l.opts.Plan.Watermark().InsideCommit() || time.Now().Before(l.notBefore) {
		return false, nil
	}
	if err := l.recordBases(ctx); err != nil {
		return false, err
	}
	u := newTurn(b)
	err := l.take(ctx, u, due)
	if len(u.advanced) == 0 {
		return false, err
	}
	if l.opts.Rate > 0 {
		l.notBefore = u.began.Add(time.Duration(u.visited) * time.Second / time.Duration(l.opts.Rate))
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
		if l.setbacks.mayTry(t) && (t.Stream().State() == tables.Paused || t.Stream().InStep()) {
			due = append(due, t)
		}
	}
	return due
}

// take gives each table's load its next step, as far as there is room for it.
func (l *Loader) take(ctx context.Context, u *turn, due []*tables.Table) error {
	var chunked, scanned, swept []*tables.Table
	for _, t := range due {
		ready, err := l.prepare(ctx, u, t)
		switch state := t.Load().State(); {
		case !ready:
		case state == tables.Repairing:
			err = l.takeQueuedRepair(ctx, u, t)
		case state == tables.Sweeping:
			swept = append(swept, t)
		case t.Feed().PageBy == nil:
			scanned = append(scanned, t)
		default:
			chunked = append(chunked, t)
		}
		if err := l.setbacks.absorb(t, err, u.began); err != nil {
			return err
		}
	}
	if err := l.takeChunks(ctx, u, chunked); err != nil {
		return err
	}
	if err := l.takeScans(ctx, u, scanned); err != nil {
		return err
	}
	return l.takeSweep(ctx, u, swept)
}

// prepare reports whether the login sees all of a table's rows, and its load has more to do.
func (l *Loader) prepare(ctx context.Context, u *turn, t *tables.Table) (ready bool, _ error) {
	if visible, err := l.checks.rowsVisible(ctx, u, t); !visible {
		return false, err
	}
	if t.Load().State() == tables.Checking {
		t.Load().PassCheck(l.attempts.of(t).visibility.stored)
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
		// Without a sweep, what the topic has already is not replaced.
		if t.Load().Record().Sweep {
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
		t.Load().SetBase(ends[t.TopicName()])
	}
	return nil
}
