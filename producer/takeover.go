package producer

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/producer/internal/bind"
	"github.com/ctcast/ctcast/producer/internal/inbox"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/takeover"
	"github.com/ctcast/ctcast/source"
)

type (
	// Takeover describes the Debezium connector whose topics a pipeline continues.
	Takeover = takeover.Connector
	// ConnectorOffset is the offset that Kafka Connect stored for it.
	ConnectorOffset = takeover.Offset
	// TakeoverPlan says where the pipeline continues those topics.
	TakeoverPlan = takeover.Report
	// TakeoverTopic is the part of that about one table's topic.
	TakeoverTopic = takeover.TopicReport
)

// TakeOver gives a pipeline that has never run the state with which Run
// continues a stopped connector's topics, so that no change is lost or repeated
// and every key keeps its bytes and its partition. It refuses, and creates
// nothing, where the topics do not show how. Run creates the topics that tables lack.
func TakeOver(ctx context.Context, src source.Source, cfg Config, from Takeover) (*TakeoverPlan, error) {
	p, err := newPipeline(src, cfg)
	if err != nil {
		return nil, err
	}
	found, err := takeover.Examine(ctx, p.parts, from, p.pace.Full())
	if err != nil {
		return nil, err
	}
	if from.Approve != nil {
		if err := from.Approve(found.Report); err != nil {
			return nil, err
		}
	}
	if from.DryRun {
		return found.Report, nil
	}

	// The schemas are registered for the connector's release, which is known only now.
	cfg.Format.Debezium.Version = found.Version()
	// Asking neighbours takes a commit, and no state may be written before the last check.
	cfg.Neighbours = nil
	p, err = newPipeline(src, cfg)
	if err != nil {
		return nil, err
	}
	p.db = found.Plan.Database()
	return found.Report, p.withSession(ctx, func(ctx context.Context, s *session) error { return p.store(ctx, s, found) })
}

// store writes a takeover's state, once it is sure that every table can be published.
func (p *pipeline) store(ctx context.Context, s *session, found *takeover.Takeover) error {
	client := s.committer.Client()
	requestsID, err := statelog.CreateTopics(ctx, client, p.cfg.Name, p.cfg.ReplicationFactor)
	if err != nil {
		return err
	}
	_, err = s.committer.ReadState(ctx)
	if err := takeover.CheckNoState(p.cfg.Name, err); err != nil {
		return err
	}
	if err := p.usePlan(s, found.Plan, nil); err != nil {
		return err
	}
	s.plan.Claim(p.owner)
	binder, sideTopics := p.newBinder(s)
	if err := bindInherited(ctx, binder, found.Chosen); err != nil {
		return err
	}
	if _, err := inbox.Open(ctx, p.requestsTopic(s, requestsID), s.plan, nil, s.jobs); err != nil {
		return err
	}
	if err := found.CheckStill(ctx, client); err != nil {
		return err
	}
	if err := sideTopics.Prepare(ctx); err != nil {
		return err
	}
	if err := found.CheckTransactionKeys(sideTopics.Transactions()); err != nil {
		return err
	}
	return s.queue.Sync(ctx)
}

// bindInherited binds the tables that continue a topic, or as outboxes several. The others wait for the first run.
func bindInherited(ctx context.Context, binder *bind.Binder, chosen []tables.Choice) error {
	chosen = slices.DeleteFunc(slices.Clone(chosen), func(c tables.Choice) bool {
		record := c.Table.Record()
		return record.TopicID == "" && len(record.Outbox.Routes) == 0
	})
	// This records how the connector left the topics, in case it is started again.
	holds, err := binder.Inventory.Verify(ctx, chosen)
	if err != nil {
		return err
	}
	for _, c := range chosen {
		if cause := holds[c.Table]; cause != nil {
			return fmt.Errorf("table %q: %w", c.Table.Name(), cause)
		}
	}
	if err := binder.BindAll(ctx, chosen); err != nil {
		return err
	}
	for _, c := range chosen {
		if hold := c.Table.Hold(); hold != nil {
			return fmt.Errorf("table %q: %s", c.Table.Name(), hold.Reason)
		}
	}
	return nil
}
