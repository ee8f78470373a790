package harness

import (
	"crypto/rand"
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/peer/kafka"
	"github.com/ctcast/ctcast/integration/peer/registry"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 2 * time.Minute

// Env is one test's database, Kafka, registry and pipeline.
type Env struct {
	// Name is the pipeline's name and Database the database's. Both are unique,
	// since real servers are shared.
	Name, Database string
	// SourceURL, Brokers and RegistryURL are what ctcast is given, unless a
	// flag or Set says otherwise.
	SourceURL, Brokers, RegistryURL string

	// DB is connected to Database as an administrator.
	DB *sql.DB
	// Kafka produces plain records, and Admin changes topics.
	Kafka    *kgo.Client
	Admin    *kadm.Client
	Registry *sr.Client

	// Sim is nil on a real SQL Server; the Simulator option guarantees it.
	Sim *sqlsim.Server
	// Fake is nil on real Kafka; the FakeKafka option guarantees it.
	Fake *kfake.Cluster
	// Cluster is nil without the KafkaCluster option.
	Cluster *Cluster
	// Secured is nil without the SecuredKafka option.
	Secured *kafka.Secured

	t        testing.TB
	settings map[string]string
	// sharedTopics has the topic of each table that shares one.
	sharedTopics map[string]string
	variables    []string
	processes    []*Process
	decoder      decoder
}

// Option changes what New sets up.
type Option func(*options)

type options struct {
	simulator            *sqlsim.Options
	captureInterval      time.Duration
	realKafka, fakeKafka bool
	realRegistry         bool
	cluster, secured     bool
	clusterOf            *Env
	fakeOptions          []kfake.Opt
	database, collation  string
}

// Simulator is for tests that need the simulator's options or hooks. They use
// it even where a real server is at hand.
func Simulator(o sqlsim.Options) Option { return func(c *options) { c.simulator = &o } }

// SlowCapture makes the change tables lag behind the tables, as a real server's
// always do, without insisting on the simulator.
func SlowCapture() Option { return func(c *options) { c.captureInterval = 300 * time.Millisecond } }

// RealKafka uses Apache Kafka, and skips the test where that is missing.
func RealKafka() Option { return func(c *options) { c.realKafka = true } }

// RealRegistry uses Apicurio Registry, which the tests share, and skips the test where that is missing.
func RealRegistry() Option { return func(c *options) { c.realRegistry = true } }

// FakeKafka is for tests that need kfake's options or hooks.
func FakeKafka(o ...kfake.Opt) Option {
	return func(c *options) { c.fakeKafka, c.fakeOptions = true, o }
}

// DatabaseName gives the database a name of the test's choosing.
func DatabaseName(name string) Option { return func(c *options) { c.database = name } }

// Collation sets the database's collation.
func Collation(name string) Option { return func(c *options) { c.collation = name } }

// New returns an empty database without CDC, a Kafka cluster and a registry. By
// default they are the simulator and kfake; docs/internals/testing.md tells how to put
// real servers in their place.
func New(t testing.TB, opts ...Option) *Env {
	t.Helper()
	id := strings.ToLower(rand.Text()[:8])
	o := options{database: "db_" + id}
	for _, opt := range opts {
		opt(&o)
	}
	e := &Env{t: t, Name: "p" + id, Database: o.database, settings: map[string]string{
		"poll-interval":    "10ms",
		"refresh-interval": "200ms",
		// Checkups and reports would come unbidden between what a test counts or intercepts.
		"status-interval": "1h",
	}}
	e.startKafka(o)
	e.startRegistry(o)
	e.createDatabase(o)
	return e
}

func (e *Env) startKafka(o options) {
	e.t.Helper()
	var err error
	switch {
	case o.secured:
		e.shareSecured()
	case o.clusterOf != nil:
		e.shareCluster(o.clusterOf)
	case o.cluster:
		e.startCluster()
	case o.realKafka || prefersRealKafka() && !o.fakeKafka:
		e.Brokers = realKafka(e.t)
	default:
		e.Fake, err = kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1)}, o.fakeOptions...)...)
		e.must(err, "start kfake")
		e.t.Cleanup(e.Fake.Close)
		e.Brokers = e.Fake.ListenAddrs()[0]
	}
	e.Kafka, err = kgo.NewClient(e.seeds(), kgo.MetadataMinAge(10*time.Millisecond))
	e.must(err, "connect to Kafka")
	e.t.Cleanup(e.Kafka.Close)
	e.Admin = kadm.NewClient(e.Kafka)
}

func (e *Env) seeds() kgo.Opt { return kgo.SeedBrokers(strings.Split(e.Brokers, ",")...) }

func (e *Env) startRegistry(o options) {
	e.t.Helper()
	if o.realRegistry {
		e.RegistryURL = realRegistry(e.t)
	} else {
		server, err := registry.Start()
		e.must(err, "start the registry")
		e.t.Cleanup(server.Close)
		e.RegistryURL = server.URL()
	}
	var err error
	e.Registry, err = sr.NewClient(sr.URLs(e.RegistryURL))
	e.must(err, "connect to the registry")
	e.decoder = newDecoder(e.Registry)
}

// Await polls until done returns true. It fails the test if that takes minutes,
// or as soon as ctcast has failed unnoticed and no copy is left running.
func (e *Env) Await(what string, done func() bool) {
	e.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		abandoned := e.abandoned()
		switch {
		case done():
			return
		case abandoned:
			e.t.Fatalf("ctcast failed while the test waited for %s", what)
		case time.Now().After(deadline):
			e.t.Fatalf("waited %v for %s", patience, what)
		}
		time.Sleep(pause)
	}
}

// WriteFile writes a temporary file, such as one for --config, and returns its path.
func (e *Env) WriteFile(name, content string) string {
	e.t.Helper()
	path := filepath.Join(e.t.TempDir(), name)
	e.must(os.WriteFile(path, []byte(content), 0o600), "write "+name)
	return path
}

func (e *Env) must(err error, doing string) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("%s: %v", doing, err)
	}
}

func (e *Env) closeAtEnd(c io.Closer) {
	e.t.Cleanup(func() {
		if err := c.Close(); err != nil {
			e.t.Errorf("close %T: %v", c, err)
		}
	})
}
