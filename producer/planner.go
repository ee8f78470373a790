package producer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/crowd"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/finish"
	"github.com/ctcast/ctcast/producer/internal/inbox"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/track"
	"github.com/ctcast/ctcast/source"
)

const (
	// quietFailures is how often the catalog may change in a row before that counts as a fault.
	quietFailures = 3
	// warnEvery repeats the warning about the source about once a minute.
	warnEvery = 16
)

// planner is the goroutine that changes a session's plan. It takes turns until the session ends.
type planner struct {
	plan      *tables.Plan
	queue     *commit.Queue
	jobs      *job.Group
	requests  *inbox.Inbox
	refresher *refresher
	steps     []commit.Step
	// finishLine is nil unless the run is to end once it has caught up.
	finishLine *finish.Line

	// While the pipeline is idle, pollInterval stretches, but not past nextHeartbeat.
	pollInterval  time.Duration
	nextHeartbeat func() time.Time
	idleness      *crowd.Idleness
	permits       []*crowd.Permit
	// wakeTimes say when steps will next have work.
	wakeTimes []func() time.Time
	// comparing reports work in the background that counts as progress.
	comparing func() bool
	deadline  *catchUpDeadline
	monitor   *track.Monitor
	log       *track.Log

	// failures counts the turns in a row that the source has failed.
	failures int
	// busySince is set while each turn meets a lock. That is a fault only once patience has run out.
	busySince time.Time
	patience  time.Duration
}

func (p *planner) run(ctx context.Context) error {
	defer p.returnPermits()
	pause := newBackoff()
	for {
		p.monitor.TurnBegan()
		busy, err := p.turn(ctx)
		if busy || err != nil {
			p.idleness.Wake()
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			p.noteSuccess()
			pause.Reset()
			if !busy {
				p.idle(ctx)
			}
		case fault.ScopeOf(err) != fault.Turn:
			return err
		case errors.Is(err, source.ErrDiverged):
			p.plan.History().Diverge(err)
		default:
			if err := p.recoverFrom(ctx, err, &pause); err != nil {
				return err
			}
		}
	}
}

// turn refreshes the tables if that is due, and takes each step once. An error skips the rest.
func (p *planner) turn(ctx context.Context) (busy bool, _ error) {
	if err := p.requests.Collect(); err != nil {
		return false, err
	}
	if !p.requests.Empty() {
		p.idleness.Wake()
	}
	// As a step of its own, a refresh commits a new table's record before its first rows. Were
	// the two aborted together, what is left of the rows would make its topic look like another's.
	if p.refresher.isDue() {
		if _, err := p.queue.Run(ctx, p.refresher.step); err != nil {
			return false, err
		}
	}
	for _, step := range p.steps {
		stepWasBusy, err := p.queue.Run(ctx, step)
		if stepWasBusy || p.comparing() || p.awaitsPermit() {
			p.deadline.progressed = time.Now()
		}
		if err != nil {
			return false, err
		}
		busy = busy || stepWasBusy
	}
	if p.plan.History().Diverged() {
		p.returnPermits() // the steps that would do so are left out
	}
	if p.finishLine != nil {
		return busy, p.checkCaughtUp(ctx)
	}
	return busy, nil
}

func (p *planner) awaitsPermit() bool { return slices.ContainsFunc(p.permits, (*crowd.Permit).Awaited) }

func (p *planner) returnPermits() {
	for _, permit := range p.permits {
		permit.Return()
	}
}

func (p *planner) noteSuccess() {
	if p.failures > quietFailures {
		p.log.Info("the source answers again")
	}
	p.failures, p.busySince = 0, time.Time{}
	p.monitor.TurnEnded(p.awaitsPermit())
}

// recoverFrom follows a turn that the source failed, and returns once the next may be taken.
func (p *planner) recoverFrom(ctx context.Context, cause error, pause *backoff.Backoff) error {
	p.plan.RefreshSoon()
	p.returnPermits() // an outage of one source must not hold up others
	busy := errors.Is(cause, source.ErrBusy)
	if busy && p.busySince.IsZero() {
		p.busySince = time.Now()
		p.log.Info("the source is busy; trying again", "error", cause)
	}
	if busy && time.Since(p.busySince) < p.patience {
		if err := p.deadline.check(cause.Error()); err != nil {
			return err
		}
		return backoff.Sleep(ctx, p.pollInterval)
	}
	p.failures++
	// A changed catalog is no fault, unless reading it again does not help.
	if p.failures <= quietFailures && errors.Is(cause, source.ErrCatalogChanged) {
		return nil
	}
	p.monitor.SourceFailed(cause)
	p.failures = max(p.failures, quietFailures+1)
	if p.failures%warnEvery == quietFailures+1 {
		p.log.Warn("cannot read the source; trying again", "error", cause)
	}
	if err := p.deadline.check(cause.Error()); err != nil {
		return err
	}
	return pause.Wait(ctx)
}

// idle waits until the next poll or refresh is due, or a job has a result.
func (p *planner) idle(ctx context.Context) {
	select {
	case <-time.After(min(p.untilWork(), time.Until(p.refresher.dueAt()))):
	case <-p.jobs.Woken():
	case <-ctx.Done():
	}
}

func (p *planner) untilWork() time.Duration {
	if p.idleness.Factor(p.pollInterval, crowd.LongestPoll) > 1 {
		next := p.idleness.Next(time.Now(), p.pollInterval, crowd.LongestPoll)
		if heartbeat := p.nextHeartbeat(); !heartbeat.IsZero() && heartbeat.Before(next) {
			next = heartbeat
		}
		return time.Until(next)
	}
	wait := p.pollInterval
	for _, wakeTime := range p.wakeTimes {
		if until := time.Until(wakeTime()); until > 0 {
			wait = min(wait, until)
		}
	}
	return wait
}

// checkCaughtUp returns errCaughtUp or ErrIncomplete when the run is over.
func (p *planner) checkCaughtUp(ctx context.Context) error {
	awaited, err := p.finishLine.Awaited(ctx, !p.requests.Empty())
	if err != nil {
		return err
	}
	if awaited != "" {
		return p.deadline.check(awaited)
	}
	if err := p.queue.Sync(ctx); err != nil {
		return err
	}
	if holds := p.finishLine.Holds(); len(holds) > 0 {
		return source.Errorf(ErrIncomplete, "%s", strings.Join(holds, "\n"))
	}
	p.log.Info("caught up", watermarkAttr(p.plan))
	return errCaughtUp
}
