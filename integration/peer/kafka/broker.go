// Package kafka runs a real Apache Kafka broker in KRaft mode on loopback, from
// the jars that pom.xml names.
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

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/peer/child"
)

const clusterID = "Y3RjYXN0LXRlc3Qta2Fma2E"

// Broker is a running single-node cluster.
type Broker struct {
	addr, dir string
	cmd       *exec.Cmd
	exited    chan struct{}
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
	dir, err := os.MkdirTemp("", "ctcast-kafka-")
	if err != nil {
		return nil, err
	}
	b := &Broker{dir: dir, exited: make(chan struct{})}
	if err := b.launch(classpath); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_ = b.cmd.Wait() // a broker ends only by failing or being killed
		close(b.exited)
		cancel()
	}()
	if err := AwaitReady(ctx, b.addr); err != nil {
		log, _ := os.ReadFile(b.logPath())
		return nil, errors.Join(fmt.Errorf("%w; its log:\n%s", err, log), b.Close())
	}
	return b, nil
}

// Addr returns the broker's host and port.
func (b *Broker) Addr() string { return b.addr }

// Close kills the broker and removes its data.
func (b *Broker) Close() error {
	if err := b.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-b.exited
	return os.RemoveAll(b.dir)
}

func (b *Broker) logPath() string { return filepath.Join(b.dir, "broker.log") }

func (b *Broker) launch(classpath string) error {
	config, err := b.configure()
	if err != nil {
		return err
	}
	format := java(classpath, "kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", config)
	if output, err := format.CombinedOutput(); err != nil {
		return fmt.Errorf("format Kafka's storage: %w\n%s", err, output)
	}
	log, err := os.Create(b.logPath())
	if err != nil {
		return err
	}
	b.cmd = java(classpath, "kafka.Kafka", config)
	b.cmd.Stdout, b.cmd.Stderr = log, log
	return errors.Join(b.cmd.Start(), log.Close())
}

// configure chooses the ports and returns the path of the broker's settings.
func (b *Broker) configure() (string, error) {
	addrs, err := child.FreeAddrs(2)
	if err != nil {
		return "", err
	}
	b.addr = addrs[0]
	settings := Settings()
	maps.Copy(settings, map[string]string{
		"listeners":                "PLAINTEXT://" + b.addr + ",CONTROLLER://" + addrs[1],
		"advertised.listeners":     "PLAINTEXT://" + b.addr,
		"controller.quorum.voters": "1@" + addrs[1],
		"log.dirs":                 filepath.ToSlash(filepath.Join(b.dir, "data")),
	})
	var lines []string
	for name, value := range settings {
		lines = append(lines, name+"="+value)
	}
	path := filepath.Join(b.dir, "server.properties")
	return path, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600)
}

// java favours a quick start and little background work over peak speed.
func java(classpath string, args ...string) *exec.Cmd {
	return child.Command("java", append([]string{
		"-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classpath,
	}, args...)...)
}

// AwaitReady waits until the broker at addr hands out a transactional producer
// id, which on a new cluster takes longer than accepting connections.
func AwaitReady(ctx context.Context, addr string) error {
	for {
		err := initProducer(ctx, addr)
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

func initProducer(ctx context.Context, addr string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = new("ready"), 1000
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}
