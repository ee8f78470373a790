package track

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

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
}

// Start reports at once, and then at intervals until stop is called.
func (r Reporter) Start(ctx context.Context) (stop func(), _ error) {
	if err := r.submit(ctx, r.Options.Interval); err != nil {
		return nil, err
	}
	// Only the end of the session fails a report, and the planner sees that too.
	return every(ctx, r.Options.Interval, r.Idleness, func(ctx context.Context, within time.Duration) { _ = r.submit(ctx, within) }), nil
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

// WatchHealth asks a source how it is doing, at an interval and until stop is called.
// That outlasts sessions, so that lag is seen to grow while Kafka is down.
func WatchHealth(ctx context.Context, checker source.HealthChecker, m *Monitor, idleness *crowd.Idleness, interval time.Duration, log *slog.Logger) (stop func()) {
	w := &healthWatch{checker: checker, monitor: m, log: log, told: map[string]bool{}}
	return every(ctx, interval, idleness, func(ctx context.Context, _ time.Duration) {
		// A report may carry this check into a time when the pipeline has slowed down.
		longest := time.Duration(idleness.IdleFactor(interval, crowd.LongestCheck)) * interval
		// The planner reports an outage.
		if err := w.check(ctx, longest); err != nil && ctx.Err() == nil && !source.Retriable(err) {
			w.tellUnchecked("the source's health: " + err.Error())
		}
	})
}

type healthWatch struct {
	checker source.HealthChecker
	monitor *Monitor
	log     *slog.Logger
	told    map[string]bool
}

func (w *healthWatch) check(ctx context.Context, interval time.Duration) error {
	state, err := w.monitor.State()
	if err != nil {
		return err
	}
	health, err := status.Check(ctx, w.checker, state, interval)
	if err != nil {
		return err
	}
	for _, unchecked := range health.Unchecked {
		w.tellUnchecked(unchecked)
	}
	w.monitor.update(func(r *run) { r.health = health })
	before := state.Report.Health
	switch wasStalled := before != nil && before.Capture == source.CaptureStalled; {
	case health.Capture == source.CaptureStalled && !wasStalled:
		w.log.Warn("capture is stalled: " + health.Reason)
	case health.Capture == source.CaptureRunning && wasStalled:
		w.log.Info("capture runs again")
	}
	return nil
}

func (w *healthWatch) tellUnchecked(what string) {
	if !w.told[what] {
		w.told[what] = true
		w.log.Info("cannot check " + what)
	}
}
