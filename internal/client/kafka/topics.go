package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/internal/backoff"
)

// Topic is what a cluster's metadata says of a topic.
type Topic struct {
	Exists bool
	// ID changes when the topic is deleted and created again.
	ID         string
	Partitions int
	// Err says why the cluster would not describe it.
	Err error
}

// UnknownID is the ID of every topic in a cluster from before Kafka 2.8.
const UnknownID = "AAAAAAAAAAAAAAAAAAAAAA"

func idText(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// SameID reports whether two IDs may belong to one topic. An empty ID matches nothing.
func SameID(a, b string) bool {
	return a != "" && b != "" && (a == b || a == UnknownID || b == UnknownID)
}

// Describe returns the metadata of some topics. It asks a broker, never the client's cache.
func Describe(ctx context.Context, client *kgo.Client, names ...string) (map[string]Topic, error) {
	topics := make(map[string]Topic, len(names))
	if len(names) == 0 {
		return topics, nil
	}
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("asking Kafka for its topics: %w", err)
	}
	for _, t := range response.Topics {
		switch err := kerr.ErrorForCode(t.ErrorCode); {
		case t.Topic == nil || errors.Is(err, kerr.UnknownTopicOrPartition):
		case err != nil:
			topics[*t.Topic] = Topic{Err: fmt.Errorf("describing topic %s: %w", *t.Topic, NeedsOnTopic(err, "Describe", *t.Topic))}
		default:
			topics[*t.Topic] = Topic{Exists: true, ID: idText(t.TopicID), Partitions: len(t.Partitions)}
		}
	}
	return topics, nil
}

// Configs returns a topic's settings, its broker's defaults included.
func Configs(ctx context.Context, client *kgo.Client, topic string) (map[string]string, error) {
	configs, err := describeConfigs(ctx, client, kmsg.ConfigResourceTypeTopic, topic)
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings of topic %s: %w", topic, NeedsOnTopic(err, "DescribeConfigs", topic))
	}
	return configs, nil
}

// ReachableConfigs returns some settings of many topics, without the topics that the cluster does not describe.
func ReachableConfigs(ctx context.Context, client *kgo.Client, topics, settings []string) map[string]map[string]string {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		request.Resources = append(request.Resources,
			kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: settings})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil
	}
	configs := map[string]map[string]string{}
	for _, resource := range response.Resources {
		if resource.ErrorCode == 0 {
			configs[resource.ResourceName] = valuesOf(resource)
		}
	}
	return configs
}

func valuesOf(resource kmsg.DescribeConfigsResponseResource) map[string]string {
	values := map[string]string{}
	for _, config := range resource.Configs {
		if config.Value != nil {
			values[config.Name] = *config.Value
		}
	}
	return values
}

func describeConfigs(ctx context.Context, client *kgo.Client, kind kmsg.ConfigResourceType, name string) (map[string]string, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}
	configs := map[string]string{}
	err := withRetries(ctx, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		for _, resource := range response.Resources {
			if err := withMessage(resource.ErrorCode, resource.ErrorMessage); err != nil {
				return err
			}
			configs = valuesOf(resource)
		}
		return nil
	})
	return configs, err
}

// withRetries repeats a request for a few seconds after a retriable error. Brokers take
// a moment to learn of a new topic or leader.
func withRetries(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	const longestPause = 2 * time.Second
	for pause := 10 * time.Millisecond; ; pause *= 2 {
		err := request(ctx)
		if !kerr.IsRetriable(err) || pause > longestPause {
			return err
		}
		if backoff.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

func withMessage(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err != nil && message != nil && *message != "" {
		return fmt.Errorf("%w (%s)", err, *message)
	}
	return err
}

// Expires reports whether retention deletes a topic's old records.
func Expires(configs map[string]string) bool {
	limited := cmp.Or(configs["retention.ms"], "-1") != "-1" || cmp.Or(configs["retention.bytes"], "-1") != "-1"
	return limited && strings.Contains(configs["cleanup.policy"], "delete")
}

// OnlyCompacts reports whether only compaction can remove a topic's records. Kafka
// refuses to delete the start of such a topic. So if its start has moved, a broker's
// cleaner has moved it, and no row is lost.
func OnlyCompacts(configs map[string]string) bool { return configs["cleanup.policy"] == "compact" }
