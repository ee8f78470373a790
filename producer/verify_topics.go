package producer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/topicend"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// verifyTopics holds each table whose topic does not end as the state says. It
// reads a topic's last records once in a session, and again only if the topic's
// id or offsets are not what the session's own commits lead to.
func (s *session) verifyTopics(ctx context.Context, chosen []choice) (mismatches, error) {
	tables := tablesIn(chosen)
	if err := s.adoptPlainTopics(ctx, tables); err != nil {
		return nil, err
	}
	topics, err := describeTopics(ctx, s.client, tables)
	if err != nil {
		return nil, fromKafka(err)
	}
	var doubtful, known []*table
	for _, t := range tables {
		switch topic := topics[t.Topic]; {
		case topic.Err != nil:
			t.topic.Topic, t.topic.settled, t.topic.found = topic, false, topicend.Finding{Mismatch: topic.Err}
		case !t.topic.settled || t.TopicID == "" || topic.ID != t.topic.ID:
			t.topic.Topic, t.topic.settled = topic, false
			doubtful = append(doubtful, t)
		case topic.Exists:
			t.topic.Topic = topic
			known = append(known, t)
		}
	}
	if err := s.compareTopics(ctx, append(doubtful, s.movedTopics(ctx, known)...)); err != nil {
		return nil, err
	}
	s.refreshTopicConfigs(ctx, known)
	found := mismatches{}
	for _, t := range tables {
		found[t] = errors.Join(withTopicRemedy(t, t.topic.found.Mismatch), s.refusedLately(t.Topic))
		if found[t] == nil {
			s.verifyStart(t)
		}
	}
	return found, nil
}

// verifyStart doubts a table whose topic has lost its oldest records since it was last
// verified. Where the topic's own settings remove them, a load would not last.
func (s *session) verifyStart(t *table) {
	meantToBeWhole := t.topic.configs != nil && !kafka.Expires(t.topic.configs) && !s.cfg.SkipSnapshot
	if !meantToBeWhole || t.Load != nil || !slices.ContainsFunc(t.topic.spans, t.lacksStartOf) {
		return
	}
	ends := maps.Clone((&offsets.State{Pipeline: s.state}).EndsOf(&t.Table))
	for _, span := range t.topic.spans {
		if end, written := ends[span.Partition]; written && span.From > end.Start && t.lacksStartOf(span) {
			end.Start = span.From
			ends[span.Partition] = end
			s.setEnds(t, ends)
			s.doubtAnew(t, "the oldest records of topic "+t.Topic+" are gone")
		}
	}
}

// lacksStartOf reports whether a partition has lost records that no later load has made up for.
func (t *table) lacksStartOf(span kafka.Span) bool { return span.From > t.Base.Offset(span.Partition) }

// movedTopics returns the tables with an idle partition that has grown or shrunk.
// The committer watches the busy ones. A partition that does not answer is passed
// over, as it must not stop the other tables, and nothing can be written to it.
func (s *session) movedTopics(ctx context.Context, tables []*table) (moved []*table) {
	if len(tables) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patienceWithKafka)
	defer cancel()
	idle := s.committer.watch.idle(tables)
	spans := kafka.ReachableSpans(ctx, s.client, topicsOf(tables)...)
	for _, t := range tables {
		if len(spans[t.Topic]) == t.topic.Partitions {
			t.topic.spans = spans[t.Topic]
		}
		if idle.moved(spans[t.Topic]) {
			moved = append(moved, t)
		}
	}
	return moved
}

// patienceWithKafka is how long a refresh waits for what it can also learn at the next.
const patienceWithKafka = 5 * time.Second

func (s *session) compareTopics(ctx context.Context, tables []*table) error {
	if len(tables) == 0 {
		return nil
	}
	findings, err := s.findEnds(ctx, tables)
	if err != nil {
		return err
	}
	for _, t := range tables {
		found := findings[t.Topic]
		accepted := t.topic.acceptsCopy && errors.Is(found.Mismatch, topicend.ErrCopy)
		if accepted {
			found.Mismatch = nil
			if t.Base != nil {
				t.Base = &offsets.Base{Generation: t.Base.Generation} // its offsets were the original's
			}
		}
		switch {
		case t.Ends == nil && errors.Is(found.Mismatch, topicend.ErrAhead):
			s.setEnds(t, offsets.Ends{}) // so that a later generation does not excuse it
		case found.Mismatch != nil:
		case t.TopicID == "":
			s.setEnds(t, found.Ends)
		case accepted || t.Ends == nil || t.TopicID != t.topic.ID:
			s.setEnds(t, found.Ends)
			t.TopicID = t.topic.ID
		}
		// An open transaction may end, and a right be granted, without a change in the offsets.
		passing := errors.Is(found.Mismatch, topicend.ErrOpen) || kafka.RefusedByTopic(found.Mismatch)
		t.topic.found, t.topic.foundAt, t.topic.settled, t.topic.acceptsCopy = found, time.Now(), !passing, false
		t.topic.spans = found.Spans
		if s.committer != nil {
			s.committer.watch.expect(t.Topic, t, found.Spans)
		}
	}
	return nil
}

func (s *session) findEnds(ctx context.Context, tables []*table) (map[string]topicend.Finding, error) {
	state := &offsets.State{Pipeline: s.state}
	evidence := make([]topicend.Evidence, len(tables))
	for i, t := range tables {
		evidence[i] = topicend.EvidenceOf(state, &t.Table)
	}
	cluster := topicend.Cluster{Client: s.client, Opts: s.cfg.Kafka}
	if s.committer == nil { // a check, which may run beside the pipeline
		findings, err := cluster.Verify(ctx, s.cfg.Name, evidence)
		return findings, fromKafka(err)
	}
	if s.committer.watch.hasWritten(tables) {
		if err := s.commitState(ctx); err != nil {
			return nil, err
		}
		// A commit is acknowledged before its partitions show it.
		cluster.Patience = s.cfg.TransactionTimeout / 2
	}
	findings, err := cluster.Compare(ctx, evidence)
	return findings, fromKafka(err)
}

// withTopicRemedy turns a topic's mismatch into a hold. Only a topic that is behind
// is a gap: were the others loaded again unasked, two pipelines would take one
// topic from each other for ever.
func withTopicRemedy(t *table, mismatch error) error {
	snapshot := command("snapshot", t.Name)
	switch {
	case mismatch == nil:
		return nil
	case errors.Is(mismatch, topicend.ErrBehind):
		return source.Errorf(errTopicGap, "%w. Run %s to load the table again; offsets set cannot bring the events back", mismatch, snapshot)
	case errors.Is(mismatch, topicend.ErrAhead):
		return holdf("%w. Once nothing else writes to it, run %s to load the table again above those records; "+
			"or give the table another `topic` under table-settings and run %s", mismatch, snapshot, command("offsets reset", t.Name))
	case errors.Is(mismatch, topicend.ErrCopy):
		return holdf("%w. Once the copying has stopped, run %s to check all of it and go on from there, or else %s to load the table again",
			mismatch, command("offsets accept-copy", t.Name), snapshot)
	case errors.Is(mismatch, topicend.ErrOpen):
		return holdf("%w; stop that producer, or abort a hanging transaction with kafka-transactions.sh", mismatch)
	}
	return holdf("%w; the Kafka login needs to describe, read and write it", mismatch)
}
