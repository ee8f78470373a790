package topicreader

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/source"
)

// CheckEnd fails with ErrUnsound unless the table's topic ends as the state says.
func (g Guard) CheckEnd(ctx context.Context) error {
	findings, err := g.published.findEnds(ctx, []topicend.Evidence{g.evidence})
	if err != nil {
		return err
	}
	return g.explainEnd(ctx, findings[g.table.ID()])
}

func (p *PublishedState) findEnds(ctx context.Context, evidence []topicend.Evidence) (map[string]topicend.Finding, error) {
	findings, err := topicend.Cluster{Client: p.client}.Verify(ctx, p.pipeline, evidence)
	return findings, fromKafka(err)
}

// explainEnd turns a finding into an error with a remedy, or nil if the topic ends as it should.
func (g Guard) explainEnd(ctx context.Context, found topicend.Finding) error {
	switch mismatch := found.Mismatch; {
	case errors.Is(mismatch, topicend.ErrBehind):
		return source.Errorf(ErrUnsound, "%w; load the table again with `ctcast snapshot`", mismatch)
	case errors.Is(mismatch, topicend.ErrCopy):
		return source.Errorf(ErrUnsound, "%w; let the pipeline go on from it with `ctcast offsets accept-copy`", mismatch)
	case errors.Is(mismatch, topicend.ErrAhead):
		// If one of the last records fails the usual check, that error is more precise.
		for _, last := range found.Lasts {
			if _, err := g.Check(ctx, last, ""); err != nil {
				return fmt.Errorf("partition %d, offset %d: %w", last.Partition, last.Offset, err)
			}
		}
		return source.Errorf(ErrUnsound, "%w; %s", mismatch, stopAndLoad)
	default:
		return fromKafka(mismatch)
	}
}

// checkEnds is CheckEnd for the tables that the client has not verified, or whose
// topics look too short. Records that come later are verified as they are read.
func (c *Client) checkEnds(ctx context.Context, tables []*Table) error {
	needsNoCheck := func(t *Table) bool { return c.endVerified[t.tableKey()] && !t.endsEarly() }
	tables = slices.DeleteFunc(slices.Clone(tables), needsNoCheck)
	if len(tables) == 0 {
		return nil
	}
	evidence := make([]topicend.Evidence, len(tables))
	for i, t := range tables {
		evidence[i] = t.guard.evidence
	}
	findings, err := c.published.findEnds(ctx, evidence)
	if err != nil {
		return err
	}
	for _, t := range tables {
		if err := t.guard.explainEnd(ctx, findings[t.ID()]); err != nil {
			return fmt.Errorf("table %q, %w", t.Name, err)
		}
		c.endVerified[t.tableKey()] = true
	}
	return nil
}

// endsEarly reports whether a partition ends before the last record that the state knows of.
func (t *Table) endsEarly() bool {
	return slices.ContainsFunc(t.spans, func(span kafka.Span) bool {
		end, written := t.guard.evidence.Ends[span.Partition]
		return written && span.To < end.Least()
	})
}
