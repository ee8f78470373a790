package producer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/internal/status"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// every does work at an interval until stop is called, which waits for it.
func every(ctx context.Context, interval time.Duration, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				work(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// watch keeps the monitor informed of what the loop does not tell it. The
// checkups outlast sessions, so that lag is seen to grow while Kafka is down.
func (p *pipeline) watch(ctx context.Context) (stop func()) {
	monitor, progress := p.cfg.Monitor, p.cfg.Progress
	p.cfg.Progress = func(load LoadProgress) {
		monitor.loaded(load)
		progress(load)
	}
	if p.cfg.Registry != nil {
		p.cfg.Registry = watchedRegistry{Registry: p.cfg.Registry, monitor: monitor, retried: time.Minute + p.cfg.RefreshInterval}
	}
	checker, can := p.src.(source.HealthChecker)
	if !can {
		return func() {}
	}
	told := map[string]bool{}
	tellOnce := func(unchecked string) {
		if !told[unchecked] {
			told[unchecked] = true
			p.log.Info("cannot check " + unchecked)
		}
	}
	return every(ctx, p.cfg.StatusInterval, func(ctx context.Context) {
		// The loop reports an outage.
		if err := p.checkUp(ctx, checker, tellOnce); err != nil && ctx.Err() == nil && !passes(err) {
			tellOnce("the source's health: " + err.Error())
		}
	})
}

func (p *pipeline) checkUp(ctx context.Context, checker source.HealthChecker, tell func(unchecked string)) error {
	state, err := p.cfg.Monitor.State()
	if err != nil {
		return err
	}
	checkup, err := status.Check(ctx, checker, state, p.cfg.StatusInterval)
	if err != nil {
		return err
	}
	for _, unchecked := range checkup.Unchecked {
		tell(unchecked)
	}
	last := p.cfg.Monitor.checked(checkup)
	switch was := last != nil && last.Capture == source.CaptureStalled; {
	case checkup.Capture == source.CaptureStalled && !was:
		p.log.Warn("capture is stalled: " + checkup.Reason)
	case checkup.Capture == source.CaptureRunning && was:
		p.log.Info("capture runs again")
	}
	return nil
}

// planAndReport leaves a report in Kafka at once and then at intervals. Reports
// do not go through the loop, which may be waiting for the source, but through
// its committer, so that a copy that has been fenced cannot write one.
func (s *session) planAndReport(ctx context.Context) error {
	record, err := statelog.PipelineRecord(s.cfg.Name, s.state)
	if err != nil {
		return err
	}
	records := []*kgo.Record{record}
	for _, t := range s.tables {
		if t.stored != nil {
			records = append(records, t.stored)
		}
	}
	s.cfg.Monitor.resumed(records)
	if err := s.submitReport(ctx); err != nil {
		return err
	}
	// Only the end of the session fails a report, and the loop sees that too.
	defer every(ctx, s.cfg.StatusInterval, func(ctx context.Context) { _ = s.submitReport(ctx) })()
	s.reporting = true
	return s.plan(ctx)
}

func (s *session) submitReport(ctx context.Context) error {
	b, err := s.reportBatch()
	if err != nil {
		return err
	}
	return s.committer.submit(ctx, b)
}

func (s *session) reportBatch() (*batch, error) {
	const longestReason = 4000
	report := s.cfg.Monitor.report()
	report.Health, report.Reason = status.Compact(report.Health), report.Reason[:min(len(report.Reason), longestReason)]
	if report.Condition == offsets.NotRunning {
		report.Estimates = nil
	}
	record, err := statelog.ReportRecord(s.cfg.Name, report)
	b := s.committer.newBatch()
	b.state = append(b.state, record)
	return b, err
}

// signOff reports that the pipeline ends with this session, if it does. The
// committer must have finished. Should this fail, the last report will expire.
func (s *session) signOff(ctx context.Context, cause error) {
	const patience = 2 * time.Second
	if _, failed := errors.AsType[*kafkaError](cause); !s.reporting || failed || errors.Is(cause, errNewClient) && ctx.Err() == nil {
		return
	}
	if ctx.Err() != nil {
		cause = nil
	}
	s.cfg.Monitor.end(cause)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	b, err := s.reportBatch()
	if err == nil {
		_, err = s.committer.commit(ctx, b)
	}
	if err != nil {
		s.log.Debug("could not report the pipeline's end", "error", err)
	}
}
