// Package replayer drives a target from a pipeline's topics, exactly once.
//
// A pass looks at the pipeline and the topics' ends, reads the target's stored
// progress, and commits batches until it has got there. Nothing is carried from
// one pass to the next, so after any fault the next pass starts from what the
// target holds.
package replayer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/consume"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/internal/target"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

var (
	// ErrIncomplete means that a replay ended with a table that is held, not yet published or not exact.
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
	// Open is called again after a passing fault of the target.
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

type replayer struct {
	Options
	client *consume.Client
	// store is nil after a fault, until it is opened again.
	store   target.Target
	shapes  shapes
	summary Summary
	// rebuilt has the tables that this run has started afresh.
	rebuilt map[target.Name]bool
	warned  map[string]bool
}

// Run replays until ctx ends, which is no failure, or with UntilEnd or an as-of
// point until it has got there.
func Run(ctx context.Context, options Options) (_ Summary, err error) {
	r := &replayer{Options: options, shapes: shapes{}, rebuilt: map[target.Name]bool{}, warned: map[string]bool{}}
	r.UntilEnd = r.UntilEnd || r.asOf()
	if r.store, err = r.Open(ctx); err != nil {
		return Summary{}, err
	}
	defer func() {
		if r.store != nil {
			err = errors.Join(err, r.store.Close())
		}
	}()
	r.Interval = cmp.Or(r.Interval, r.store.Traits().Interval, time.Second)
	if r.client, err = consume.Connect(ctx, r.Kafka, r.Registry, r.Pipeline); err != nil {
		return Summary{}, err
	}
	defer r.client.Close()
	switch err = r.loop(ctx); {
	case ctx.Err() == nil, err == nil:
		return r.summary, err
	case r.UntilEnd:
		return r.summary, ctx.Err()
	}
	return r.summary, nil
}

func (r *replayer) loop(ctx context.Context) error {
	for failures := 0; ; {
		committed := r.summary.Batches
		p, err := r.pass(ctx)
		if err == nil && r.UntilEnd {
			if err = p.verdict(); err != nil {
				r.summary.Cut = ""
			}
			return err
		}
		if err == nil || r.summary.Batches > committed {
			failures = 0
		}
		if err == nil {
			err = r.awaitNews(ctx, p)
		}
		if err != nil {
			failures++
			if err := r.outlast(ctx, err, failures); err != nil {
				return err
			}
		}
	}
}

// awaitNews returns when another pass may find something to do.
func (r *replayer) awaitNews(ctx context.Context, p *pass) error {
	// New tables, and a pipeline that catches up, do not show in the topics' ends.
	const lookEvery = 5 * time.Second
	if held := p.shortfall(); held != nil {
		r.warnOnce(held.Error())
		return sleep(ctx, max(r.Interval, lookEvery))
	}
	for since := time.Now(); ; {
		if err := sleep(ctx, r.Interval); err != nil {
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

// outlast waits after a fault that may pass, and returns any other.
func (r *replayer) outlast(ctx context.Context, cause error, failures int) error {
	const firstPause, doublings, mostTries = 200 * time.Millisecond, 6, 8
	pause := firstPause << min(failures-1, doublings)
	switch {
	case ctx.Err() != nil:
		return cause
	case errors.Is(cause, target.ErrConflict):
		r.warnOnce("another replayer writes to these tables; each batch is still applied once")
		return sleep(ctx, rand.N(firstPause))
	case errors.Is(cause, statelog.ErrNoState) && !r.UntilEnd:
		r.warnOnce("waiting for the pipeline to start; check --name if it is running")
		return sleep(ctx, firstPause)
	case errors.Is(cause, consume.ErrLost) && !r.asOf():
		return fmt.Errorf("%w. --rebuild empties the tables and replays what the topics hold; "+
			"if records were deleted there, run `ctcast snapshot` first", cause)
	case errors.Is(cause, consume.ErrUnsound):
		return fmt.Errorf("%w, then replay with --rebuild", cause)
	case !passes(cause), r.UntilEnd && failures >= mostTries:
		return cause
	}
	r.Logger.Warn("trying again", "error", cause, "in", pause)
	if errors.Is(cause, target.ErrUnavailable) && r.store != nil {
		_ = r.store.Close() // It is broken, and the cause has been logged.
		r.store = nil
	}
	return sleep(ctx, pause)
}

func passes(err error) bool {
	return errors.Is(err, target.ErrUnavailable) || errors.Is(err, consume.ErrUnavailable) || errors.Is(err, schema.ErrUnavailable)
}

func (r *replayer) warnOnce(message string) {
	if !r.warned[message] {
		r.warned[message] = true
		r.Logger.Warn(message)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
