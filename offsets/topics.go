package offsets

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
)

// ErrUnsafeTopic means that one of a pipeline's own topics could lose or reorder its records.
var ErrUnsafeTopic = errors.New("unsafe topic")

// CreateTopics creates a pipeline's offsets and requests topics where they are
// missing, and refuses ones that are unsafe. It returns the requests topic's id.
func CreateTopics(ctx context.Context, client *kgo.Client, pipeline string, replicationFactor int) (requestsID string, err error) {
	// Small segments and a short lag keep the topic quick to read at start.
	_, err = ensureSingle(ctx, client, kafka.TopicSpec{Name: Topic(pipeline), ReplicationFactor: replicationFactor, Configs: map[string]string{
		"cleanup.policy":        "compact",
		"segment.bytes":         "8388608",
		"min.compaction.lag.ms": "60000",
	}})
	if err != nil {
		return "", err
	}
	configs, err := kafka.Configs(ctx, client, Topic(pipeline))
	if err != nil {
		return "", err
	}
	if policy := configs["cleanup.policy"]; policy != "compact" {
		return "", fmt.Errorf("%w: %s has cleanup.policy=%s, which deletes positions as they age; set cleanup.policy=compact",
			ErrUnsafeTopic, Topic(pipeline), policy)
	}
	requests, err := ensureSingle(ctx, client, kafka.TopicSpec{Name: RequestsTopic(pipeline), ReplicationFactor: replicationFactor, Configs: kafka.KeepForever()})
	return requests.ID, err
}

func ensureSingle(ctx context.Context, client *kgo.Client, spec kafka.TopicSpec) (kafka.Topic, error) {
	spec.Partitions = 1
	topic, err := kafka.Ensure(ctx, client, spec)
	if err == nil && topic.Partitions != 1 {
		err = fmt.Errorf("%w: %s has %d partitions, and must have one to keep its records in order; create it again with one, or choose another --name",
			ErrUnsafeTopic, spec.Name, topic.Partitions)
	}
	return topic, err
}
