// Package kafka holds what every part of ctcast does with a cluster in the same
// way: connecting, describing and creating topics, and reading them to their end.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// requestTimeout bounds a request together with the client's retries.
const requestTimeout = 30 * time.Second

// Connect returns a client that a broker has answered.
func Connect(ctx context.Context, opts []kgo.Opt, more ...kgo.Opt) (*kgo.Client, error) {
	// The client's own floor of five seconds would delay every new topic.
	defaults := []kgo.Opt{kgo.ClientID("ctcast"), kgo.MetadataMinAge(100 * time.Millisecond)}
	client, err := kgo.NewClient(slices.Concat(defaults, opts, more)...)
	if err != nil {
		return nil, fmt.Errorf("the Kafka settings are wrong: %w; --brokers takes host:port, separated by commas", err)
	}
	const pingTimeout = 15 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, pingTimeout, fmt.Errorf("no Kafka answer in %v", pingTimeout))
	defer cancel()
	if err := client.Ping(ctx); err != nil {
		brokers := client.OptValue(kgo.SeedBrokers)
		client.Close()
		return nil, fmt.Errorf("cannot reach Kafka at %v (%w); check --brokers, and that the brokers run and advertise an address that this machine can reach",
			brokers, cmp.Or(context.Cause(ctx), err))
	}
	return client, nil
}

// Denied reports whether the cluster refused for lack of a right.
func Denied(err error) bool {
	return isAny(err, kerr.TopicAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
		kerr.ClusterAuthorizationFailed, kerr.SaslAuthenticationFailed)
}

// RefusedByTopic reports whether an error lies with one topic, its settings or
// its rights, so that other topics will still work.
func RefusedByTopic(err error) bool {
	return isAny(err, kerr.TopicAuthorizationFailed, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord,
		kerr.InvalidTimestamp, kerr.InvalidTopicException, kerr.InvalidConfig, kerr.InvalidPartitions,
		kerr.InvalidReplicationFactor, kerr.PolicyViolation)
}

func isAny(err error, codes ...*kerr.Error) bool {
	return slices.ContainsFunc(codes, func(code *kerr.Error) bool { return errors.Is(err, code) })
}
