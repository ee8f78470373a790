package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

// heartbeatInterval is short, as a member learns of a rebalance only by a heartbeat.
const heartbeatInterval = 250 * time.Millisecond

// Group describes the processes that share pipelines.
type Group struct {
	Name string
	// Timeout is how long a process may be silent before it loses its share.
	Timeout time.Duration
	Kafka   []kgo.Opt
	Log     *slog.Logger
	// ReportMembership is called with nil whenever the group confirms this process as
	// a member, and with the cause whenever it cannot.
	ReportMembership func(error)
}

// Run runs this process's share of the pipelines until ctx ends, and returns those
// that were failing then. It fails only if the group refuses to admit it.
func (g Group) Run(ctx context.Context, list List) ([]Failure, error) {
	m := &member{
		group: g, share: newShare(ctx, list.First, g.Timeout),
		membership: membership{group: g.Name, timeout: g.Timeout, opts: g.Kafka},
	}
	// The process stays a member until its pipelines have stopped, so that no other
	// member fences their last commits.
	memberCtx, endMembership := context.WithCancel(context.WithoutCancel(ctx))
	defer endMembership()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for memberCtx.Err() == nil {
			select {
			case pipelines := <-list.Later:
				m.share.relist(pipelines)
			case <-ctx.Done():
				m.share.awaitStop()
				endMembership()
			case <-memberCtx.Done():
			}
		}
	})
	err := m.maintain(memberCtx)
	endMembership()
	watcher.Wait()
	if err := m.membership.leave(context.WithoutCancel(ctx)); err != nil {
		g.Log.Warn("could not leave the group; the other processes take over after --group-timeout", "error", err)
	}
	m.membership.disconnect()
	return m.share.finish(), err
}

// member is this process's part in the group.
type member struct {
	group      Group
	membership membership
	share      *share
	// admitted says that the group has assigned a share at least once, even an empty one.
	admitted bool
	// current says that the last share still stands.
	current bool
}

// maintain keeps the membership until ctx ends. Running pipelines go on while the group
// is unreachable. That is safe, because a process that is given one of them fences this one.
func (m *member) maintain(ctx context.Context) error {
	const longestPause, warnEvery = 2 * time.Second, time.Minute
	var retries attempts
	var lastWarning time.Time
	for {
		err := m.step(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			if !lastWarning.IsZero() {
				m.group.Log.Info("the group answers again", "group", m.group.Name)
			}
			retries = attempts{}
			lastWarning = time.Time{}
			m.group.ReportMembership(nil)
			m.share.awaitWake(ctx, heartbeatInterval)
		case callsForJoin(err):
			m.current = false
		default:
			final, err := m.explain(err)
			if final && !m.admitted {
				return err
			}
			m.group.ReportMembership(err)
			retries.failures++
			// A few failures are normal while a coordinator starts or moves.
			if retries.failures >= maxTries && time.Since(lastWarning) > warnEvery {
				lastWarning = time.Now()
				m.group.Log.Warn("out of touch with the group; running pipelines go on, but none starts here", "error", err)
			}
			m.membership.disconnect()
			_ = backoff.Sleep(ctx, min(retries.pause(), longestPause)) // The next step notices if ctx has ended.
		}
	}
}

// step has the group confirm this process's share, or give it a new one.
func (m *member) step(ctx context.Context) error {
	if err := m.membership.connect(ctx); err != nil {
		return err
	}
	if !m.admitted && m.membership.memberID == "" {
		if err := m.membership.checkUnused(ctx); err != nil {
			return err
		}
	}
	changed, confirm := m.share.beginRequest()
	if m.current && !changed {
		if err := m.membership.heartbeat(ctx); err != nil {
			return err
		}
		confirm()
		return nil
	}
	m.current = false
	assigned, err := m.membership.join(ctx, m.share.offer())
	if err != nil {
		return err
	}
	if !m.admitted {
		m.group.Log.Info("joined the group", "group", m.group.Name, "member", m.membership.memberID)
	}
	m.admitted, m.current = true, true
	m.share.become(assigned, m.membership.generation)
	confirm()
	return nil
}

// explain adds a remedy to an error, and reports whether retrying is futile.
func (m *member) explain(err error) (final bool, _ error) {
	problem := fmt.Errorf("cannot take part in group %q: %w", m.group.Name, err)
	switch {
	case errors.Is(err, kerr.InconsistentGroupProtocol), errors.Is(err, kerr.GroupIDNotFound):
		return m.explain(errForeignGroup)
	case errors.Is(err, errForeignGroup), errors.Is(err, kerr.InvalidGroupID):
		return true, source.Errorf(producer.ErrConfig, "%w; choose another --group", problem)
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return true, source.Errorf(producer.ErrConfig, "the brokers refuse --group-timeout %v; it must lie between their "+
			"group.min.session.timeout.ms (6s by default) and group.max.session.timeout.ms", m.group.Timeout)
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return true, fmt.Errorf("%w; the Kafka login needs the right to Read that group", problem)
	case errors.Is(err, kerr.GroupMaxSizeReached):
		return false, fmt.Errorf("%w; run fewer processes, or raise the brokers' group.max.size", problem)
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return false, fmt.Errorf("%w; if this lasts, check that offsets.topic.replication.factor is no more than the number of brokers", problem)
	}
	return kafka.Denied(err), problem
}
