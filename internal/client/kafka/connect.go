// Package kafka has the operations on a cluster that all parts of ctcast share:
// connecting, describing and creating topics, and reading them to their end.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/client/credential"
)

// requestTimeout limits a request together with the client's retries.
const requestTimeout = 30 * time.Second

// Connect returns a client once a broker has answered it.
func Connect(ctx context.Context, opts []kgo.Opt, more ...kgo.Opt) (*kgo.Client, error) {
	// By default the client keeps metadata for five seconds, which would delay every new topic.
	defaults := []kgo.Opt{kgo.ClientID("ctcast"), kgo.MetadataMinAge(100 * time.Millisecond)}
	// The first ping shows that the settings are right, so any later hang-up is temporary.
	defaults = append(defaults, kgo.AlwaysRetryEOF())
	// This client only parses the options, to find the seed brokers and the dialer. It sends nothing.
	idle, err := kgo.NewClient(opts...)
	if err != nil {
		return nil, fmt.Errorf("the Kafka settings are wrong: %w; --brokers takes host:port, separated by commas", err)
	}
	seeds := SeedsOf(idle)
	dialer, _ := idle.OptValue(kgo.Dialer).(dialFunc)
	idle.Close()
	client, err := connectToAny(ctx, slices.Concat(defaults, opts, more), seeds, dialer)
	if err != nil {
		return nil, explainPing(err, fmt.Sprint(seeds))
	}
	return client, nil
}

// ping tries again while a broker turns connections away. A broker that hangs up gets
// only a few tries, because wrong TLS or SASL settings look the same.
func ping(ctx context.Context, client *kgo.Client) error {
	const longestPause = 2 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, pingTimeout, errNoAnswer)
	defer cancel()
	var last error
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		err := client.Ping(ctx)
		switch login, explained := errors.AsType[*credential.Error](err); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return lastOrCause(ctx, last)
		case explained && login.Temporary(), hungUp(err) && pause < longestPause:
			last = err
		default:
			return err
		}
		if backoff.Sleep(ctx, pause) != nil {
			return lastOrCause(ctx, last)
		}
	}
}

const pingTimeout = 15 * time.Second

var errNoAnswer = fmt.Errorf("no Kafka answer in %v", pingTimeout)

// lastOrCause prefers the last failure of a ping to the bare fact that time ran out.
func lastOrCause(ctx context.Context, last error) error {
	if cause := context.Cause(ctx); last == nil || !errors.Is(cause, errNoAnswer) {
		return cause
	}
	return last
}

// explainPing adds a remedy. It matches on text where the client's errors have no type.
func explainPing(err error, brokers string) error {
	if explained, ok := errors.AsType[*credential.Error](err); ok {
		return explained
	}
	remedy := "check --brokers, and that the brokers run and advertise an address that this machine can reach"
	switch text := err.Error(); {
	case strings.Contains(text, "tls alert record"):
		return fmt.Errorf("cannot reach Kafka at %s, as that port wants TLS; add --kafka-tls", brokers)
	case strings.Contains(text, "is SASL missing"):
		remedy = "if that port wants a login, add --kafka-sasl"
	case hungUp(err):
		remedy = "check --brokers, that --kafka-tls and --kafka-sasl fit that port, and that the broker has connections to spare"
	}
	return fmt.Errorf("cannot reach Kafka at %s (%w); %s", brokers, err, remedy)
}

// Denied reports whether the cluster refused the login, or found that it lacks an ACL.
func Denied(err error) bool {
	return isAny(err, kerr.TopicAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
		kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.SaslAuthenticationFailed)
}

// RefusedByTopic reports whether an error comes from one topic's settings or ACLs, so
// that other topics will still work.
func RefusedByTopic(err error) bool {
	return isAny(err, kerr.TopicAuthorizationFailed, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord,
		kerr.InvalidTimestamp, kerr.InvalidTopicException, kerr.InvalidConfig, kerr.InvalidPartitions,
		kerr.InvalidReplicationFactor, kerr.PolicyViolation)
}

func isAny(err error, codes ...*kerr.Error) bool {
	return slices.ContainsFunc(codes, func(code *kerr.Error) bool { return errors.Is(err, code) })
}
