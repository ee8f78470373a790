// Package wait waits until a pipeline's topics have every change that was committed in the
// source before the call, and says where in the topics those changes end.
//
// It needs only Kafka. It asks the pipeline for a fence, and follows the pipeline's state
// until the tables have passed that. No clock decides when it returns.
package wait

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// ErrIncomplete means that the time was up, or that a table is held, paused or deselected.
var ErrIncomplete = errors.New("not everything has arrived")

// Options say what to wait for.
type Options struct {
	Kafka    []kgo.Opt
	Pipeline string
	// Tables are names or globs; none means all.
	Tables []string
	// Group, unless empty, is a consumer group that must have consumed the changes too.
	Group string
	// Timeout is zero for no limit.
	Timeout time.Duration
	Logger  *slog.Logger
}

// Result says how far to read for every change that was committed before the call.
type Result struct {
	Pipeline string   `json:"pipeline"`
	Tables   []string `json:"tables"`
	// Consistent says that the offsets are a consistent cut of the tables.
	Consistent bool `json:"consistent"`
	// Offsets has, by topic and partition, the offset that follows the last record to read.
	Offsets map[string]map[int32]int64 `json:"offsets"`
}

// patience is how long a pipeline or table may be unknown, as it may just be starting,
// and how long a wait lasts before it is logged.
const patience = 10 * time.Second

// waiter is one call of Run.
type waiter struct {
	Options
	client *kgo.Client
	states *statelog.Reader
	// state is the last that was read.
	state *offsets.State
	began time.Time
	// obstacle is what kept the last look from succeeding, and mentionAt is when to log it.
	obstacle  error
	mentionAt time.Time
}

// Run waits.
func Run(ctx context.Context, options Options) (Result, error) {
	began := time.Now()
	client, err := kafka.Connect(ctx, options.Kafka)
	if err != nil {
		return Result{}, err
	}
	defer client.Close()
	w := &waiter{Options: options, client: client, states: statelog.NewReader(client, options.Pipeline), began: began, mentionAt: began.Add(patience)}
	limited := ctx
	if options.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadline(ctx, began.Add(options.Timeout))
		defer cancel()
	}
	result, err := w.run(limited)
	switch {
	case err == nil, limited.Err() == nil:
		return result, err
	case ctx.Err() != nil:
		return Result{}, ctx.Err()
	case isUnknown(w.obstacle):
		return Result{}, w.obstacle
	}
	return Result{}, source.Errorf(ErrIncomplete, "gave up after %v (--timeout): %v", options.Timeout, w.obstacle)
}

func (w *waiter) run(ctx context.Context) (Result, error) {
	w.obstacle = errors.New("the pipeline's state has not been read; check that Kafka answers")
	if err := w.until(ctx, w.readState); err != nil {
		return Result{}, err
	}
	older := w.endsOfSharedTopics(ctx)
	tables, err := w.awaitPublished(ctx)
	if err != nil {
		return Result{}, err
	}
	ends := newEndSearch(w.state, tables, older)
	w.obstacle = errors.New("a Kafka transaction is still open in one of the topics; if the pipeline was killed, start it again")
	if err := w.until(ctx, func(ctx context.Context) error { return ends.run(ctx, w.client) }); err != nil {
		return Result{}, err
	}
	result := Result{Pipeline: w.Pipeline, Tables: []string{}, Consistent: ends.consistent, Offsets: ends.offsets}
	for i := range tables {
		result.Tables = append(result.Tables, tables[i].Name)
	}
	if w.Group == "" {
		return result, nil
	}
	w.obstacle = fmt.Errorf("the offsets of group %q have not been read; check that Kafka answers", w.Group)
	return result, w.until(ctx, func(ctx context.Context) error { return w.checkConsumed(ctx, ends.lasts) })
}

func (w *waiter) readState(ctx context.Context) error {
	state, err := w.states.Read(ctx)
	if err != nil {
		return err
	}
	if len(state.Tables) != state.Pipeline.Tables {
		return fmt.Errorf("the pipeline's state has %d table records instead of %d", len(state.Tables), state.Pipeline.Tables)
	}
	w.state = state
	return nil
}

// until looks again and again, until a look succeeds or more of them cannot help. So it
// outlasts a restart of the pipeline or of a broker.
func (w *waiter) until(ctx context.Context, look func(context.Context) error) error {
	const shortestPause, longestPause, mentionEvery = 20 * time.Millisecond, time.Second, time.Minute
	for began := time.Now(); ; {
		err := look(ctx)
		if err == nil || ctx.Err() != nil || w.isFinal(err) {
			return err
		}
		w.obstacle = err
		level := slog.LevelDebug
		if time.Now().After(w.mentionAt) {
			level, w.mentionAt = slog.LevelInfo, time.Now().Add(mentionEvery)
		}
		w.Logger.Log(ctx, level, "still waiting: "+err.Error())
		if err := backoff.Sleep(ctx, min(shortestPause+time.Since(began)/10, longestPause)); err != nil {
			return err
		}
	}
}

// finalError is an obstacle that waiting will not remove.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func (w *waiter) isFinal(err error) bool {
	_, final := errors.AsType[finalError](err)
	staysUnknown := isUnknown(err) && time.Since(w.began) > patience
	return final || staysUnknown || kafka.Denied(err) || kafka.RefusedCodec(err) || errors.Is(err, statelog.ErrDamaged)
}

func isUnknown(err error) bool {
	return errors.Is(err, statelog.ErrNoState) || errors.Is(err, offsets.ErrNoTable)
}
