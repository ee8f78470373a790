package statelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// ErrUnsafeTopic means that one of a pipeline's own topics could lose or reorder its records.
var ErrUnsafeTopic = errors.New("unsafe topic")

// CreateTopics creates a pipeline's offsets and requests topics where they are
// missing, and refuses ones that are unsafe. It returns the requests topic's id.
func CreateTopics(ctx context.Context, client *kgo.Client, pipeline string, replicationFactor int) (requestsID string, err error) {
	state, err := kafka.Ensure(ctx, client, kafka.OffsetsSpec(offsets.Topic(pipeline), replicationFactor))
	if err == nil {
		err = cmp.Or(checkSingle(offsets.Topic(pipeline), state), checkCompacted(ctx, client, offsets.Topic(pipeline)))
	}
	if err != nil {
		return "", err
	}
	requests, err := kafka.Ensure(ctx, client, kafka.RequestsSpec(offsets.RequestsTopic(pipeline), replicationFactor))
	return requests.ID, cmp.Or(err, checkSingle(offsets.RequestsTopic(pipeline), requests))
}

// CheckTopics returns every reason for which CreateTopics would refuse the
// topics that exist. It creates nothing.
func CheckTopics(ctx context.Context, client *kgo.Client, pipeline string) []error {
	state, requests := offsets.Topic(pipeline), offsets.RequestsTopic(pipeline)
	topics, err := kafka.Describe(ctx, client, state, requests)
	faults := []error{err, checkSingle(state, topics[state]), checkSingle(requests, topics[requests])}
	if topics[state].Exists {
		faults = append(faults, checkCompacted(ctx, client, state))
	}
	return slices.DeleteFunc(faults, func(err error) bool { return err == nil })
}

func checkSingle(name string, topic kafka.Topic) error {
	if topic.Exists && topic.Partitions != 1 {
		return fmt.Errorf("%w: %s has %d partitions, and must have one to keep its records in order; create it again with one, or choose another --name",
			ErrUnsafeTopic, name, topic.Partitions)
	}
	return nil
}

func checkCompacted(ctx context.Context, client *kgo.Client, name string) error {
	configs, err := kafka.Configs(ctx, client, name)
	if policy := configs["cleanup.policy"]; err == nil && policy != "compact" {
		return fmt.Errorf("%w: %s has cleanup.policy=%s, which deletes positions as they age; set cleanup.policy=compact", ErrUnsafeTopic, name, policy)
	}
	return err
}
