// Package doubt resolves the doubts about tables. Where only a comparison can tell
// whether a topic differs from its table, it audits the one against the other.
package doubt

import (
	"context"
	"log/slog"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/audit"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// Options are what a Resolver needs from its session.
type Options struct {
	Plan     *tables.Plan
	Jobs     *job.Group
	Schedule job.Schedule
	// Audit needs only what reaches the source, Kafka and the registry, and the pipeline's name and hash key.
	Audit audit.Options
	// MayLackRows reports whether a table's topic is not meant to have every row.
	MayLackRows func(*tables.Table) bool
}

// Resolver runs one comparison at a time.
type Resolver struct {
	opts Options
	// running is nil between comparisons.
	running  *comparison
	failures map[*tables.Table]failures
}

type comparison struct {
	table  *tables.Table
	ticket int
	audit  *job.Call[audit.Result]
}

// failures counts the comparisons under one ticket that could not be finished.
type failures struct {
	ticket, count int
	retryAt       time.Time
}

// NewResolver returns the resolver of one session.
func NewResolver(opts Options) *Resolver {
	// An outage of the source is waited out, as it says nothing of the rows.
	const patience = time.Hour
	opts.Audit.FenceTimeout, opts.Audit.LagTimeout = patience, patience
	opts.Audit.Lenient, opts.Audit.Logger = true, slog.New(slog.DiscardHandler)
	return &Resolver{opts: opts, failures: map[*tables.Table]failures{}}
}

// Comparing reports whether a comparison is under way.
func (r *Resolver) Comparing() bool { return r.running != nil }

// Step takes the result of a comparison, and acts on each doubt whose fence has been passed. It is a commit.Step.
func (r *Resolver) Step(ctx context.Context, b *commit.Batch) (busy bool, _ error) {
	r.takeResult()
	for _, t := range r.opts.Plan.Tables() {
		mustCompare := t.Doubt().Resolve()
		if mustCompare && r.running == nil && !time.Now().Before(r.failuresOf(t).retryAt) {
			r.start(ctx, b, t)
		}
	}
	return false, nil
}

func (r *Resolver) start(ctx context.Context, b *commit.Batch, t *tables.Table) {
	committed, record := b.Committed(), offsets.Table{Name: t.Name(), Topic: t.TopicName(), Share: t.Record().Share}
	call := job.StartCall(ctx, r.opts.Jobs, func(ctx context.Context) (result audit.Result, _ error) {
		if err := committed(ctx); err != nil {
			return result, err
		}
		err := audit.Run(ctx, r.opts.Audit, []offsets.Table{record}, func(found audit.Result) error {
			result = found
			return nil
		})
		return result, err
	})
	r.running = &comparison{table: t, ticket: t.Doubt().Ticket(), audit: call}
}

func (r *Resolver) takeResult() {
	c := r.running
	if c == nil {
		return
	}
	t := c.table
	if t.Doubt().Ticket() != c.ticket || t.Doubt().Kind() != offsets.DoubtRows {
		c.audit.Stop()
		r.running = nil
		return
	}
	if !c.audit.Done() {
		return
	}
	r.running = nil
	switch result, err := c.audit.Result(); {
	case err != nil:
		r.retry(t, err.Error())
	case result.Status == audit.Incomplete:
		r.retry(t, result.Reason)
	case result.Status == audit.Skipped:
		t.Doubt().Raise(offsets.DoubtStale, "it cannot be compared with its topic")
	case r.differs(t, result):
		t.Doubt().Raise(offsets.DoubtStale, "it differs from its topic")
	default:
		t.Doubt().Dismiss()
	}
}

func (r *Resolver) differs(t *tables.Table, result audit.Result) bool {
	if r.opts.MayLackRows(t) {
		return result.Count() > result.Missing
	}
	return result.Status != audit.Equal
}

func (r *Resolver) failuresOf(t *tables.Table) failures {
	if known := r.failures[t]; known.ticket == t.Doubt().Ticket() {
		return known
	}
	return failures{}
}

func (r *Resolver) retry(t *tables.Table, cause string) {
	const tries = 3
	count := r.failuresOf(t).count + 1
	r.failures[t] = failures{ticket: t.Doubt().Ticket(), count: count, retryAt: time.Now().Add(r.opts.Schedule.Refresh)}
	if count == tries {
		t.Doubt().Raise(offsets.DoubtStale, "it could not be compared with its topic: "+cause)
	}
}
