package harness

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/peer/kafka"
)

// UseBrokers points the test's clients and later processes at another cluster.
// Given the same one, it makes the clients forget its topics.
func (e *Env) UseBrokers(brokers string) {
	e.t.Helper()
	e.Brokers = brokers
	client, err := kgo.NewClient(e.seeds(), kgo.MetadataMinAge(10*time.Millisecond))
	e.must(err, "connect to Kafka")
	e.t.Cleanup(client.Close)
	e.Kafka, e.Admin = client, kadm.NewClient(client)
}

// UseOwnBroker moves the test to a new Apache Kafka broker, which it may kill.
// It skips the test where Apache Kafka is missing.
func (e *Env) UseOwnBroker() *kafka.Broker {
	e.t.Helper()
	classpath := peerVariable(e.t, classpathVariable, "Apache Kafka")
	ctx, cancel := context.WithTimeout(e.t.Context(), startTimeout)
	defer cancel()
	broker, err := kafka.Start(ctx, classpath)
	e.must(err, "start Apache Kafka")
	e.closeAtEnd(broker)
	e.Fake = nil
	e.UseBrokers(broker.Addr())
	return broker
}
