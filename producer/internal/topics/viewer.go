package topics

import (
	"context"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/topicend"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// Viewer looks at how topics end. That takes care of one kind for the pipeline that
// writes them, and of another for an onlooker beside it.
type Viewer interface {
	// Compare returns a finding for the topic of each table.
	Compare(ctx context.Context, all []*tables.Table, evidence []topicend.Evidence) (map[string]topicend.Finding, error)
	// Expected returns where topics that have been compared should end by now.
	Expected(topics []string) commit.Expected
}

// Writer is the Viewer of a session.
type Writer struct {
	Cluster topicend.Cluster
	Watch   *commit.Watch
	// Sync returns once all that has been planned is committed.
	Sync func(context.Context) error
	// Patience is how long a partition may take to show a commit that was acknowledged.
	Patience time.Duration
}

// Compare first waits for the session's own records, and afterwards watches the topics.
func (w Writer) Compare(ctx context.Context, all []*tables.Table, evidence []topicend.Evidence) (map[string]topicend.Finding, error) {
	cluster := w.Cluster
	if slices.ContainsFunc(NamesOf(all), w.Watch.HasWritten) {
		if err := w.Sync(ctx); err != nil {
			return nil, err
		}
		cluster.Patience = w.Patience
	}
	findings, err := cluster.Compare(ctx, evidence)
	if err != nil {
		return nil, fault.FromKafka(err)
	}
	for _, t := range all {
		w.Watch.Expect(t.TopicName(), t, findings[t.TopicName()].Spans)
	}
	return findings, nil
}

// Expected implements Viewer.
func (w Writer) Expected(topics []string) commit.Expected { return w.Watch.Expected(topics) }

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
