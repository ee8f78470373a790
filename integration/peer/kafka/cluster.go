package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/integration/peer/child"
)

const clusterSize = 3

// Cluster is three brokers, each with its index as node id. Topics have three
// replicas and need two, so it works while any one broker is away.
type Cluster struct {
	// Brokers reach each other, and are reached at their Addr, directly.
	Brokers []*Broker
}

// StartCluster starts a cluster and waits until it is whole. Each broker has a
// second listener, whose address advertise replaces, as with a proxy's: a client
// that starts at one such address uses no others.
func StartCluster(ctx context.Context, classpath string, advertise func(addr string) string) (*Cluster, error) {
	addrs, err := child.FreeAddrs(3 * clusterSize)
	if err != nil {
		return nil, err
	}
	direct, outer, controllers := addrs[:clusterSize], addrs[clusterSize:2*clusterSize], addrs[2*clusterSize:]
	voters := make([]string, clusterSize)
	for id, addr := range controllers {
		voters[id] = fmt.Sprintf("%d@%s", id, addr)
	}
	c := &Cluster{}
	var formatting errgroup.Group
	for id := range clusterSize {
		b := &Broker{addr: direct[id], classpath: classpath, heap: "384m"}
		settings := clusterSettings()
		settings["node.id"], settings["controller.quorum.voters"] = strconv.Itoa(id), strings.Join(voters, ",")
		settings["listeners"] = fmt.Sprintf("PLAINTEXT://%s,OUTER://%s,CONTROLLER://%s", b.addr, outer[id], controllers[id])
		settings["advertised.listeners"] = fmt.Sprintf("PLAINTEXT://%s,OUTER://%s", b.addr, advertise(outer[id]))
		c.Brokers = append(c.Brokers, b)
		formatting.Go(func() error { return b.format(settings) })
	}
	if err = formatting.Wait(); err == nil {
		err = c.launch(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// clusterSettings notice a lost broker within about four seconds.
func clusterSettings() map[string]string {
	return map[string]string{
		"listener.security.protocol.map":           "PLAINTEXT:PLAINTEXT,OUTER:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"default.replication.factor":               "3",
		"min.insync.replicas":                      "2",
		"offsets.topic.replication.factor":         "3",
		"transaction.state.log.replication.factor": "3",
		"transaction.state.log.min.isr":            "2",
		"broker.heartbeat.interval.ms":             "500",
		"broker.session.timeout.ms":                "4000",
		"group.min.session.timeout.ms":             "2000",
		"replica.lag.time.max.ms":                  "4000",
		"replica.socket.timeout.ms":                "4000",
		"replica.fetch.backoff.ms":                 "200",
		"initial.broker.registration.timeout.ms":   "600000",
		"leader.imbalance.check.interval.seconds":  "5",
		"log.index.size.max.bytes":                 "262144",
		"num.io.threads":                           "4",
		"num.network.threads":                      "2",
	}
}

func (c *Cluster) launch(ctx context.Context) error {
	for _, b := range c.Brokers {
		if err := b.Restart(); err != nil {
			return err
		}
	}
	if err := c.AwaitWhole(ctx); err != nil {
		return err
	}
	return AwaitReady(ctx, c.Brokers[0].addr)
}

// Addr returns the brokers' direct addresses, separated by commas.
func (c *Cluster) Addr() string {
	addrs := make([]string, len(c.Brokers))
	for i, b := range c.Brokers {
		addrs[i] = b.addr
	}
	return strings.Join(addrs, ",")
}

// AwaitWhole waits until every broker sees all three, and every replica in sync.
// Then any one may fail again.
func (c *Cluster) AwaitWhole(ctx context.Context) error {
	waits, ctx := errgroup.WithContext(ctx)
	for _, b := range c.Brokers {
		waits.Go(func() error {
			return b.await(ctx, func(ctx context.Context) error { return poll(ctx, b.addr, checkWhole) })
		})
	}
	return waits.Wait()
}

func checkWhole(ctx context.Context, client *kgo.Client) error {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return err
	}
	if len(metadata.Brokers) != clusterSize {
		return fmt.Errorf("it knows of %d brokers", len(metadata.Brokers))
	}
	for _, topic := range metadata.Topics {
		for _, partition := range topic.Partitions {
			if len(partition.ISR) < len(partition.Replicas) {
				return fmt.Errorf("partition %d of %s has only %v in sync", partition.Partition, *topic.Topic, partition.ISR)
			}
		}
	}
	return nil
}

// Close kills the brokers and removes their data.
func (c *Cluster) Close() (err error) {
	for _, b := range c.Brokers {
		err = errors.Join(err, b.Close())
	}
	return err
}
