package torture_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	rigs "github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/ledger"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

const (
	// timeout is ctcast's for the group, a transaction and the source. It is
	// short, so that many faults can outlast it.
	timeout = 3 * time.Second
	// batchRows is less than the workload's largest transactions.
	batchRows, largeRows = 100, 40
	// leastBatchBytes is the size up to which a source transaction stays whole, however often Kafka times out.
	leastBatchBytes = 64 << 10
	captureLag      = 100 * time.Millisecond
	writePause      = 70 * time.Millisecond
	login, password = "ctcast", "T0rture-passw0rd"
)

// rig is two pipelines, shared by two copies. Two tables of each are in one topic,
// and one of those has a filter. Its Env starts the processes.
type rig struct {
	*harness.Env
	t         *testing.T
	pipelines [2]*pipeline
	copies    [2]*member
	// settingsFile is read by each process as it starts.
	settingsFile string
}

// member is a copy's place, which a new process fills when one has ended.
type member struct {
	*harness.Process
	// mayExit is set from a signal until the next start.
	mayExit bool
}

// pipeline has a server, a registry and a workload of its own.
type pipeline struct {
	*harness.Env
	source, registry *harness.Proxy
	workload         *ledger.Workload
	stopWriting      func() error
	outbox           *rigs.Outbox
	watch            *watch
	tables           []*table
	// where is the filter that the settings now give its filtered table.
	where string
	// traps holds a *trap for each fault that waits for one of ctcast's statements.
	traps sync.Map
}

type table struct {
	name string
	// keys are those of its first rows, as they are in the topic.
	keys     [][]byte
	switches int
	// overtaken is set while a gap is to be expected.
	overtaken bool
	// lost has the steps that cleanup took and ctcast reported, in so many gaps.
	lost   map[ledger.Step]bool
	gaps   int
	leaves []*leave
}

func newRig(t *testing.T, seed uint64) *rig {
	t.Helper()
	lagging := harness.Simulator(sqlsim.Options{CaptureInterval: captureLag})
	r := &rig{t: t, Env: harness.New(t, lagging, harness.KafkaCluster())}
	r.settingsFile = r.WriteFile("ctcast.yaml", "")
	for i, env := range []*harness.Env{r.Env, harness.New(t, lagging, harness.SameCluster(r.Env))} {
		r.pipelines[i] = r.newPipeline(env, 2*seed+uint64(i))
	}
	r.writeSettings()
	for name, value := range map[string]string{
		"name": "", "config": r.settingsFile, "snapshot": "never", "partitions": "3",
		"batch-rows": strconv.Itoa(batchRows), "batches-per-commit": "3", "chunk-rows": "60",
		"poll-interval": "40ms", "refresh-interval": "500ms", "status-interval": "2s",
		"transaction-timeout": timeout.String(), "source-timeout": timeout.String(),
	} {
		r.Set(name, value)
	}
	for i := range r.copies {
		r.copies[i] = &member{}
		r.start(r.copies[i])
	}
	for _, p := range r.pipelines {
		r.startWriting(p)
	}
	return r
}

// writeSettings replaces the file at once, as a process may be starting.
func (r *rig) writeSettings() {
	const entry = `
- name: %[1]s
  source: %[2]q
  registry: %[3]q
  table-settings:
    %[4]s: {topic: %[6]s, shared-topic: true, where: %[7]q}
    %[5]s: {topic: %[6]s, shared-topic: true}
    %[8]s: %[9]s`
	text := "pipelines:"
	for _, p := range r.pipelines {
		source, err := url.Parse(p.source.URL)
		r.must(err)
		source.User = url.UserPassword(login, password)
		text += fmt.Sprintf(entry, p.Name, source, p.registry.URL, filtered, ledger.Bulk, p.Topic(filtered), p.where, rigs.OutboxTable, p.outbox.Settings())
	}
	r.must(os.Rename(r.WriteFile("next.yaml", text), r.settingsFile))
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) newPipeline(env *harness.Env, seed uint64) *pipeline {
	p := &pipeline{Env: env, source: env.ProxySource(), registry: env.ProxyRegistry(), where: ledger.LowNote}
	p.ShareTopic(r.Name+".shared", filtered, ledger.Bulk)
	var err error
	p.workload, err = ledger.Create(r.t.Context(), p.DB, seed, largeRows)
	r.must(err)
	for _, name := range ledger.Tables() {
		p.EnableCDC(name)
		p.tables = append(p.tables, &table{name: name, lost: map[ledger.Step]bool{}})
	}
	p.outbox = rigs.NewOutbox(r.t, env, seed)
	p.Exec(fmt.Sprintf(`CREATE LOGIN %[1]s WITH PASSWORD = '%s'; CREATE USER %[1]s FOR LOGIN %[1]s;
		ALTER ROLE db_datareader ADD MEMBER %[1]s; GRANT VIEW DATABASE STATE TO %[1]s`, login, password))
	p.Capture()
	p.Sim.Intercept(p.springTraps)
	return p
}

func (r *rig) start(c *member) {
	c.Process, c.mayExit = r.Start("run", "--group", r.Name, "--group-timeout", timeout.String()), false
}

// startWriting waits until the pipeline owes every later change.
func (r *rig) startWriting(p *pipeline) {
	for _, t := range p.tables {
		p.AwaitTable(t.name, "a position", func(record harness.JSON) bool { return !record.Has("unstarted") })
	}
	p.AwaitTable(rigs.OutboxTable, "a position", func(record harness.JSON) bool { return !record.Has("unstarted") })
	p.watch = startWatch(r.t, p.Env)
	r.must(p.workload.Fill(r.t.Context()))
	p.AwaitCaughtUp()
	for _, t := range p.tables {
		for _, event := range p.TableLog(t.name) {
			t.keys = append(t.keys, event.Record.Key)
		}
	}
	stopped, result := make(chan struct{}), make(chan error, 1)
	go func() { result <- p.write(r.t.Context(), stopped) }()
	p.stopWriting = sync.OnceValue(func() error {
		close(stopped)
		return <-result
	})
	r.t.Cleanup(func() { _ = p.stopWriting() }) // settle reports the error
}

// write slows down while the pipeline stands still or a table is catching up, so that
// a slow machine does not fall ever further behind.
func (p *pipeline) write(ctx context.Context, stopped <-chan struct{}) error {
	for turn := 0; ; turn++ {
		pause := writePause
		if !p.watch.workingSince(time.Time{}) || p.watch.isCatchingUp() {
			pause *= 4
		}
		select {
		case <-stopped:
			return nil
		case <-time.After(pause):
		}
		if err := p.workload.Write(ctx, 1); err != nil {
			return err
		}
		const turnsPerMessage = 4
		if turn%turnsPerMessage != 0 {
			continue
		}
		if err := p.outbox.Send(ctx); err != nil {
			return err
		}
	}
}

// runs goes by the last thing that the copy has said of the pipeline.
func (c *member) runs(p *pipeline) (runs bool) {
	for line := range strings.Lines(c.Stderr()) {
		for message, running := range map[string]bool{"pipeline started": true, "pipeline released": false, "another process took": false, "pipeline failed": false} {
			if strings.Contains(line, message) && strings.Contains(line, "pipeline="+p.Name) {
				runs = running
			}
		}
	}
	return runs
}

// checkHealth fails the test for what no fault excuses.
func (r *rig) checkHealth() {
	for _, c := range r.copies {
		if !c.mayExit && !c.Running() {
			r.t.Fatalf("a copy exited by itself, with code %d", c.Wait().Code)
		}
	}
	for _, p := range r.pipelines {
		r.must(p.watch.failure())
		for _, t := range p.tables {
			if record := p.watch.table(t.name); record.Has("hold.gap") && !t.overtaken {
				r.t.Fatalf("%s reports a gap in %s, where there is none: %s", p.Name, t.name, record.Text("hold.reason"))
			}
		}
	}
}
