// Package fleet_test tests files whose pipelines change while ctcast runs: entries
// with `databases`, edits of the file, and pipelines that slow down while idle.
package fleet_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const (
	orders  = "dbo.orders"
	tenants = "pipelines:\n- name: '{database}'\n  databases: [tenant*]\n"
)

// fleet is a server for tenants' databases, with a Kafka of its own and a file.
type fleet struct {
	*rig.Rig
	file string
}

func newFleet(t *testing.T, file string) *fleet {
	t.Helper()
	f := &fleet{Rig: rig.New(t, harness.Simulator(sqlsim.Options{}), harness.FakeKafka())}
	f.file = f.WriteFile("ctcast.yaml", file)
	f.Set("name", "")
	f.Set("config", f.file)
	f.Set("source", f.Sim.URL(""))
	f.Set("partitions", "1")
	f.Set("poll-interval", "50ms")
	return f
}

// save replaces the file at one stroke.
func (f *fleet) save(text string) {
	f.T.Helper()
	f.Must(os.WriteFile(f.file+".new", []byte(text), 0o600))
	f.Must(os.Rename(f.file+".new", f.file))
}

// tenant creates a database whose captured table of orders has the id 1.
func (f *fleet) tenant(database, pipeline string) *rig.Rig {
	f.T.Helper()
	r := rig.On(f.T, f.Tenant(database, pipeline))
	r.CreateWithRows(orders, 1)
	r.Capture()
	return r
}

// wantFlow adds an order, and wants it and all before it published exactly once.
func wantFlow(r *rig.Rig) {
	r.T.Helper()
	r.AwaitEvents(orders, 1)
	id := harness.Value[int](r.Env, "SELECT MAX(id) + 1 FROM "+orders)
	r.Exec("INSERT "+orders+" (id) VALUES (@p1)", id)
	if events := r.AwaitEvents(orders, id); len(events) != id {
		r.T.Fatalf("%s has the events %v, want %d", r.Database, harness.Strings(events), id)
	}
	r.WantMirror(orders)
}

func logged(p *harness.Process, message, pipeline string) (times int) {
	for line := range strings.Lines(p.Stderr()) {
		if strings.Contains(line, message) && strings.Contains(strings.TrimSpace(line)+" ", " pipeline="+pipeline+" ") {
			times++
		}
	}
	return times
}

func (f *fleet) awaitLogged(p *harness.Process, message, pipeline string) {
	f.T.Helper()
	f.Await(pipeline+" to log "+message, func() bool { return logged(p, message, pipeline) > 0 })
}

// failListingsUntil makes the server refuse to list its databases until a channel is closed.
func (f *fleet) failListingsUntil(healed <-chan struct{}) {
	f.Sim.Intercept(func(statement sqlsim.Statement) error {
		select {
		case <-healed:
		default:
			if strings.Contains(statement.Text, "source_database_id") {
				return errors.New("not now")
			}
		}
		return nil
	})
}
