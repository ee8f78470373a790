// Package spark lets tests read and change Delta tables on a disk through Apache
// Spark, which is the format's reference implementation.
//
//	peer, users := spark.Start(t), spark.Table(filepath.Join(lake, "dbo", "users"))
//	peer.SQL("OPTIMIZE " + users)
//	rows := peer.SQL("SELECT * FROM " + users + " ORDER BY id")
//
// Spark is slow to start, so all tests of a package share one process, which
// runs one statement at a time.
package spark

import (
	"maps"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/ctcast/ctcast/integration/peer/child"
)

// Row holds a row's values as Spark casts them to strings, such as true, 1.50,
// 2006-01-02 and 2006-01-02 15:04:05.5. Times are in UTC. A NULL has no entry.
type Row map[string]string

// Peer is one test's use of Spark.
type Peer struct {
	t        testing.TB
	process  *process
	settings map[string]string
}

const homeVariable = "CTCAST_TEST_SPARK"

var shared = sync.OnceValues(func() (*process, error) { return startProcess(os.Getenv(homeVariable)) })

// Start skips the test where Spark is missing. It does not wait for Spark to be
// ready, so call it before the test's other work.
func Start(t testing.TB) Peer {
	t.Helper()
	child.Installed(t, homeVariable, "Spark with Delta Lake")
	process, err := shared()
	if err != nil {
		t.Fatal(err)
	}
	return Peer{t: t, process: process}
}

// Table returns the name in SQL of the Delta table in a folder.
func Table(folder string) string { return "delta.`" + strings.ReplaceAll(folder, "`", "``") + "`" }

// With returns a peer whose statements run with one more of Spark's settings.
func (p Peer) With(setting, value string) Peer {
	settings := map[string]string{}
	maps.Copy(settings, p.settings)
	settings[setting] = value
	p.settings = settings
	return p
}

// SQL runs one statement and returns its rows. It ends the test if that fails.
func (p Peer) SQL(statement string) []Row {
	p.t.Helper()
	rows, err := p.Try(statement)
	if err != nil {
		p.t.Fatalf("Spark: %s: %.3000v", statement, err)
	}
	return rows
}

// Try is SQL for a statement that may fail.
func (p Peer) Try(statement string) ([]Row, error) {
	return p.process.ask(request{SQL: statement, Settings: p.settings})
}
