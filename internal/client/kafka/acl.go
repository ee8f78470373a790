package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// NeedsOnTopic names the missing ACL if the error says that the login may not use a
// topic. It returns any other error as it is.
func NeedsOnTopic(err error, operation, topic string) error {
	if !errors.Is(err, kerr.TopicAuthorizationFailed) {
		return err
	}
	if operation == "Describe" {
		topic += "; grant Read or Write, which include it and will be needed next"
	}
	return fmt.Errorf("%w; the Kafka login needs the ACL %s on topic %s", err, operation, topic)
}
