package producer

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/inbox"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/track"
)

// session is the life of one Kafka client, which has fenced off all earlier ones.
type session struct {
	committer *commit.Committer
	jobs      *job.Group
	// onlooker is the client that asks about topics at each refresh: the fleet's, or else the committer's.
	onlooker *kgo.Client
	// plan and queue are nil until the state has been read.
	plan  *tables.Plan
	queue *commit.Queue
	// reporter is nil until the session has left a report in Kafka.
	reporter *track.Reporter
}

// withSession fences off the pipeline's predecessor, and lets work plan batches until it returns or a commit fails.
func (p *pipeline) withSession(ctx context.Context, work func(context.Context, *session) error) error {
	planning, stopPlanning := context.WithCancelCause(ctx)
	committer, err := commit.Start(ctx, p.cfg.commitOptions(), stopPlanning)
	if err != nil {
		stopPlanning(nil)
		return err
	}
	s := &session{committer: committer, jobs: job.NewGroup(), onlooker: committer.Client()}
	defer committer.Close()
	defer s.jobs.Wait()
	defer stopPlanning(nil)

	err = work(planning, s)
	if planning.Err() != nil {
		err = context.Cause(planning)
	}
	// The batch that the committer has is whole, so it is committed whatever ended the planning.
	if failed := committer.Finish(); failed != nil {
		return failed
	}
	p.signOff(ctx, s, err)
	return err
}

// signOff reports that the pipeline ends with this session, if it does.
func (p *pipeline) signOff(ctx context.Context, s *session, cause error) {
	if ctx.Err() != nil {
		cause = nil
	}
	if s.reporter == nil || fault.ScopeOf(cause) == fault.Session {
		return
	}
	p.monitor.RunEnded(reasonForEnd(cause))
	if err := s.reporter.SignOff(ctx); err != nil {
		p.log.Debug("could not report the pipeline's end", "error", err)
	}
}

// publish is the work of one of Run's sessions.
func (p *pipeline) publish(ctx context.Context, s *session) error {
	requests, err := p.resume(ctx, s)
	if err != nil {
		return err
	}
	if fleet := p.cfg.Fleet; fleet != nil {
		s.onlooker, err = fleet.connect(ctx, p.cfg.Kafka, s.committer.Client())
		if err != nil {
			return fault.FromKafka(err)
		}
	}
	p.idleness.Wake()
	records, err := s.queue.Records()
	if err != nil {
		return err
	}
	p.monitor.Resumed(records)
	reporter := &track.Reporter{Options: p.cfg.trackOptions(), Monitor: p.monitor, Committer: s.committer, Idleness: p.idleness, Health: p.health}
	stopReports, err := reporter.Start(ctx)
	if err != nil {
		return err
	}
	defer stopReports()
	s.reporter = reporter
	return p.newPlanner(s, requests).run(ctx)
}

// resume gives a session its plan from the state, which nobody else can now change, and claims the pipeline.
func (p *pipeline) resume(ctx context.Context, s *session) (*inbox.Inbox, error) {
	client, offsetsTopic := s.committer.Client(), offsets.Topic(p.cfg.Name)
	requestsID, err := statelog.CreateTopics(ctx, client, p.cfg.Name, p.cfg.ReplicationFactor)
	if err != nil {
		return nil, p.explainState(err)
	}
	// An offsets topic that loses records under a running pipeline would keep a
	// later pipeline record beside earlier records of tables.
	spans, err := kafka.Spans(ctx, client, offsetsTopic)
	if err != nil {
		return nil, fault.FromKafka(err)
	}
	s.committer.Watch().Expect(offsetsTopic, nil, spans)

	stored, err := s.committer.ReadState(ctx)
	firstRun := errors.Is(err, statelog.ErrNoState) && !p.claimed
	switch {
	case firstRun:
		err = p.planFirstRun(ctx, s)
	case err != nil:
		err = p.explainState(err)
	default:
		err = p.planFrom(stored, s)
	}
	if err != nil {
		return nil, err
	}
	p.resumed = true
	requests, err := inbox.Open(ctx, p.requestsTopic(s, requestsID), s.plan, stored, s.jobs)
	if err != nil {
		return nil, fault.FromKafka(err)
	}
	p.repeatWarnings(s.plan, requests.TableIDs())
	s.plan.Claim(p.owner)
	if err := s.queue.Sync(ctx); err != nil {
		return nil, err
	}
	if !p.claimed {
		p.claimed = true
		p.announceStart(s.plan, firstRun)
	}
	return requests, nil
}

func (p *pipeline) planFirstRun(ctx context.Context, s *session) error {
	newest, mark, err := p.parts.Order.Newest(ctx)
	if err != nil {
		return err
	}
	return p.usePlan(s, tables.New(p.parts.Tables, p.db, newest, mark), nil)
}

func (p *pipeline) planFrom(stored *offsets.State, s *session) error {
	if err := p.checkNotReplaced(stored.Pipeline.Owner); err != nil {
		return err
	}
	if err := p.parts.CheckState(p.db, stored); err != nil {
		return err
	}
	return p.usePlan(s, tables.Restore(p.parts.Tables, p.db, stored), stored.Tables)
}

// repeatWarnings logs the stored pauses, holds and notes, except what a waiting request may be about to end.
func (p *pipeline) repeatWarnings(plan *tables.Plan, requested []string) {
	for _, t := range plan.Tables() {
		record := t.Record()
		if record.IsPaused() && !slices.Contains(requested, record.ID()) {
			p.log.WarnOnce(record.Name, "table is paused until "+fault.Command("resume", record.Name))
		}
		if record.IsHeld() && !slices.Contains(requested, record.ID()) {
			p.log.WarnOnce(record.Name, "table is held: "+record.Hold.Reason)
		}
		for _, note := range record.Notes {
			p.log.WarnOnce(record.Name, note)
		}
	}
}

func (p *pipeline) usePlan(s *session, plan *tables.Plan, stored []offsets.Table) (err error) {
	s.plan = plan
	s.queue, err = commit.NewQueue(s.committer, plan, stored, p.pace, p.cfg.Logger)
	return err
}

func (p *pipeline) requestsTopic(s *session, id string) inbox.Topic {
	topic := inbox.Topic{Client: s.committer.Client(), Kafka: p.cfg.Kafka, Name: offsets.RequestsTopic(p.cfg.Name), ID: id}
	if p.cfg.Fleet != nil {
		topic.Ends = p.cfg.Fleet.ends
	}
	return topic
}

func (p *pipeline) announceStart(plan *tables.Plan, firstRun bool) {
	p.cfg.Started()
	p.log.Info("pipeline started", "name", p.cfg.Name, "database", p.db.Name, watermarkAttr(plan), "first_run", firstRun)
	if p.cfg.Purge {
		p.log.Warn("--purge removes published changes for every reader of the change tables", "margin", p.cfg.PurgeMargin)
	}
}

// watermarkAttr is empty, and so not logged, where there is no watermark.
func watermarkAttr(plan *tables.Plan) slog.Attr {
	if plan.PerTable() {
		return slog.Attr{}
	}
	return slog.String("position", plan.Watermark().String())
}
