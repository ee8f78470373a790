package producer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// pipeline is what outlasts a session.
type pipeline struct {
	cfg Config
	src source.Source
	log *slog.Logger
	db  source.Database
	// Either oneLog or sequences is src, and the other is nil.
	oneLog    source.Log
	sequences source.Sequences
	// owner identifies this process in the state.
	owner string
	// runID does so in Debezium's headers.
	runID string
	// fenced and claimed say that this process has, at least once, fenced its
	// predecessor and committed its owner id.
	fenced, claimed bool
	// warned has the warnings that are not to be repeated.
	warned   map[string]bool
	refusals map[string]*refusal
	// progressed is when a change or a chunk was last planned.
	progressed time.Time
	pace       pace
}

// refusal counts the failed commits that one topic caused.
type refusal struct {
	times int
	cause error
	last  time.Time
}

// Run publishes until ctx ends, and then returns nil. It rides out faults of
// the source and of Kafka once it has started, but fails if it cannot start.
func Run(ctx context.Context, src source.Source, cfg Config) error {
	p, err := newPipeline(src, cfg)
	if err != nil {
		return err
	}
	p.cfg.Monitor.begin(&p.cfg)
	if err = p.preflight(ctx); err == nil {
		err = p.runSessions(ctx)
	}
	p.cfg.Monitor.end(err)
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

func newPipeline(src source.Source, cfg Config) (*pipeline, error) {
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, configError(err)
	}
	if _, can := src.(source.Purger); cfg.Purge && !can {
		return nil, configError(errors.New("this source cannot purge its change tables; leave out --purge"))
	}
	if _, can := src.(source.CaptureManager); cfg.ManageCapture && !can {
		return nil, configError(errors.New("this source cannot manage its captures; leave out --manage-capture"))
	}
	oneLog, sequences, err := orderOf(src, &cfg)
	if err != nil {
		return nil, configError(err)
	}
	return &pipeline{
		oneLog: oneLog, sequences: sequences,
		cfg: cfg, src: src, log: cfg.Logger, owner: rand.Text(), runID: uuid.NewString(),
		warned: map[string]bool{}, refusals: map[string]*refusal{}, progressed: time.Now(),
	}, nil
}

func (p *pipeline) runSessions(ctx context.Context) error {
	defer p.watch(ctx)()
	var pause backoff
	for {
		p.cfg.Monitor.step()
		began := time.Now()
		err := p.checkOwner(ctx)
		if err == nil {
			err = p.runSession(ctx)
		}
		var failed *kafkaError
		switch {
		case ctx.Err() != nil:
			return err
		case errors.Is(err, errNewClient):
			continue
		case !errors.As(err, &failed) || !p.fenced:
			return err
		case failed.topic != "":
			p.noteRefusal(failed)
		case errors.Is(err, kerr.SaslAuthenticationFailed):
			return err
		case kafka.Denied(err):
			return fmt.Errorf("%w; the Kafka login needs to write to transactional id %s, and to read and write topics %s and %s",
				err, p.transactionalID(), offsets.Topic(p.cfg.Name), offsets.RequestsTopic(p.cfg.Name))
		}
		p.cfg.Monitor.sessionFailed(err)
		p.log.Warn("Kafka failed; resuming from the last committed position", "error", err)
		if slow, ok := errors.AsType[*slowCommit](err); ok {
			p.slowDown(slow.bytes)
		}
		if err := p.checkProgress(err); err != nil {
			return err
		}
		if time.Since(began) > p.cfg.RefreshInterval {
			pause.reset()
		}
		if err := pause.wait(ctx); err != nil {
			return err
		}
	}
}

// checkOwner looks without fencing. A timeout and a successor give the same
// errors, and two copies that both fenced again would evict each other for ever.
func (p *pipeline) checkOwner(ctx context.Context) error {
	if !p.claimed {
		return nil
	}
	owner, err := statelog.Owner(ctx, p.cfg.Kafka, p.cfg.Name)
	if err != nil {
		return p.explainState(err)
	}
	return p.checkNotReplaced(owner)
}

func (p *pipeline) checkNotReplaced(owner string) error {
	if p.claimed && owner != p.owner {
		return fmt.Errorf("%w: another ctcast has taken over pipeline %q, so this one stops; run one copy for each --name",
			ErrReplaced, p.cfg.Name)
	}
	return nil
}

// explainState makes lost or damaged state final, and other failures to read it passing.
func (p *pipeline) explainState(err error) error {
	switch {
	case errors.Is(err, statelog.ErrNoState):
		return statelog.Damaged(p.cfg.Name, errors.New("it was deleted or emptied while the pipeline ran"))
	case errors.Is(err, statelog.ErrDamaged), errors.Is(err, statelog.ErrUnsafeTopic):
		return err
	}
	return fromKafka(err)
}

func (p *pipeline) transactionalID() string { return "ctcast." + p.cfg.Name }

func (p *pipeline) noteRefusal(failed *kafkaError) {
	r := p.refusals[failed.topic]
	if r == nil || time.Since(r.last) > 2*p.refusalPause() {
		r = &refusal{}
		p.refusals[failed.topic] = r
	}
	r.times, r.cause, r.last = r.times+1, failed.cause, time.Now()
}

// refusalPause is long, as each try that fails costs every table its transaction.
func (p *pipeline) refusalPause() time.Duration { return 12 * p.cfg.RefreshInterval }

// refusedLately holds a table whose topic has refused records more than once.
func (p *pipeline) refusedLately(topic string) error {
	if r := p.refusals[topic]; r != nil && r.times > 1 && time.Since(r.last) < p.refusalPause() {
		return holdf("%w; check that topic's settings and the right to write to it", r.cause)
	}
	return nil
}

// checkProgress ends a run that is to catch up and has not advanced for too long.
func (p *pipeline) checkProgress(cause error) error {
	if !p.cfg.UntilCaughtUp || time.Since(p.progressed) < p.cfg.CatchUpTimeout {
		return nil
	}
	return source.Errorf(ErrIncomplete, "gave up catching up after %v without progress (--catch-up-timeout): %s",
		p.cfg.CatchUpTimeout, cause.Error())
}

func (p *pipeline) warnOnce(table, message string) {
	if key := table + "\x00" + message; !p.warned[key] {
		p.warned[key] = true
		if table == "" {
			p.log.Warn(message)
		} else {
			p.log.Warn(message, "table", table)
		}
	}
}
