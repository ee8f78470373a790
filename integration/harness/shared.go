package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/peer/apicurio"
	"github.com/ctcast/ctcast/integration/peer/containers"
	"github.com/ctcast/ctcast/integration/peer/kafka"
)

// The environment variables that choose what the tests run against.
const (
	sqlServerVariable     = "CTCAST_TEST_SQLSERVER"
	containersVariable    = "CTCAST_TEST_CONTAINERS"
	classpathVariable     = "CTCAST_TEST_KAFKA_CLASSPATH"
	realKafkaVariable     = "CTCAST_TEST_REAL_KAFKA"
	legacyPluginsVariable = "CTCAST_TEST_DEBEZIUM1_PLUGINS"
	connectVariable       = "CTCAST_TEST_CONNECT_CLASSPATH"
	apicurioVariable      = "CTCAST_TEST_APICURIO_JAR"
	pythonVariable        = "CTCAST_TEST_PYTHON"
	binaryVariable        = "CTCAST_TEST_BINARY"
	cacheVariable         = "CTCAST_TEST_CACHE"
	requireVariable       = "CTCAST_TEST_REQUIRE_PEERS"
)

const startTimeout = 10 * time.Minute

// resource is something costly that the tests share: a server or a built program.
type resource interface {
	Addr() string
	Close() error
}

// resources maps a name to the func() (resource, error) that makes it once.
var resources sync.Map

// Main runs the tests, releases what they shared, and returns the exit code.
func Main(m *testing.M) int {
	code := m.Run()
	for name, once := range resources.Range {
		if r, err := once.(func() (resource, error))(); err == nil {
			if err := r.Close(); err != nil {
				fmt.Fprintf(os.Stderr, "release %s: %v\n", name, err)
				code = 1
			}
		}
	}
	return code
}

// share returns the address of a resource, and starts it on first use.
func share[R resource](t testing.TB, name string, start func(context.Context) (R, error)) string {
	t.Helper()
	return shareResource(t, name, start).Addr()
}

func shareResource[R resource](t testing.TB, name string, start func(context.Context) (R, error)) R {
	t.Helper()
	once, _ := resources.LoadOrStore(name, sync.OnceValues(func() (resource, error) {
		ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
		defer cancel()
		return start(ctx)
	}))
	r, err := once.(func() (resource, error))()
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return r.(R)
}

func inContainers() bool { return os.Getenv(containersVariable) != "" }

// prefersRealKafka reports whether Apache Kafka takes the place of kfake wherever it can.
func prefersRealKafka() bool { return inContainers() || os.Getenv(realKafkaVariable) != "" }

// realSQLServer returns an administrator's URL, or "" if there is no real server.
func realSQLServer(t testing.TB) string {
	t.Helper()
	if address := os.Getenv(sqlServerVariable); address != "" || !inContainers() {
		return address
	}
	return share(t, "SQL Server container", containers.SQLServer)
}

func realKafka(t testing.TB) string {
	t.Helper()
	if inContainers() {
		return share(t, "Kafka container", containers.Kafka)
	}
	classpath := peerVariable(t, classpathVariable, "Apache Kafka")
	return share(t, "Apache Kafka", func(ctx context.Context) (*kafka.Broker, error) {
		return kafka.Start(ctx, classpath)
	})
}

func realRegistry(t testing.TB) string {
	t.Helper()
	jar := peerVariable(t, apicurioVariable, "Apicurio Registry")
	return share(t, "Apicurio Registry", func(ctx context.Context) (*apicurio.Server, error) {
		return apicurio.Start(ctx, jar)
	})
}

// Python returns the path of an interpreter that has confluent-kafka and fastavro.
func Python(t testing.TB) string {
	t.Helper()
	return peerVariable(t, pythonVariable, "Python with confluent-kafka")
}

// Maven returns the path of mvn. As Maven downloads what it lacks, it counts as
// missing until the other peers have been installed too.
func Maven(t testing.TB) string {
	t.Helper()
	peerVariable(t, classpathVariable, "Maven with Kafka's jars")
	return Program(t, "mvn")
}

// Program returns the path of a peer on the PATH, such as java or tsql.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name, "it is not on the PATH")
	}
	return path
}

func peerVariable(t testing.TB, variable, peer string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		missing(t, peer, variable+" is not set")
	}
	return value
}

// NeedProgram skips a test unless a program is on the PATH.
func NeedProgram(t testing.TB, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		missing(t, name, "it is not on the PATH")
	}
}

// missing skips the test, or fails it where every peer should be present.
func missing(t testing.TB, peer, why string) {
	t.Helper()
	reason := fmt.Sprintf(`needs %s, but %s; run: eval "$(.ci/install-peers)"`, peer, why)
	if os.Getenv(requireVariable) != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
