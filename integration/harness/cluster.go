package harness

import (
	"context"
	"strings"

	"github.com/ctcast/ctcast/integration/peer/kafka"
)

// Cluster is three Apache Kafka brokers that belong to one test. It works while
// any one of them is killed or frozen.
type Cluster struct {
	// Brokers are indexed by node id.
	Brokers []*kafka.Broker
	// Proxies stand between ctcast and the broker of the same index. The brokers'
	// own traffic and the test's clients pass them by.
	Proxies []*Proxy

	cluster *kafka.Cluster
}

// KafkaCluster gives the test a Cluster, and skips it where Apache Kafka is missing.
func KafkaCluster() Option { return func(c *options) { c.cluster = true } }

// SameCluster gives the test another pipeline on the Cluster of an earlier Env.
func SameCluster(as *Env) Option { return func(c *options) { c.clusterOf = as } }

func (e *Env) shareCluster(of *Env) {
	e.Cluster, e.Brokers = of.Cluster, of.Brokers
	e.Set("brokers", of.settings["brokers"])
}

func (e *Env) startCluster() {
	e.t.Helper()
	classpath := peerVariable(e.t, classpathVariable, "Apache Kafka")
	ctx, cancel := context.WithTimeout(e.t.Context(), startTimeout)
	defer cancel()
	var proxies []*Proxy
	var seeds []string
	cluster, err := kafka.StartCluster(ctx, classpath, func(addr string) string {
		proxy := NewProxy(e.t, addr)
		proxies, seeds = append(proxies, proxy), append(seeds, proxy.URL)
		return proxy.URL
	})
	e.must(err, "start a Kafka cluster")
	e.closeAtEnd(cluster)
	e.Cluster, e.Brokers = &Cluster{Brokers: cluster.Brokers, Proxies: proxies, cluster: cluster}, cluster.Addr()
	e.Set("brokers", strings.Join(seeds, ","))
}

// AwaitWhole waits until the brokers, which must all be running, have every
// replica in sync. Then any one may fail again.
func (c *Cluster) AwaitWhole(ctx context.Context) error { return c.cluster.AwaitWhole(ctx) }
