package topicend

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
)

// Verify is Compare for commands such as check, which may run beside the pipeline. A
// running pipeline's topics are rightly ahead of a state that was read earlier. So a
// mismatch counts only if the state has not changed meanwhile; if it has, the pipeline
// has verified the topic itself. An open transaction is no mismatch here.
func (c Cluster) Verify(ctx context.Context, pipeline string, all []Evidence) (map[string]Finding, error) {
	findings, err := c.Compare(ctx, all)
	if err != nil {
		return nil, err
	}
	var later *offsets.State
	for _, e := range all {
		f := findings[e.ID()]
		if f.Mismatch == nil {
			continue
		}
		if later == nil && !errors.Is(f.Mismatch, ErrOpen) {
			// A commit may show in a table's topic before it shows in the state.
			later, err = statelog.NewReader(c.Client, pipeline).ReadFenced(ctx)
			if errors.Is(err, statelog.ErrNoState) {
				later = &offsets.State{}
			} else if err != nil {
				return nil, err
			}
		}
		if errors.Is(f.Mismatch, ErrOpen) || movedOn(later, e, f) {
			f.Mismatch = nil
			findings[e.ID()] = f
		}
	}
	return findings, nil
}

// movedOn reports whether the pipeline has written to a topic since its evidence was read.
func movedOn(later *offsets.State, before Evidence, f Finding) bool {
	table := later.FindWriter(before.ID())
	if table == nil {
		return before.TopicID != ""
	}
	now := EvidenceOf(later, table)
	if now.TopicID != before.TopicID || !maps.Equal(now.Ends, before.Ends) {
		return true
	}
	beyond := func(record *kgo.Record) bool { return !now.allows(record) }
	return now.Ends == nil && errors.Is(f.Mismatch, ErrAhead) && !slices.ContainsFunc(f.Lasts, beyond)
}
