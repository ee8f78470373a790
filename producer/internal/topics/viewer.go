package topics

import (
	"context"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
)

// Viewer looks at how topics end. An Owner, which writes them, must wait for its own
// records first. An Onlooker must allow for a pipeline that is writing meanwhile.
type Viewer interface {
	// Compare returns a finding for each table, by its ID. Each piece of evidence is that of the grower
	// at its index. Of a topic that is shared, or an outbox's, it takes all the tables that may write.
	Compare(ctx context.Context, growers []commit.Grower, evidence []topicend.Evidence) (map[string]topicend.Finding, error)
	// Expected returns where topics that have been compared should end by now.
	Expected(topics []string) commit.Expected
	// Disturbed returns why some shared topics, which have grown to these spans, must be compared again.
	Disturbed(ctx context.Context, spans []kafka.Span) (map[string]error, error)
}

// Owner is the Viewer of a session.
type Owner struct {
	Cluster topicend.Cluster
	Watch   *commit.Watch
	// Sync returns once all that has been planned is committed.
	Sync func(context.Context) error
	// Patience is how long a partition may take to show a commit that was acknowledged.
	Patience time.Duration
}

// Compare first waits for the session's own records, and afterwards watches the topics.
func (o Owner) Compare(ctx context.Context, growers []commit.Grower, evidence []topicend.Evidence) (map[string]topicend.Finding, error) {
	cluster := o.Cluster
	if slices.ContainsFunc(evidence, func(e topicend.Evidence) bool { return o.Watch.HasWritten(e.Topic) }) {
		if err := o.Sync(ctx); err != nil {
			return nil, err
		}
		cluster.Patience = o.Patience
	}
	findings, err := cluster.Compare(ctx, evidence)
	if err != nil {
		return nil, fault.FromKafka(err)
	}
	sharers, spans := map[string][]commit.Sharer{}, map[string][]kafka.Span{}
	for i, e := range evidence {
		found := findings[e.ID()]
		if !e.Share.Shared() {
			o.Watch.Expect(e.Topic, growers[i].Table(), found.Spans)
			continue
		}
		verified := found.Mismatch == nil && e.TopicID != ""
		sharers[e.Topic] = append(sharers[e.Topic], commit.Sharer{Grower: growers[i], Share: e.Share, Verified: verified, Lasts: found.Lasts})
		spans[e.Topic] = found.Spans
	}
	for topic := range sharers {
		o.Watch.ExpectShared(topic, sharers[topic], spans[topic])
	}
	return findings, nil
}

// Disturbed implements Viewer.
func (o Owner) Disturbed(ctx context.Context, spans []kafka.Span) (map[string]error, error) {
	return o.Watch.Disturbed(ctx, o.Cluster.Client, spans)
}

// Expected implements Viewer.
func (o Owner) Expected(topics []string) commit.Expected { return o.Watch.Expected(topics) }

// Onlooker is the Viewer of `ctcast check`, which looks once, while the pipeline may be running.
type Onlooker struct {
	Cluster  topicend.Cluster
	Pipeline string
}

// Compare implements Viewer.
func (o Onlooker) Compare(ctx context.Context, _ []commit.Grower, evidence []topicend.Evidence) (map[string]topicend.Finding, error) {
	findings, err := o.Cluster.Verify(ctx, o.Pipeline, evidence)
	return findings, fault.FromKafka(err)
}

// Expected knows of no topic.
func (Onlooker) Expected([]string) commit.Expected { return nil }

// Disturbed knows of no topic.
func (Onlooker) Disturbed(context.Context, []kafka.Span) (map[string]error, error) {
	return map[string]error{}, nil
}
