package topics

import (
	"context"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// Viewer looks at how topics end. An Owner, which writes them, must wait for its own
// records first. An Onlooker must allow for a pipeline that is writing meanwhile.
type Viewer interface {
	// Compare returns a finding for the topic of each table.
	Compare(ctx context.Context, all []*tables.Table, evidence []topicend.Evidence) (map[string]topicend.Finding, error)
	// Expected returns where topics that have been compared should end by now.
	Expected(topics []string) commit.Expected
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
func (o Owner) Compare(ctx context.Context, all []*tables.Table, evidence []topicend.Evidence) (map[string]topicend.Finding, error) {
	cluster := o.Cluster
	if slices.ContainsFunc(NamesOf(all), o.Watch.HasWritten) {
		if err := o.Sync(ctx); err != nil {
			return nil, err
		}
		cluster.Patience = o.Patience
	}
	findings, err := cluster.Compare(ctx, evidence)
	if err != nil {
		return nil, fault.FromKafka(err)
	}
	for _, t := range all {
		o.Watch.Expect(t.TopicName(), t, findings[t.TopicName()].Spans)
	}
	return findings, nil
}

// Expected implements Viewer.
func (o Owner) Expected(topics []string) commit.Expected { return o.Watch.Expected(topics) }

// Onlooker is the Viewer of `ctcast check`, which looks once, while the pipeline may be running.
type Onlooker struct {
	Cluster  topicend.Cluster
	Pipeline string
}

// Compare implements Viewer.
func (o Onlooker) Compare(ctx context.Context, _ []*tables.Table, evidence []topicend.Evidence) (map[string]topicend.Finding, error) {
	findings, err := o.Cluster.Verify(ctx, o.Pipeline, evidence)
	return findings, fault.FromKafka(err)
}

// Expected knows of no topic.
func (Onlooker) Expected([]string) commit.Expected { return nil }
