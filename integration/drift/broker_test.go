package drift_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/kafka"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// broker is a Kafka broker whose files can be changed while it is down.
type broker interface {
	// backUp copies its files to a new directory.
	backUp() string
	// restart calls change with the directory of its files, while it is down.
	restart(change func(dir string))
	partitionDir(topic string, partition int32) string
}

func (w *world) startServers(realKafka bool) {
	t := w.t
	t.Helper()
	simulator := harness.Simulator(sqlsim.Options{})
	if realKafka {
		w.Env = harness.New(t, simulator, harness.FakeKafka())
		w.broker = &realBroker{Broker: w.UseOwnBroker(), t: t, world: w}
		reconnect(t, w.Env)
		return
	}
	b := newFakeBroker(t)
	b.env = harness.New(t, simulator, harness.FakeKafka(b.options()...))
	t.Cleanup(func() { b.env.Fake.Close() })
	reconnect(t, b.env)
	w.Env, w.broker = b.env, b
}

// fakeBroker keeps its socket open while it is down, so that nothing else gets the port.
type fakeBroker struct {
	t      *testing.T
	env    *harness.Env
	dir    string
	socket *os.File
}

func newFakeBroker(t *testing.T) *fakeBroker {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	socket, err := listener.File()
	must(t, err)
	must(t, listener.Close())
	t.Cleanup(func() { must(t, socket.Close()) })
	return &fakeBroker{t: t, dir: t.TempDir(), socket: socket}
}

func (b *fakeBroker) options() []kfake.Opt {
	listen := func(string, string) (net.Listener, error) { return net.FileListener(b.socket) }
	return []kfake.Opt{kfake.NumBrokers(1), kfake.DataDir(b.dir), kfake.ListenFn(listen)}
}

// backUp restarts kfake, whose files are complete only while it is down.
func (b *fakeBroker) backUp() (backup string) {
	b.restart(func(dir string) { backup = copyOf(b.t, dir) })
	return backup
}

func (b *fakeBroker) restart(change func(dir string)) {
	b.env.Fake.Close()
	change(b.dir)
	fake, err := kfake.NewCluster(b.options()...)
	must(b.t, err)
	b.env.Fake = fake
	reconnect(b.t, b.env)
}

func (b *fakeBroker) partitionDir(topic string, partition int32) string {
	return filepath.Join("partitions", fmt.Sprint(topic, "-", partition))
}

type realBroker struct {
	*kafka.Broker
	t     *testing.T
	world *world
}

// halt stops the broker at a moment when it owes no markers, which it could lose in a restart.
// A transaction may still be open.
func (b *realBroker) halt(stop func() error) {
	if pipeline := b.world.pipeline; pipeline.Running() {
		pipeline.Freeze()
		defer pipeline.Thaw()
	}
	must(b.t, b.AwaitMarkers(b.t.Context()))
	must(b.t, stop())
}

// backUp freezes the broker, whose files would otherwise come and go.
func (b *realBroker) backUp() string {
	b.halt(b.Freeze)
	defer func() { must(b.t, b.Thaw()) }()
	return copyOf(b.t, b.DataDir())
}

func (b *realBroker) restart(change func(dir string)) {
	b.halt(b.Kill)
	change(b.DataDir())
	must(b.t, b.Restart())
	must(b.t, kafka.AwaitReady(b.t.Context(), b.Addr()))
	reconnect(b.t, b.world.Env)
}

func (b *realBroker) partitionDir(topic string, partition int32) string {
	return fmt.Sprint(topic, "-", partition)
}

// reconnect gives the test a client that remembers no topic ids and no sequence numbers.
func reconnect(t *testing.T, env *harness.Env) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(env.Brokers), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0))
	must(t, err)
	env.Kafka.Close()
	env.Kafka, env.Admin = client, kadm.NewClient(client)
	t.Cleanup(client.Close)
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	backup := t.TempDir()
	must(t, os.CopyFS(backup, os.DirFS(dir)))
	return backup
}

func replaceDir(t *testing.T, dir, backup string) {
	t.Helper()
	must(t, os.RemoveAll(dir))
	must(t, os.CopyFS(dir, os.DirFS(backup)))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
