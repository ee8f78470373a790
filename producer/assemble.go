package producer

import (
	"context"
	"runtime"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/audit"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/producer/internal/advice"
	"github.com/ctcast/ctcast/producer/internal/bind"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/crowd"
	"github.com/ctcast/ctcast/producer/internal/doubt"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/fence"
	"github.com/ctcast/ctcast/producer/internal/finish"
	"github.com/ctcast/ctcast/producer/internal/inbox"
	"github.com/ctcast/ctcast/producer/internal/load"
	"github.com/ctcast/ctcast/producer/internal/purge"
	"github.com/ctcast/ctcast/producer/internal/schemas"
	"github.com/ctcast/ctcast/producer/internal/side"
	"github.com/ctcast/ctcast/producer/internal/stream"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/topics"
	"github.com/ctcast/ctcast/producer/internal/verify"
	"github.com/ctcast/ctcast/source"
)

// mostEncoders is enough to outrun the rest of a pipeline.
const mostEncoders = 8

// newPlanner puts together the parts of a session, and lists the steps of a turn.
func (p *pipeline) newPlanner(s *session, requests *inbox.Inbox) *planner {
	cfg, plan := &p.cfg, s.plan
	src, order := p.parts.Source, p.parts.Order
	binder, sideTopics := p.newBinder(s)
	writer := event.NewWriter(event.Options{Format: cfg.Format, OmitOversized: cfg.OmitOversized, Workers: min(runtime.GOMAXPROCS(0), mostEncoders)}, src, p.db)
	var loads, backlogs *crowd.Permits
	if cfg.Fleet != nil {
		loads, backlogs = cfg.Fleet.loads, cfg.Fleet.backlogs
	}
	newPermit := func(of *crowd.Permits) *crowd.Permit { return &crowd.Permit{Of: of, Granted: s.jobs.WakePlanner} }
	loadPermit := newPermit(loads)
	mainPermit, catchUpPermit := newPermit(backlogs), newPermit(backlogs)
	publisher := stream.NewPublisher(stream.Options{
		Source: src,
		Plan:   plan, Writer: writer, Pace: p.pace, Jobs: s.jobs, Schedule: cfg.schedule(), Log: p.log,
		CheckName: verify.Names{Source: src}.Check, Transactions: sideTopics.Transactions, MainPermit: mainPermit, CatchUpPermit: catchUpPermit,
	})
	loadPermit.Refused = func() { p.log.Info("loads wait for those of other pipelines to finish") }
	loader := p.newLoader(s, writer, loadPermit)
	doubts := doubt.NewResolver(doubt.Options{
		Plan: plan, Jobs: s.jobs, Schedule: cfg.schedule(), MayLackRows: binder.Inventory.MayLackRows,
		Audit: audit.Options{Source: src, Kafka: cfg.Kafka, Schemas: p.watchedRegistry(), Pipeline: cfg.Name, Secrets: cfg.secrets()},
	})
	doubtFence := fence.NewShared(fence.NewWait(order, s.jobs), plan, func(t *tables.Table) fence.Waiter { return t.Doubt() })
	settleFence := fence.NewShared(fence.NewWait(order, s.jobs), plan, func(t *tables.Table) fence.Waiter { return t.Settling() })

	// Each step makes at most one batch in a turn, so that none can starve another.
	steps := []commit.Step{binder.Creator.Step, binder.RouteCreator.Step, sideTopics.SchemaChangeStep(writer), loader.RepairStep(requests)}
	for _, step := range order.Steps(publisher) {
		steps = append(steps, unlessDiverged(plan, step))
	}
	steps = append(steps, loader.Step, unlessDiverged(plan, sideTopics.HeartbeatStep(writer)), doubts.Step, doubtFence.Step, settleFence.Step)
	steps = append(steps, fence.NewAnswerer(fence.NewWait(order, s.jobs), plan).Step)
	if purger, ok := src.(source.Purger); ok && cfg.Purge {
		purges := &purge.Purger{Source: purger, Plan: plan, Jobs: s.jobs, Schedule: cfg.schedule(), Margin: cfg.PurgeMargin, Log: p.log}
		steps = append(steps, unlessDiverged(plan, purges.Step))
	}

	planner := &planner{
		plan: plan, queue: s.queue, jobs: s.jobs, requests: requests, steps: steps,
		refresher: p.newRefresher(s, requests, binder, sideTopics, publisher.VerifyRetries),
		wakeTimes: []func() time.Time{publisher.NextPoll, loader.NextRead}, comparing: doubts.Comparing,
		pollInterval: cfg.PollInterval, patience: cfg.schedule().Patience(), deadline: p.deadline, monitor: p.monitor, log: p.log,
		idleness: p.idleness, nextHeartbeat: sideTopics.NextHeartbeat, permits: []*crowd.Permit{loadPermit, mainPermit, catchUpPermit},
	}
	if cfg.UntilCaughtUp {
		planner.finishLine = finish.New(plan, fence.NewWait(order, s.jobs), p.log)
	}
	return planner
}

// unlessDiverged leaves out a step while the database has another history than the plan.
func unlessDiverged(plan *tables.Plan, step commit.Step) commit.Step {
	return func(ctx context.Context, b *commit.Batch) (bool, error) {
		if plan.History().Diverged() {
			return false, nil
		}
		return step(ctx, b)
	}
}

func (p *pipeline) newBinder(s *session) (*bind.Binder, *side.Topics) {
	cfg, client := &p.cfg, s.committer.Client()
	registrar := schemas.NewRegistrar(p.watchedRegistry())
	viewer := topics.Owner{
		Cluster: topicend.Cluster{Client: client}, Watch: s.committer.Watch(), Sync: s.queue.Sync, Patience: cfg.TransactionTimeout / 2,
	}
	makeVisible := func(ctx context.Context) error {
		if err := s.queue.Sync(ctx); err != nil {
			return err
		}
		// A commit is acknowledged before readers can see it.
		_, err := s.committer.ReadState(ctx)
		return p.explainState(err)
	}
	return &bind.Binder{
		Client: client, Feeds: feed.NewFactory(p.parts.Feeds, p.db), Registrar: registrar, Limits: s.committer,
		Topics: p.parts.Topics, Inventory: topics.NewInventory(p.parts.Topics, s.onlooker, s.plan, viewer, p.refusals),
		Creator: topics.NewCreator(p.parts.Topics, s.plan, s.jobs), RouteCreator: topics.NewCreator(p.parts.Topics, s.plan, s.jobs),
		Neighbours: bind.NewNeighbours(cfg.neighbours, client, makeVisible),
	}, side.New(p.parts.Side, client, s.plan, registrar)
}

func (p *pipeline) newRefresher(s *session, requests *inbox.Inbox, binder *bind.Binder, sideTopics *side.Topics, retries verify.Verifier) *refresher {
	src := p.parts.Source
	patrol := schemas.NewPatrol(p.cfg.Registry, sideTopics, s.jobs, p.log.WarnOnce)
	patrol.Slowed = func() bool { return p.idleness.Factor(p.cfg.RefreshInterval, crowd.LongestCheck) > 1 }
	adviser := &advice.Adviser{Plan: s.plan, Inventory: binder.Inventory, Sync: s.queue.Sync, Log: p.cfg.Logger, Schedule: p.cfg.schedule()}
	if p.cfg.ManageCapture {
		adviser.Manager, _ = src.(source.CaptureManager)
	}
	return &refresher{
		source: src, order: p.parts.Order, plan: s.plan, requests: requests, interval: p.cfg.RefreshInterval, log: p.log,
		verifiers: append(verify.Standard(src, binder.Inventory, patrol, p.cfg.NeedsRegistry()), retries),
		side:      sideTopics, binder: binder, adviser: adviser, monitor: p.monitor, idleness: p.idleness,
	}
}

func (p *pipeline) newLoader(s *session, writer *event.Writer, permit *crowd.Permit) *load.Loader {
	cfg := &p.cfg
	return load.New(load.Options{
		Source: p.parts.Source, Plan: s.plan, Writer: writer, Pace: p.pace, Jobs: s.jobs, Schedule: cfg.schedule(),
		Topics:    load.Topics{Client: s.committer.Client(), Pipeline: cfg.Name, Format: cfg.Format, Registry: p.watchedRegistry()},
		ChunkRows: cfg.ChunkRows, Workers: cfg.SnapshotWorkers, Rate: cfg.SnapshotRate, Permit: permit,
		Progress: func(progress load.Progress) {
			p.monitor.Loading(progress.Table, progress.Estimate, progress.Done)
			cfg.Progress(progress)
		},
	})
}

// watchedRegistry is for requests whose failure concerns the pipeline's condition.
func (p *pipeline) watchedRegistry() Registry {
	if p.cfg.Registry == nil {
		return nil
	}
	return p.monitor.WatchRegistry(p.cfg.Registry, time.Minute+p.cfg.RefreshInterval)
}
