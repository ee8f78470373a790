package producer

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// binding prepares one table's topic, schemas and encoder. It works on a copy of
// the record, so that many can run at once and a failure changes nothing.
type binding struct {
	choice
	record offsets.Table
	topic  kafka.Topic
	// spans are known only for a topic that is not pinned yet.
	spans   []kafka.Span
	configs map[string]string
	feed    *feed
	// rehearsal leaves a missing topic missing.
	rehearsal bool
	err       error
}

// bindAll gives a feed to each table that has none, or one that is out of date.
func (s *session) bindAll(ctx context.Context, chosen []choice) error {
	if err := s.bindSideTopics(ctx); err != nil {
		return err
	}
	var bindings []*binding
	for _, c := range chosen {
		if t := c.table; t.feed == nil || t.rebind || t.feed.capture.Version != c.capture.Version {
			s.stop(t)
			bindings = append(bindings, &binding{choice: c, record: t.Table, topic: t.topic.Topic})
		}
	}
	bindings, err := s.yieldToNeighbours(ctx, bindings)
	if err != nil {
		return err
	}
	s.createTopicsAhead(ctx, bindings)
	const atOnce = 8
	var group errgroup.Group
	group.SetLimit(atOnce)
	registry := &cautiousRegistry{Registry: s.cfg.Registry}
	for _, b := range bindings {
		group.Go(func() error {
			if b.err = s.bind(ctx, b, registry); holdsTable(b.err) {
				return nil
			}
			return b.err
		})
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	for _, b := range bindings {
		b.table.topic.Topic, b.table.topic.configs, b.table.topic.configsAt = b.topic, b.configs, time.Now()
		s.applyBinding(b)
	}
	return nil
}

func (s *session) bind(ctx context.Context, b *binding, registry Registry) (err error) {
	used := inspectTopic(b)
	f := &feed{topic: b.record.Topic}
	if f.shape, err = newShape(b.capture, b.table.settings, &b.record, s.cfg.Format); err != nil {
		return err
	}
	if err := pinPrivacy(&b.record, &f.shape, s.cfg.HashKey); err != nil {
		return err
	}
	adopts := used && b.record.ValueSchemaID == 0 && b.record.Seam == nil
	if adopts && !s.cfg.AdoptTopics && (b.record.Load == nil || !b.record.Load.Sweep) {
		return holdf("topic %s already has records that this pipeline does not know; give the table another `topic` under table-settings and run %s, "+
			"or run %s to take the topic over", f.topic, command("offsets reset", b.record.Name), command("snapshot", b.record.Name))
	}
	if used && b.record.TopicID == "" {
		if err := s.riseAbove(ctx, b, f); err != nil {
			return err
		}
	}
	if err := s.newEncoder(b.table, &b.record, f); err != nil {
		return err
	}
	if err := s.prepareTopic(ctx, b, f); err != nil {
		return err
	}
	if err := s.registerSchemas(ctx, registry, b, f); err != nil {
		return err
	}
	if adopts {
		if err := adoptTopic(b, f); err != nil {
			return err
		}
		if err := s.adoptPartitions(ctx, b, f); err != nil {
			return err
		}
	}
	b.feed, b.record.Key = f, f.key
	return nil
}
