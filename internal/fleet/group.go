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

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

// heartbeatInterval is short, as only a heartbeat brings news of a rebalance.
const heartbeatInterval = 250 * time.Millisecond

// Group describes the copies that share pipelines.
type Group struct {
	Name string
	// Timeout is how long a copy may be silent before it loses its share.
	Timeout time.Duration
	Kafka   []kgo.Opt
	Log     *slog.Logger
	// Contact is told nil whenever this copy has its place in the group, and why not otherwise.
	Contact func(error)
}

// Run runs this copy's share of the pipelines until ctx ends, and returns those
// that were failing then. Its error is for a group that never lets it in.
func (g Group) Run(ctx context.Context, pipelines []Pipeline) ([]Failure, error) {
	m := &member{
		Group: g, share: newShare(ctx, pipelines, g.Timeout),
		seat: seat{group: g.Name, timeout: g.Timeout, opts: g.Kafka},
	}
	// The membership outlasts the pipelines, so that nobody fences their last commits.
	attending, dismiss := context.WithCancel(context.WithoutCancel(ctx))
	defer dismiss()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-ctx.Done():
			m.share.awaitStop()
			dismiss()
		case <-attending.Done():
		}
	})
	err := m.attend(attending)
	dismiss()
	watcher.Wait()
	if err := m.seat.leave(context.WithoutCancel(ctx)); err != nil {
		g.Log.Warn("could not leave the group; the other copies take over after --group-timeout", "error", err)
	}
	m.seat.disconnect()
	return m.share.finish(), err
}

// member is this copy's part in the group.
type member struct {
	Group
	seat  seat
	share *share
	// admitted says that it has had a share, if an empty one, and current that this still stands.
	admitted, current bool
}

// attend keeps the membership until ctx ends. Pipelines that run go on while the
// group is out of reach: if another copy gets them, it fences this one.
func (m *member) attend(ctx context.Context) error {
	const longestPause, quietFor = 2 * time.Second, time.Minute
	var trouble attempts
	var complained time.Time
	for {
		err := m.step(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			if !complained.IsZero() {
				m.Log.Info("the group answers again", "group", m.Name)
			}
			trouble, complained = attempts{}, time.Time{}
			m.Contact(nil)
			m.share.awaitNews(ctx, heartbeatInterval)
		case callsForJoin(err):
			m.current = false
		default:
			final, err := m.explain(err)
			if final && !m.admitted {
				return err
			}
			m.Contact(err)
			// A coordinator that is still being set up, or has just moved, is no news.
			if trouble.failures++; trouble.failures >= fairTries && time.Since(complained) > quietFor {
				complained = time.Now()
				m.Log.Warn("out of touch with the group; running pipelines go on, but none starts here", "error", err)
			}
			m.seat.disconnect()
			sleep(ctx, min(trouble.pause(), longestPause))
		}
	}
}

// step has the group confirm this copy's share, or give it a new one.
func (m *member) step(ctx context.Context) error {
	if err := m.seat.connect(ctx); err != nil {
		return err
	}
	if !m.admitted && m.seat.memberID == "" {
		if err := m.seat.checkUnused(ctx); err != nil {
			return err
		}
	}
	changed, confirm := m.share.takeNews()
	if m.current = m.current && !changed; m.current {
		if err := m.seat.heartbeat(ctx); err != nil {
			return err
		}
		confirm()
		return nil
	}
	assigned, err := m.seat.join(ctx, m.share.offer())
	if err != nil {
		return err
	}
	if !m.admitted {
		m.Log.Info("joined the group", "group", m.Name, "member", m.seat.memberID)
	}
	m.admitted, m.current = true, true
	m.share.become(assigned, m.seat.generation)
	confirm()
	return nil
}

// explain adds the remedy, and reports whether only a person can apply it.
func (m *member) explain(err error) (final bool, _ error) {
	problem := fmt.Errorf("cannot take part in group %q: %w", m.Name, err)
	switch {
	case errors.Is(err, kerr.InconsistentGroupProtocol), errors.Is(err, kerr.GroupIDNotFound):
		return m.explain(errForeignGroup)
	case errors.Is(err, errForeignGroup), errors.Is(err, kerr.InvalidGroupID):
		return true, source.Errorf(producer.ErrConfig, "%w; choose another --group", problem)
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return true, source.Errorf(producer.ErrConfig, "the brokers refuse --group-timeout %v; it must lie between their "+
			"group.min.session.timeout.ms (6s by default) and group.max.session.timeout.ms", m.Timeout)
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return true, fmt.Errorf("%w; the Kafka login needs the right to Read that group", problem)
	case errors.Is(err, kerr.GroupMaxSizeReached):
		return false, fmt.Errorf("%w; run fewer copies, or raise the brokers' group.max.size", problem)
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return false, fmt.Errorf("%w; if this lasts, check that offsets.topic.replication.factor is no more than the number of brokers", problem)
	}
	return kafka.Denied(err), problem
}
