// Package connect runs a real Kafka Connect worker on loopback, with Debezium's
// SQL Server connector, from the jars that pom.xml and jars.txt name.
package connect

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ctcast/ctcast/integration/peer/child"
)

const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"

// Options describe a worker. Classpath and Brokers are required.
type Options struct {
	// Classpath holds the jars that .ci/install-peers gathers.
	Classpath string
	// Plugins, if set, is the directory with Debezium 1.x, which AsLegacy selects.
	Plugins string
	// Brokers is the address of a real Kafka.
	Brokers string
	// Group names the cluster and starts the names of its topics. A worker with
	// the group of an earlier one resumes its connectors. Default: a new name.
	Group string
	// Heap is the largest heap, as Java writes it. Default: 512m.
	Heap string
	// ExactlyOnce makes connectors write records and offsets in transactions.
	ExactlyOnce bool
	// FullSpeed leaves Java's compilers and collector at their defaults, for
	// benchmarks. Otherwise the worker favours a quick start.
	FullSpeed bool
	// Settings add to and replace the worker's properties. By default keys and
	// values are JSON with schemas, and offsets are flushed every second.
	Settings map[string]string
}

// Worker is a running cluster of one distributed worker.
type Worker struct {
	addr, dir, group string
	cmd              *exec.Cmd
	exited           chan struct{}
}

// Start starts a worker and waits until it takes connectors. It needs Java 17
// or later on the PATH.
func Start(ctx context.Context, o Options) (*Worker, error) {
	addrs, err := child.FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "ctcast-connect-")
	if err != nil {
		return nil, err
	}
	w := &Worker{addr: addrs[0], dir: dir, group: cmp.Or(o.Group, "connect-"+rand.Text()[:8]), exited: make(chan struct{})}
	if err := w.launch(o); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	go func() {
		_ = w.cmd.Wait() // a worker ends only by failing or being killed
		close(w.exited)
	}()
	err = w.await(ctx, "Kafka Connect to start", func() (bool, error) {
		return w.call(ctx, http.MethodGet, "/health", nil, nil) == nil, nil
	})
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Addr returns the host and port of the REST interface.
func (w *Worker) Addr() string { return w.addr }

// PID returns the id of the worker's process, in which its connectors run.
func (w *Worker) PID() int { return w.cmd.Process.Pid }

// Group returns the name of the worker's cluster.
func (w *Worker) Group() string { return w.group }

// OffsetsTopic returns the topic in which the connectors' offsets are kept.
func (w *Worker) OffsetsTopic() string { return w.group + ".offsets" }

// Log returns the warnings and errors that the worker has printed.
func (w *Worker) Log() string {
	log, err := os.ReadFile(w.logPath())
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Kill ends the worker and its connectors with SIGKILL, and waits for that.
func (w *Worker) Kill() error {
	if err := w.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-w.exited
	return nil
}

// Close kills the worker, if it still runs, and removes its files.
func (w *Worker) Close() error { return errors.Join(w.Kill(), os.RemoveAll(w.dir)) }

func (w *Worker) logPath() string { return filepath.Join(w.dir, "worker.log") }

func (w *Worker) launch(o Options) error {
	var lines []string
	for name, value := range w.settings(o) {
		lines = append(lines, name+"="+value)
	}
	config := filepath.Join(w.dir, "worker.properties")
	if err := os.WriteFile(config, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		return err
	}
	log, err := os.Create(w.logPath())
	if err != nil {
		return err
	}
	args := []string{
		"-Xmx" + cmp.Or(o.Heap, "512m"), "-XX:-UsePerfData", "-Duser.timezone=UTC",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.clients=error",
	}
	if !o.FullSpeed {
		args = append(args, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmn128m")
	}
	w.cmd = child.Command("java", append(args, "-cp", o.Classpath, "org.apache.kafka.connect.cli.ConnectDistributed", config)...)
	w.cmd.Stdout, w.cmd.Stderr = log, log
	return errors.Join(w.cmd.Start(), log.Close())
}

func (w *Worker) settings(o Options) map[string]string {
	settings := map[string]string{
		"bootstrap.servers":                 o.Brokers,
		"group.id":                          w.group,
		"listeners":                         "http://" + w.addr,
		"plugin.discovery":                  "service_load",
		"key.converter":                     jsonConverter,
		"value.converter":                   jsonConverter,
		"config.storage.topic":              w.group + ".configs",
		"config.storage.replication.factor": "1",
		"offset.storage.topic":              w.OffsetsTopic(),
		"offset.storage.partitions":         "1",
		"offset.storage.replication.factor": "1",
		"offset.flush.interval.ms":          "1000",
		"status.storage.topic":              w.group + ".status",
		"status.storage.partitions":         "1",
		"status.storage.replication.factor": "1",
		"scheduled.rebalance.max.delay.ms":  "0",
		// The worker reads its own topics to their ends at every step, and each read waits this long.
		"fetch.max.wait.ms": "50",
	}
	if o.Plugins != "" {
		settings["plugin.path"] = o.Plugins
	}
	if o.ExactlyOnce {
		settings["exactly.once.source.support"] = "enabled"
	}
	maps.Copy(settings, o.Settings)
	return settings
}

// await polls until done says so or fails, the worker exits or ctx ends.
func (w *Worker) await(ctx context.Context, what string, done func() (bool, error)) error {
	for {
		finished, err := done()
		if err == nil && !finished {
			select {
			case <-w.exited:
				err = errors.New("the worker has exited")
			case <-ctx.Done():
				err = ctx.Err()
			case <-time.After(100 * time.Millisecond):
				continue
			}
		}
		if err != nil {
			return fmt.Errorf("wait for %s: %w; the worker's log:\n%s", what, err, w.Log())
		}
		return nil
	}
}
