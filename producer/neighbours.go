package producer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
)

// yieldToNeighbours holds each table that is new to a topic which another
// pipeline has, and returns the other bindings.
//
// A pipeline makes its own records visible before it reads its neighbours'. So
// of two that want a topic at once, wherever they run, at least one sees the other.
func (s *session) yieldToNeighbours(ctx context.Context, bindings []*binding) ([]*binding, error) {
	isNew := func(b *binding) bool {
		return b.record.ValueSchemaID == 0 && b.table.topic.uncontested != b.record.Topic
	}
	if len(s.cfg.Neighbours) == 0 || !slices.ContainsFunc(bindings, isNew) {
		return bindings, nil
	}
	if err := s.commitState(ctx); err != nil {
		return nil, err
	}
	// A commit is acknowledged before readers can see it.
	if _, err := s.readState(ctx); err != nil {
		return nil, s.explainState(err)
	}
	owners, err := s.neighboursTopics(ctx)
	if err != nil {
		return nil, fromKafka(err)
	}
	var free []*binding
	for _, b := range bindings {
		t := b.table
		if owner := owners[kafka.CollisionKey(t.Topic)]; owner != "" && isNew(b) {
			s.hold(t, holdf("it would share topic %s with %s; give one of them another `topic` under table-settings or another topic-prefix, "+
				"and run `ctcast offsets reset` for that table", t.Topic, owner))
			continue
		}
		t.topic.uncontested, free = t.Topic, append(free, b)
	}
	return free, nil
}

// neighboursTopics names the table that has each topic, by its collision key.
func (p *pipeline) neighboursTopics(ctx context.Context) (map[string]string, error) {
	owners := map[string]string{}
	for _, name := range p.cfg.Neighbours {
		state, err := statelog.Read(ctx, p.cfg.Kafka, name)
		// One that cannot run must not stop the others.
		if errors.Is(err, statelog.ErrNoState) || errors.Is(err, statelog.ErrDamaged) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("cannot see which topics pipeline %q has: %w", name, err)
		}
		for _, t := range state.Tables {
			if !t.Deselected {
				owners[kafka.CollisionKey(t.Topic)] = fmt.Sprintf("table %q of pipeline %q", t.Name, name)
			}
		}
	}
	return owners, nil
}
