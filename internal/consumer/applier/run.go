// Package applier applies a pipeline's topics to a target, exactly once.
//
// It works in passes. A pass reads the pipeline's state, the topics' ends and the
// target's stored progress, and commits batches until the target has reached those
// ends. No cursor is carried from one pass to the next, so after any fault the next
// pass starts from what the target holds.
//
// Where it can, a batch ends at a cut: a point between two source commits at which
// all tables stand together, so that the target is consistent across tables.
package applier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

var (
	// ErrIncomplete means that a replay ended with a table that is held, paused, not yet published or not exact.
	ErrIncomplete = errors.New("replay did not reach the end")
	// ErrOptions means that the options do not suit the pipeline.
	ErrOptions = errors.New("bad replay options")
)

// Options say what to replay, and how.
type Options struct {
	Kafka    []kgo.Opt
	Registry schema.Schemas
	Pipeline string
	// Tables are names or globs; none means all.
	Tables []string
	// Open connects to the target. It is called again after target.ErrUnavailable.
	Open   func(context.Context) (target.Target, error)
	Naming target.Naming

	UntilEnd, Rebuild, History bool
	// ReplaceInvalidText writes U+FFFD for a character that the target's text cannot hold.
	ReplaceInvalidText bool
	// AsOfTime or AsOfCommit, unless zero, builds the tables as they were then. It
	// replaces tables that are in use only with Rebuild.
	AsOfTime   time.Time
	AsOfCommit source.Position
	// BatchEvents is about the most events in one batch.
	BatchEvents int
	// Interval is the time between passes; zero leaves it to the target.
	Interval time.Duration
	Logger   *slog.Logger
}

func (o *Options) asOf() bool { return !o.AsOfTime.IsZero() || !o.AsOfCommit.IsZero() }

// Summary counts what a replay committed.
type Summary struct {
	Tables  int   `json:"tables"`
	Batches int64 `json:"batches"`
	Events  int64 `json:"events"`
	Written int64 `json:"written"`
	Deleted int64 `json:"deleted"`
	// Cut is the source commit at which the last batch left the tables, if any.
	Cut string `json:"cut,omitempty"`
}

// replayer runs passes, and retries after faults.
type replayer struct {
	options Options
	client  *topicreader.Client
	// store is nil after a fault, until it is opened again.
	store   target.Target
	shapes  shapes
	journal *journal
}

// journal is what one run has done so far. Every pass adds to it.
type journal struct {
	logger  *slog.Logger
	summary Summary
	// rebuilt has the tables that this run has committed to, and so must not clear again.
	rebuilt map[target.Name]bool
	warned  map[string]bool
}

// Run replays until ctx ends, which is no failure. With UntilEnd or an as-of point,
// it returns once the target has got there.
func Run(ctx context.Context, options Options) (_ Summary, err error) {
	options.UntilEnd = options.UntilEnd || options.asOf()
	r := &replayer{
		options: options,
		shapes:  shapes{},
		journal: &journal{logger: options.Logger, rebuilt: map[target.Name]bool{}, warned: map[string]bool{}},
	}
	r.store, err = options.Open(ctx)
	if err != nil {
		return Summary{}, err
	}
	defer func() {
		if r.store != nil {
			err = errors.Join(err, r.store.Close())
		}
	}()
	r.options.Interval = cmp.Or(options.Interval, r.store.Traits().Interval, time.Second)
	r.client, err = topicreader.Connect(ctx, options.Kafka, options.Registry, options.Pipeline)
	if err != nil {
		return Summary{}, err
	}
	defer r.client.Close()
	err = r.loop(ctx)
	switch {
	case ctx.Err() == nil, err == nil:
		return r.journal.summary, err
	case options.UntilEnd:
		return r.journal.summary, ctx.Err()
	}
	return r.journal.summary, nil
}

func (r *replayer) loop(ctx context.Context) error {
	failures := 0
	for {
		committed := r.journal.summary.Batches
		p, err := r.runPass(ctx)
		if err == nil && r.options.UntilEnd {
			err = p.checkComplete()
			if err != nil {
				r.journal.summary.Cut = ""
			}
			return err
		}
		if err == nil || r.journal.summary.Batches > committed {
			failures = 0
		}
		if err == nil {
			err = r.awaitWork(ctx, p)
		}
		if err != nil {
			failures++
			if err := r.backOff(ctx, err, failures); err != nil {
				return err
			}
		}
	}
}

// runPass opens the target if need be, and runs one pass.
func (r *replayer) runPass(ctx context.Context) (*pass, error) {
	if r.store == nil {
		store, err := r.options.Open(ctx)
		if err != nil {
			return nil, err
		}
		r.store = store
	}
	p := &pass{options: &r.options, client: r.client, store: r.store, shapes: r.shapes, journal: r.journal}
	return p, p.run(ctx)
}

// awaitWork returns when another pass may find something to do.
func (r *replayer) awaitWork(ctx context.Context, p *pass) error {
	// New tables, and a pipeline that catches up, do not show in the topics' ends.
	const lookEvery = 5 * time.Second
	if held := p.checkNotBlocked(); held != nil {
		r.journal.warnOnce(held.Error())
		return backoff.Sleep(ctx, max(r.options.Interval, lookEvery))
	}
	for since := time.Now(); ; {
		if err := backoff.Sleep(ctx, r.options.Interval); err != nil {
			return err
		}
		if p.unfinished() || time.Since(since) >= lookEvery {
			return nil
		}
		if moved, err := r.client.Moved(ctx, p.tables); moved || err != nil {
			return err
		}
	}
}

// backOff waits after a fault that a retry may cure, and returns any other with its remedy.
func (r *replayer) backOff(ctx context.Context, cause error, failures int) error {
	const firstPause, doublings, mostTries = 200 * time.Millisecond, 6, 8
	pause := firstPause << min(failures-1, doublings)
	switch {
	case ctx.Err() != nil:
		return cause
	case errors.Is(cause, target.ErrConflict):
		r.journal.warnOnce("another replayer writes to these tables; each batch is still applied once")
		return backoff.Sleep(ctx, rand.N(firstPause))
	case errors.Is(cause, statelog.ErrNoState) && !r.options.UntilEnd:
		r.journal.warnOnce("waiting for the pipeline to start; check --name if it is running")
		return backoff.Sleep(ctx, firstPause)
	case errors.Is(cause, topicreader.ErrLost) && !r.options.asOf():
		return fmt.Errorf("%w. --rebuild empties the tables and replays what the topics hold; "+
			"if records were deleted there, run `ctcast snapshot` first", cause)
	case errors.Is(cause, topicreader.ErrUnsound):
		return fmt.Errorf("%w, then replay with --rebuild", cause)
	case !retriable(cause), r.options.UntilEnd && failures >= mostTries:
		return cause
	}
	r.options.Logger.Warn("trying again", "error", cause, "in", pause)
	if errors.Is(cause, target.ErrUnavailable) && r.store != nil {
		_ = r.store.Close() // It is broken, and the cause has been logged.
		r.store = nil
	}
	return backoff.Sleep(ctx, pause)
}

func retriable(err error) bool {
	return errors.Is(err, target.ErrUnavailable) || errors.Is(err, topicreader.ErrUnavailable) || errors.Is(err, schema.ErrUnavailable)
}

func (j *journal) warnOnce(message string) {
	if !j.warned[message] {
		j.warned[message] = true
		j.logger.Warn(message)
	}
}
