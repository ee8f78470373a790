package producer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/crowd"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/preflight"
	"github.com/ctcast/ctcast/producer/internal/topics"
	"github.com/ctcast/ctcast/producer/internal/track"
	"github.com/ctcast/ctcast/source"
)

var (
	// ErrConfig means that the settings are wrong, or do not fit the database.
	ErrConfig = fault.ErrConfig
	// ErrIncomplete means that Config.UntilCaughtUp ended with held or paused tables, or timed out.
	ErrIncomplete = errors.New("not caught up")
	// ErrReplaced means that another process has taken over the pipeline.
	ErrReplaced = errors.New("replaced by another process")

	errCaughtUp = errors.New("caught up")
)

// Run publishes until ctx ends, and then returns nil. It rides out faults of
// the source and of Kafka once it has started, but fails if it cannot start.
func Run(ctx context.Context, src source.Source, cfg Config) error {
	p, err := newPipeline(src, cfg)
	if err != nil {
		return err
	}
	if cfg.Fleet != nil {
		cfg.Fleet.running.Add(1)
		defer cfg.Fleet.running.Add(-1)
	}
	p.monitor.RunBegan(p.cfg.trackOptions())
	p.db, err = p.parts.Run(ctx)
	if err == nil {
		err = p.runSessions(ctx)
	}
	p.monitor.RunEnded(reasonForEnd(err))
	switch {
	case errors.Is(err, errCaughtUp):
		return nil
	case ctx.Err() == nil:
		return err
	case cfg.UntilCaughtUp:
		return source.Errorf(ErrIncomplete, "stopped before catching up; run it again to continue")
	}
	return nil
}

// Preflight makes the checks with which Run begins, and so fails if Run would not start.
// It does not disturb a process that runs the pipeline.
func Preflight(ctx context.Context, src source.Source, cfg Config) error {
	parts, err := cfg.withDefaults().describe(src)
	if err == nil {
		_, err = parts.Run(ctx)
	}
	return err
}

func reasonForEnd(err error) string {
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return "it was stopped"
	case errors.Is(err, errCaughtUp):
		return "it caught up and exited (--until-caught-up)"
	}
	return "it failed: " + err.Error()
}

// pipeline is what outlasts a session.
type pipeline struct {
	cfg   Config
	parts *preflight.Pipeline
	db    source.Database

	log      *track.Log
	monitor  *track.Monitor
	pace     *commit.Pace
	refusals *topics.Refusals
	deadline *catchUpDeadline
	idleness *crowd.Idleness
	// health is nil if the source cannot tell its health.
	health *track.HealthWatch

	// owner identifies this process in the state.
	owner string
	// resumed and claimed say that this process has, at least once, read the state
	// after fencing off its predecessor, and committed its owner id.
	resumed, claimed bool
}

func newPipeline(src source.Source, cfg Config) (*pipeline, error) {
	cfg = cfg.withDefaults()
	parts, err := cfg.describe(src)
	if err != nil {
		return nil, err
	}
	return &pipeline{
		cfg: cfg, parts: parts, owner: rand.Text(), log: track.NewLog(cfg.Logger), monitor: &cfg.Monitor.tracked,
		pace: commit.NewPace(cfg.BatchRows, cfg.BatchBytes), refusals: topics.NewRefusals(cfg.schedule()),
		deadline: &catchUpDeadline{applies: cfg.UntilCaughtUp, timeout: cfg.CatchUpTimeout, progressed: time.Now()},
		idleness: crowd.NewIdleness(2*cfg.RefreshInterval, cfg.idleSlowdown),
	}, nil
}

// runSessions starts a new session after each that Kafka has ended.
func (p *pipeline) runSessions(ctx context.Context) error {
	if checker, ok := p.parts.Source.(source.HealthChecker); ok {
		p.health = &track.HealthWatch{Checker: checker, Monitor: p.monitor, Idleness: p.idleness, Interval: p.cfg.StatusInterval, Log: p.cfg.Logger}
		defer p.health.Start(ctx)()
	}
	pause := newBackoff()
	for {
		p.monitor.TurnBegan()
		began := time.Now()
		err := p.checkOwner(ctx)
		if err == nil {
			err = p.withSession(ctx, p.publish)
		}
		switch {
		case ctx.Err() != nil:
			return err
		case errors.Is(err, fault.ErrNewClient):
			continue
		}
		if err := p.recoverFrom(err); err != nil {
			return err
		}
		if time.Since(began) > p.cfg.RefreshInterval {
			pause.Reset()
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}

func newBackoff() backoff.Backoff {
	return backoff.Backoff{First: 100 * time.Millisecond, Longest: 5 * time.Second}
}

// recoverFrom takes the error that ended a session, and returns nil if another session may get further.
func (p *pipeline) recoverFrom(err error) error {
	failed, fromKafka := errors.AsType[*fault.KafkaError](err)
	// A read of the state stalls behind a transaction that a restarted broker has yet to end.
	mayPass := p.resumed || errors.Is(err, kafka.ErrStalled)
	switch {
	case !fromKafka || !mayPass:
		return err
	case failed.RefusingTopic != "":
		p.refusals.Note(failed)
	case errors.Is(err, kerr.SaslAuthenticationFailed), kafka.RefusedCodec(err):
		return err
	case kafka.Denied(err):
		return fmt.Errorf("%w; the Kafka login needs to write to transactional id %s, and to read and write topics %s and %s",
			err, commit.TransactionalID(p.cfg.Name), offsets.Topic(p.cfg.Name), offsets.RequestsTopic(p.cfg.Name))
	}
	p.monitor.SessionFailed(err)
	p.idleness.Wake()
	p.log.Warn("Kafka failed; resuming from the last committed position", "error", err)
	if p.pace.SlowDownAfter(err) {
		p.log.Info("batches are smaller until Kafka takes them faster", "bytes", p.pace.Bytes())
	}
	return p.deadline.check(err.Error())
}

// checkOwner looks without fencing anyone off. A timeout and a successor give the same
// errors, and two processes that both started again would evict each other for ever.
func (p *pipeline) checkOwner(ctx context.Context) error {
	if !p.claimed {
		return nil
	}
	client, err := kafka.Connect(ctx, p.cfg.Kafka)
	if err != nil {
		return fault.FromKafka(err)
	}
	defer client.Close()
	owner, err := statelog.Owner(ctx, client, p.cfg.Name)
	if err != nil {
		return p.explainState(err)
	}
	return p.checkNotReplaced(owner)
}

func (p *pipeline) checkNotReplaced(owner string) error {
	if p.claimed && owner != p.owner {
		return fmt.Errorf("%w: another ctcast has taken over pipeline %q, so this one stops; run one process for each --name",
			ErrReplaced, p.cfg.Name)
	}
	return nil
}

// explainState makes lost or damaged state end the pipeline, and any other failure to read it only the session.
func (p *pipeline) explainState(err error) error {
	switch {
	case errors.Is(err, statelog.ErrNoState):
		return statelog.Damaged(p.cfg.Name, errors.New("it was deleted or emptied while the pipeline ran"))
	case errors.Is(err, statelog.ErrDamaged), errors.Is(err, statelog.ErrUnsafeTopic):
		return err
	}
	return fault.FromKafka(err)
}

// catchUpDeadline ends a run that is to catch up and has not advanced for too long.
type catchUpDeadline struct {
	applies    bool
	timeout    time.Duration
	progressed time.Time
}

func (d *catchUpDeadline) check(obstacle string) error {
	if !d.applies || time.Since(d.progressed) < d.timeout {
		return nil
	}
	return source.Errorf(ErrIncomplete, "gave up catching up after %v without progress (--catch-up-timeout): %s", d.timeout, obstacle)
}
