package track

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/crowd"
	"github.com/ctcast/ctcast/source"
)

// every does work at an interval, or less often while the pipeline is idle, until stop is
// called, which waits for it. The work is told how long it may be until the next time.
func every(ctx context.Context, interval time.Duration, idleness *crowd.Idleness, work func(context.Context, time.Duration)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ticks := idleness.Ticks(interval)
	// A timer needs no goroutine while it waits, which counts in a process with a thousand pipelines.
	var timer *time.Timer
	var working sync.Mutex
	working.Lock()
	defer working.Unlock()
	timer = time.AfterFunc(interval, func() {
		working.Lock()
		defer working.Unlock()
		if ctx.Err() != nil {
			return
		}
		timer.Reset(interval)
		if due, within := ticks.Tick(); due {
			work(ctx, within)
		}
	})
	return func() {
		cancel()
		working.Lock()
		defer working.Unlock()
		timer.Stop()
	}
}

// Reporter writes a monitor's report to the offsets topic. Reports do not go through
// the planner, which may be waiting for the source. They go through its committer, so
// that a process which has been fenced off cannot write one.
type Reporter struct {
	Options   Options
	Monitor   *Monitor
	Committer *commit.Committer
	Idleness  *crowd.Idleness
	// Health is nil if the source cannot tell its health.
	Health *HealthWatch
}

// Start reports at once, and then at intervals until stop is called.
func (r Reporter) Start(ctx context.Context) (stop func(), _ error) {
	if err := r.submit(ctx, r.Options.Interval); err != nil {
		return nil, err
	}
	// Only the end of the session fails a report, and the planner sees that too.
	stopRegular := every(ctx, r.Options.Interval, r.Idleness, func(ctx context.Context, within time.Duration) { _ = r.submit(ctx, within) })
	ctx, cancel := context.WithCancel(ctx)
	var early sync.WaitGroup
	if r.Health != nil {
		early.Go(func() { r.reportFirstLags(ctx) })
	}
	return func() {
		cancel()
		early.Wait()
		stopRegular()
	}, nil
}

// reportFirstLags measures and reports each table's lag soon after the table has a position,
// until the regular checks begin.
func (r Reporter) reportFirstLags(ctx context.Context) {
	const steps = 20
	deadline := time.Now().Add(r.Options.Interval)
	for time.Now().Before(deadline) && backoff.Sleep(ctx, r.Options.Interval/steps) == nil {
		state, err := r.Monitor.State()
		if err != nil || status.Measured(state) {
			continue
		}
		if !r.Health.look(ctx) || r.submit(ctx, r.Options.Interval) != nil {
			return
		}
	}
}

// SignOff reports once more, after the committer has finished. Should that fail, the last report will expire.
func (r Reporter) SignOff(ctx context.Context) error {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	record, err := r.record(r.Options.Interval)
	if err != nil {
		return err
	}
	return r.Committer.CommitLastReport(ctx, record)
}

func (r Reporter) submit(ctx context.Context, within time.Duration) error {
	record, err := r.record(within)
	if err != nil {
		return err
	}
	return r.Committer.SubmitReport(ctx, record)
}

func (r Reporter) record(within time.Duration) (*kgo.Record, error) {
	const longestReason = 4000
	report := r.Monitor.report(within)
	report.Health = status.Compact(report.Health)
	report.Reason = report.Reason[:min(len(report.Reason), longestReason)]
	if report.Condition == offsets.NotRunning {
		report.Estimates = nil
	}
	return statelog.ReportRecord(r.Options.Pipeline, report)
}

// HealthWatch asks a source how it is doing. It outlasts sessions, so that lag is seen to grow while Kafka is down.
type HealthWatch struct {
	Checker  source.HealthChecker
	Monitor  *Monitor
	Idleness *crowd.Idleness
	Interval time.Duration
	Log      *slog.Logger

	// mu allows one check at a time.
	mu   sync.Mutex
	told map[string]bool
}

// Start checks at the interval until stop is called.
func (w *HealthWatch) Start(ctx context.Context) (stop func()) {
	return every(ctx, w.Interval, w.Idleness, func(ctx context.Context, _ time.Duration) { w.look(ctx) })
}

// look reports whether the source has answered.
func (w *HealthWatch) look(ctx context.Context) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A report may carry this check into a time when the pipeline has slowed down.
	longest := time.Duration(w.Idleness.IdleFactor(w.Interval, crowd.LongestCheck)) * w.Interval
	err := w.check(ctx, longest)
	// The planner reports an outage.
	if err != nil && ctx.Err() == nil && !source.Retriable(err) {
		w.tellUnchecked("the source's health: " + err.Error())
	}
	return err == nil
}

func (w *HealthWatch) check(ctx context.Context, interval time.Duration) error {
	state, err := w.Monitor.State()
	if err != nil {
		return err
	}
	health, err := status.Check(ctx, w.Checker, state, interval)
	if err != nil {
		return err
	}
	for _, unchecked := range health.Unchecked {
		w.tellUnchecked(unchecked)
	}
	w.Monitor.update(func(r *run) { r.health = health })
	before := state.Report.Health
	switch wasStalled := before != nil && before.Capture == source.CaptureStalled; {
	case health.Capture == source.CaptureStalled && !wasStalled:
		w.Log.Warn("capture is stalled: " + health.Reason)
	case health.Capture == source.CaptureRunning && wasStalled:
		w.Log.Info("capture runs again")
	}
	return nil
}

func (w *HealthWatch) tellUnchecked(what string) {
	if w.told == nil {
		w.told = map[string]bool{}
	}
	if !w.told[what] {
		w.told[what] = true
		w.Log.Info("cannot check " + what)
	}
}
