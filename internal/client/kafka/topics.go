package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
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
			topics[*t.Topic] = Topic{Exists: true, ID: base64.RawURLEncoding.EncodeToString(t.TopicID[:]), Partitions: len(t.Partitions)}
		}
	}
	return topics, nil
}

// TopicSpec describes a topic to create.
type TopicSpec struct {
	Name       string
	Partitions int
	// ReplicationFactor zero leaves it to the broker.
	ReplicationFactor int
	Configs           map[string]string
}

// Ensure creates a topic unless it exists, and returns it once it is visible.
func Ensure(ctx context.Context, client *kgo.Client, spec TopicSpec) (Topic, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pause := backoff.Backoff{First: 20 * time.Millisecond, Longest: time.Second}
	for created := false; ; created = true {
		topics, err := Describe(ctx, client, spec.Name)
		topic := topics[spec.Name]
		switch {
		case err != nil || topic.Exists:
			return topic, err
		case topic.Err != nil && !kerr.IsRetriable(topic.Err):
			return topic, topic.Err
		case created:
			_ = pause.Wait(ctx) // if ctx has ended, Describe says so
		default:
			if err := create(ctx, client, spec); err != nil {
				return topic, explainCreation(err, spec.Name)
			}
		}
	}
}

func explainCreation(err error, topic string) error {
	if Denied(err) {
		return fmt.Errorf("cannot create topic %s: %w, or create it yourself", topic, NeedsOnTopic(err, "Create", topic))
	}
	return fmt.Errorf("cannot create topic %s: %w; check --partitions and --replication-factor, or create it yourself", topic, err)
}

const topicsPerRequest = 200

// CreateAhead creates many topics in a few requests, which is far quicker than one by
// one. It ignores errors, because the caller then calls Ensure for each topic.
func CreateAhead(ctx context.Context, client *kgo.Client, specs []TopicSpec) {
	for some := range slices.Chunk(specs, topicsPerRequest) {
		_ = create(ctx, client, some...)
	}
}

// UncleanElection is the setting that lets a replica which lacks committed records become the leader.
const UncleanElection = "unclean.leader.election.enable"

// askToCreate creates topics with unclean leader elections turned off. If the cluster
// refuses that setting, as hosted ones may, it asks again without it.
func askToCreate(ctx context.Context, client *kgo.Client, specs []TopicSpec, validateOnly bool) (*kmsg.CreateTopicsResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := createRequest(specs)
	request.ValidateOnly = validateOnly
	plain := slices.Clone(request.Topics)
	for i := range request.Topics {
		topic := &request.Topics[i]
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: UncleanElection, Value: new("false")})
	}
	response, err := request.RequestWith(ctx, client)
	refused := func(result kmsg.CreateTopicsResponseTopic) bool {
		return isAny(kerr.ErrorForCode(result.ErrorCode), kerr.InvalidConfig, kerr.PolicyViolation)
	}
	if err != nil || !slices.ContainsFunc(response.Topics, refused) {
		return response, err
	}
	request.Topics = plain
	return request.RequestWith(ctx, client)
}

func createRequest(specs []TopicSpec) *kmsg.CreateTopicsRequest {
	request := kmsg.NewPtrCreateTopicsRequest()
	for _, spec := range specs {
		topic := kmsg.NewCreateTopicsRequestTopic()
		topic.Topic = spec.Name
		topic.NumPartitions, topic.ReplicationFactor = int32(spec.Partitions), int16(cmp.Or(spec.ReplicationFactor, -1))
		for name, value := range spec.Configs {
			topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
		}
		request.Topics = append(request.Topics, topic)
	}
	return request
}

func create(ctx context.Context, client *kgo.Client, specs ...TopicSpec) error {
	response, err := askToCreate(ctx, client, specs, false)
	if err != nil {
		return err
	}
	for _, result := range response.Topics {
		if err := withMessage(result.ErrorCode, result.ErrorMessage); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
	}
	return nil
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

// KeepForever returns the settings of a topic from which nothing is removed.
func KeepForever() map[string]string {
	return map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
}

// OffsetsSpec describes a pipeline's offsets topic. Small segments and a short
// lag keep it quick to read at start.
func OffsetsSpec(name string, replicationFactor int) TopicSpec {
	return TopicSpec{Name: name, Partitions: 1, ReplicationFactor: replicationFactor, Configs: map[string]string{
		"cleanup.policy":        "compact",
		"segment.bytes":         "8388608",
		"min.compaction.lag.ms": "60000",
	}}
}

// RequestsSpec describes a pipeline's requests topic.
func RequestsSpec(name string, replicationFactor int) TopicSpec {
	return TopicSpec{Name: name, Partitions: 1, ReplicationFactor: replicationFactor, Configs: KeepForever()}
}

// OnlyCompacts reports whether only compaction can remove a topic's records. Kafka
// refuses to delete the start of such a topic. So if its start has moved, a broker's
// cleaner has moved it, and no row is lost.
func OnlyCompacts(configs map[string]string) bool { return configs["cleanup.policy"] == "compact" }
