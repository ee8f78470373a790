package statelog

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/offsets"
)

// Listed is a name for which a cluster has an offsets topic.
type Listed struct {
	Name string
	// HasRequests says that it has a requests topic too. Otherwise the pipeline has never
	// started, or the topic is another program's, or that of a table named offsets.
	HasRequests bool
}

// List returns the pipelines that a cluster may have, sorted by their topics' names.
func List(ctx context.Context, client *kgo.Client) (listed []Listed, _ error) {
	topics, err := kadm.NewClient(client).ListTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("asking Kafka for its topics: %w", err)
	}
	for _, topic := range topics.Names() {
		if name, isOffsets := strings.CutSuffix(topic, offsets.Topic("")); isOffsets {
			listed = append(listed, Listed{Name: name, HasRequests: topics.Has(offsets.RequestsTopic(name))})
		}
	}
	return listed, nil
}
