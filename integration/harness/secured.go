package harness

import (
	"context"

	"github.com/ctcast/ctcast/integration/peer/kafka"
)

// SecuredKafka uses an Apache Kafka broker with TLS, SASL and ACLs, and skips the
// test where that is missing. Brokers is its open listener; Secured has the others.
func SecuredKafka() Option { return func(c *options) { c.secured = true } }

func (e *Env) shareSecured() {
	e.t.Helper()
	classpath := peerVariable(e.t, classpathVariable, "Apache Kafka")
	e.Secured = shareResource(e.t, "secured Apache Kafka", func(ctx context.Context) (*kafka.Secured, error) {
		return kafka.StartSecured(ctx, classpath)
	})
	e.Brokers = e.Secured.Addr()
}
