package topics

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// An outbox's messages in each of its topics are verified like a table's events in a shared topic.

// verifyRouteEnds holds an outbox whose topics do not end as its record says. It reads a topic
// once in a session, and again only if its offsets are not what the session's commits lead to.
func (inv *Inventory) verifyRouteEnds(ctx context.Context, t *tables.Table) error {
	var doubtful, known []string
	for _, topic := range t.Topics() {
		if inv.routeFacts(t, topic).trusted {
			known = append(known, topic)
		} else {
			doubtful = append(doubtful, topic)
		}
	}
	if err := inv.compareRoutes(ctx, append(doubtful, inv.movedRoutes(ctx, known)...)); err != nil {
		return err
	}
	return inv.routeMismatch(t)
}

// compareRoutes looks at how some topics end, for every outbox that sends to them.
func (inv *Inventory) compareRoutes(ctx context.Context, topics []string) error {
	var routes []tables.Route
	var growers []commit.Grower
	var evidence []topicend.Evidence
	state := &offsets.State{Pipeline: inv.plan.Pipeline()}
	for _, t := range inv.plan.Tables() {
		record := t.Record()
		for _, topic := range topics {
			if route, known := t.Routes().Of(topic); known && route.TopicID != "" {
				e := topicend.EvidenceOf(state, record.PartIn(topic))
				// Unknown ends would have all of the topic searched, which may be another writer's for years.
				if e.Ends == nil {
					e.Ends = offsets.Ends{}
				}
				to := t.Routes().To(topic)
				routes, growers, evidence = append(routes, to), append(growers, to), append(evidence, e)
			}
		}
	}
	if len(routes) == 0 {
		return nil
	}
	findings, err := inv.viewer.Compare(ctx, growers, evidence)
	if err != nil {
		return err
	}
	for i, route := range routes {
		found, facts := findings[evidence[i].ID()], inv.routeFacts(route.Table(), route.Topic())
		stored, _ := route.Table().Routes().Of(route.Topic())
		switch {
		case errors.Is(found.Mismatch, topicend.ErrOpen), kafka.RefusedByTopic(found.Mismatch):
			facts.found, facts.trusted = found, false // these may pass without a change in the offsets
			continue
		case stored.Ends != nil:
		case facts.isNew && route.Table().Position().Before(inv.newestIn(found)):
			// The state has forgotten this route, and would send its messages again.
			route.SetEnds(offsets.Ends{})
			found.Mismatch = source.Errorf(topicend.ErrAhead, "topic %s has messages of this table that the pipeline's state does not know", route.Topic())
		default:
			route.SetEnds(found.Ends)
			found.Mismatch = nil
			for _, last := range found.Lasts {
				route.Table().Routes().RiseAbove(codec.GenerationOf(last))
			}
		}
		facts.found, facts.trusted, facts.isNew = found, true, false
	}
	return nil
}

// movedRoutes is moved for the topics of outboxes.
func (inv *Inventory) movedRoutes(ctx context.Context, known []string) (moved []string) {
	if len(known) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	expected := inv.viewer.Expected(known)
	reachable := kafka.ReachableSpans(ctx, inv.client, known...)
	disturbed, _ := inv.viewer.Disturbed(ctx, slices.Concat(slices.Collect(maps.Values(reachable))...)) // the next refresh tries again
	return slices.DeleteFunc(known, func(topic string) bool {
		return disturbed[topic] == nil && !slices.ContainsFunc(reachable[topic], expected.Contradicts)
	})
}

// newestIn returns the position of a table's newest message in a topic, or zero.
func (inv *Inventory) newestIn(found topicend.Finding) (newest source.Position) {
	for _, last := range found.Lasts {
		newest = source.Later(newest, placeOf(schema.Position(codec.PositionOf(last)), inv.plan.Database()))
	}
	return newest
}

// placeOf returns where in the log an event is, or zero if its position is not of this database.
func placeOf(p schema.Position, db source.Database) source.Position {
	const generationBytes = 4
	raw, err := hex.DecodeString(string(p.Place()))
	if err != nil || len(raw) != generationBytes+db.CommitBytes+db.RowBytes {
		return source.Position{}
	}
	commit, row := raw[generationBytes:][:db.CommitBytes], raw[generationBytes+db.CommitBytes:]
	if !p.Is(schema.PartChange) {
		row = nil
	}
	return source.NewPosition(commit, row)
}

// routeMismatch returns the hold of an outbox whose topics do not end as its record says.
// It is no gap, since a load would not mend it.
func (inv *Inventory) routeMismatch(t *tables.Table) error {
	var mismatch error
	newest := t.Position()
	for _, topic := range t.Topics() {
		found := inv.routeFacts(t, topic).found
		if errors.Is(found.Mismatch, topicend.ErrAhead) {
			newest = source.Later(newest, inv.newestIn(found))
		}
		mismatch = cmp.Or(mismatch, found.Mismatch)
		// Every remedy accepts all the topics, so a loss must be the one that is told.
		if errors.Is(found.Mismatch, topicend.ErrBehind) {
			mismatch = found.Mismatch
		}
	}
	goOn := t.Routes().SkipCommand(newest)
	switch {
	case errors.Is(mismatch, topicend.ErrBehind):
		return fault.Holdf("%w. Run %s to send again all the messages that the source retains, to every route; or run %s to go on without the lost ones",
			mismatch, fault.Command("offsets set --to earliest", t.Name()), goOn)
	case errors.Is(mismatch, topicend.ErrAhead):
		return fault.Holdf("%w. Once nothing else sends this table's messages, run %s to go on after the newest of them", mismatch, goOn)
	case errors.Is(mismatch, topicend.ErrCopy):
		return fault.Holdf("%w. Once the copying has stopped, run %s to go on in the copy", mismatch, fault.Command("offsets accept-copy", t.Name()))
	}
	return withRemedy(t, mismatch)
}
