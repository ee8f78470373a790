package harness

import (
	"context"

	"github.com/ctcast/ctcast/integration/peer/connect"
)

// StartConnect starts a Kafka Connect worker, or skips the test where that is
// missing. It fills in Classpath and Brokers, and needs the RealKafka option.
func (e *Env) StartConnect(o connect.Options) *connect.Worker {
	e.t.Helper()
	o.Classpath, o.Brokers = peerVariable(e.t, connectVariable, "Kafka Connect with Debezium"), e.Brokers
	ctx, cancel := context.WithTimeout(e.t.Context(), startTimeout)
	defer cancel()
	worker, err := connect.Start(ctx, o)
	e.must(err, "start Kafka Connect")
	e.closeAtEnd(worker)
	e.t.Cleanup(func() {
		if e.t.Failed() {
			e.t.Logf("Kafka Connect's log:\n%s", worker.Log())
		}
	})
	return worker
}

// LegacyPlugins returns the connect.Options.Plugins of a worker that also has Debezium 1.x.
func (e *Env) LegacyPlugins() string {
	e.t.Helper()
	return peerVariable(e.t, legacyPluginsVariable, "Debezium 1.x")
}

// Debezium returns the configuration of a connector that reads the test's
// database into topics whose names start with prefix.
func (e *Env) Debezium(prefix string) map[string]string {
	e.t.Helper()
	config, err := connect.Debezium(e.urlOf(e.Database).String(), e.Brokers, prefix)
	e.must(err, "configure Debezium")
	return config
}
