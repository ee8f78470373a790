package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// NeedsOnTopic adds the missing ACL to a refusal for lack of a right on a topic.
// It returns any other error as it is.
func NeedsOnTopic(err error, operation, topic string) error {
	if !errors.Is(err, kerr.TopicAuthorizationFailed) {
		return err
	}
	if operation == "Describe" {
		topic += ", which comes with the Read or Write that it will need next"
	}
	return fmt.Errorf("%w; the Kafka login needs the ACL %s on topic %s", err, operation, topic)
}
