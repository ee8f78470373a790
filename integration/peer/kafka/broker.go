// Package kafka runs real Apache Kafka brokers in KRaft mode on loopback, from
// the jars that pom.xml names: one alone, one that is secured, or a cluster.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/peer/child"
)

const clusterID = "Y3RjYXN0LXRlc3Qta2Fma2E"

// Broker is one node, which is also a controller. It is not safe for concurrent use.
type Broker struct {
	addr, dir       string
	classpath, heap string
	cmd             *exec.Cmd
	exited          chan struct{}
}

// Settings returns the configuration of a one-node cluster for tests, without
// its listeners and directories.
func Settings() map[string]string {
	return map[string]string{
		"node.id":                                  "1",
		"process.roles":                            "broker,controller",
		"controller.listener.names":                "CONTROLLER",
		"listener.security.protocol.map":           "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"auto.create.topics.enable":                "false",
		"group.initial.rebalance.delay.ms":         "0",
		"offsets.topic.num.partitions":             "1",
		"offsets.topic.replication.factor":         "1",
		"transaction.state.log.num.partitions":     "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
		"log.cleaner.backoff.ms":                   "500",
		"log.cleaner.dedupe.buffer.size":           "8388608",

		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "200",
	}
}

// Start formats a temporary directory, starts a broker in it, and waits until
// that can coordinate transactions. It needs Java 17 or later on the PATH.
func Start(ctx context.Context, classpath string) (*Broker, error) {
	addrs, err := child.FreeAddrs(2)
	if err != nil {
		return nil, err
	}
	b := &Broker{addr: addrs[0], classpath: classpath, heap: "1g"}
	err = b.start(ctx, map[string]string{
		"listeners":                "PLAINTEXT://" + b.addr + ",CONTROLLER://" + addrs[1],
		"advertised.listeners":     "PLAINTEXT://" + b.addr,
		"controller.quorum.voters": "1@" + addrs[1],
	})
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Addr returns the host and port of the broker's plaintext listener.
func (b *Broker) Addr() string { return b.addr }

// DataDir returns the directory with a subdirectory for each partition.
func (b *Broker) DataDir() string { return filepath.Join(b.dir, "data") }

// Kill sends SIGKILL and waits for the broker to go. Its data stays.
func (b *Broker) Kill() error {
	if b.cmd == nil {
		return nil
	}
	if err := b.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-b.exited
	return nil
}

// Restart kills the broker if it still runs, and starts it on its data and
// ports. It does not wait for the broker to be ready.
func (b *Broker) Restart() error {
	if err := b.Kill(); err != nil {
		return err
	}
	log, err := os.OpenFile(b.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd, exited := b.java("kafka.Kafka", b.settingsPath()), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err = cmd.Start(); err == nil {
		b.cmd, b.exited = cmd, exited
		go func() {
			_ = cmd.Wait() // a broker ends only by failing or being killed
			close(exited)
		}()
	}
	return errors.Join(err, log.Close())
}

// Freeze suspends the broker, whose connections stay open and silent.
func (b *Broker) Freeze() error { return child.Freeze(b.cmd.Process) }

// Thaw lets a frozen broker go on.
func (b *Broker) Thaw() error { return child.Thaw(b.cmd.Process) }

// Close kills the broker and removes its data.
func (b *Broker) Close() error {
	if err := b.Kill(); err != nil {
		return err
	}
	return os.RemoveAll(b.dir)
}

func (b *Broker) logPath() string      { return filepath.Join(b.dir, "broker.log") }
func (b *Broker) settingsPath() string { return filepath.Join(b.dir, "server.properties") }

func (b *Broker) start(ctx context.Context, settings map[string]string) error {
	if err := b.format(settings); err != nil {
		return err
	}
	if err := b.Restart(); err != nil {
		return err
	}
	return b.await(ctx, func(ctx context.Context) error { return AwaitReady(ctx, b.addr) })
}

// await ends a wait early if the broker fails, and then shows its log.
func (b *Broker) await(ctx context.Context, wait func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	exited := b.exited
	go func() {
		defer cancel()
		select {
		case <-exited:
		case <-ctx.Done():
		}
	}()
	if err := wait(ctx); err != nil {
		log, _ := os.ReadFile(b.logPath())
		return fmt.Errorf("%w; its log:\n%s", err, log)
	}
	return nil
}

// format prepares a directory for a broker with Settings and some of its own.
func (b *Broker) format(own map[string]string) (err error) {
	if b.dir, err = os.MkdirTemp("", "ctcast-kafka-"); err != nil {
		return err
	}
	settings := Settings()
	maps.Copy(settings, own)
	lines := []string{"log.dirs=" + filepath.ToSlash(b.DataDir())}
	for name, value := range settings {
		lines = append(lines, name+"="+strings.ReplaceAll(value, "\n", `\n`))
	}
	if err := os.WriteFile(b.settingsPath(), []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		return err
	}
	format := b.java("kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", b.settingsPath())
	if output, err := format.CombinedOutput(); err != nil {
		return fmt.Errorf("format Kafka's storage: %w\n%s", err, output)
	}
	return nil
}

// java favours a quick start and little background work over peak speed.
func (b *Broker) java(args ...string) *exec.Cmd {
	return child.Command("java", append([]string{
		"-Xmx" + b.heap, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", b.classpath,
	}, args...)...)
}

// AwaitReady waits until the broker at addr hands out a transactional producer
// id, which on a new cluster takes longer than accepting connections.
func AwaitReady(ctx context.Context, addr string) error {
	return poll(ctx, addr, initProducer)
}

// AwaitMarkers waits until every transaction that has been committed or aborted has its
// markers. A lone broker that is killed before then may never write them: while it starts
// again its partitions have no leader for a moment, and Kafka 4.3 takes them for deleted.
func (b *Broker) AwaitMarkers(ctx context.Context) error {
	return poll(ctx, b.addr, func(ctx context.Context, client *kgo.Client) error {
		ending, err := kadm.NewClient(client).ListTransactions(ctx, nil, []string{"PrepareCommit", "PrepareAbort"})
		if len(ending) > 0 {
			return fmt.Errorf("the transactions of %v lack their markers", ending.TransactionalIDs())
		}
		return err
	})
}

// poll gives each try a new client, which remembers nothing of the last.
func poll(ctx context.Context, addr string, check func(context.Context, *kgo.Client) error) error {
	for {
		client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.RequestRetries(0))
		if err != nil {
			return err
		}
		err = check(ctx, client)
		client.Close()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the Kafka broker at %s did not become ready: %w", addr, err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func initProducer(ctx context.Context, client *kgo.Client) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = new("ready"), 1000
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}
