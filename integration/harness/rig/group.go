package rig

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

// Group is several pipelines on real Kafka, and one file that lists them.
// Its Env is the first pipeline's, and starts the copies.
type Group struct {
	*Rig
	Pipelines []*GroupPipeline
}

// GroupPipeline has a database, a registry and a workload of its own.
type GroupPipeline struct {
	*harness.Env
	workload    *ledger.Workload
	stopWriting func() error
}

// NewGroup creates some pipelines and the file that lists them. It starts no copy.
func NewGroup(t testing.TB, pipelines int) *Group {
	t.Helper()
	r := &Group{Rig: &Rig{T: t}}
	file := "snapshot: never\npartitions: 2\npipelines:\n"
	for i := range pipelines {
		p := &GroupPipeline{Env: harness.New(t, harness.RealKafka())}
		var err error
		p.workload, err = ledger.Create(t.Context(), p.DB, uint64(i+1), workloadBatchRows)
		r.Must(err)
		for _, table := range ledger.Tables() {
			p.EnableCDC(table)
		}
		p.Capture()
		file += fmt.Sprintf("- {name: %s, source: '%s', registry: '%s'}\n", p.Name, p.SourceURL, p.RegistryURL)
		r.Pipelines = append(r.Pipelines, p)
	}
	r.Env = r.Pipelines[0].Env
	r.Set("name", "")
	r.Set("config", r.WriteFile("ctcast.yaml", file))
	return r
}

// Join starts a copy in the group, with the least timeout that brokers take by default.
func (r *Group) Join(flags ...string) *harness.Process {
	r.T.Helper()
	return r.Start(append([]string{"run", "--group", r.Name, "--group-timeout", "6s"}, flags...)...)
}

// Logged counts a copy's log lines with a message about a pipeline.
func (p *GroupPipeline) Logged(process *harness.Process, message string) (n int) {
	for line := range strings.Lines(process.Stderr()) {
		if strings.Contains(line, message) && strings.Contains(line, "pipeline="+p.Name) {
			n++
		}
	}
	return n
}

// RunsOn reports whether a copy runs the pipeline, going by the copy's log.
func (p *GroupPipeline) RunsOn(process *harness.Process) (runs bool) {
	for line := range strings.Lines(process.Stderr()) {
		for message, running := range map[string]bool{"pipeline started": true, "pipeline released": false, "another process took": false, "pipeline failed": false} {
			if strings.Contains(line, message) && strings.Contains(line, "pipeline="+p.Name) {
				runs = running
			}
		}
	}
	return runs
}

// AwaitShares waits until each pipeline runs on just one of the copies, evenly.
func (r *Group) AwaitShares(copies ...*harness.Process) {
	r.T.Helper()
	r.Await(fmt.Sprintf("%d copies to share the pipelines", len(copies)), func() bool {
		loads := make([]int, len(copies))
		for _, p := range r.Pipelines {
			runners := 0
			for i, c := range copies {
				if p.RunsOn(c) {
					runners++
					loads[i]++
				}
			}
			if runners != 1 {
				return false
			}
		}
		return slices.Max(loads)-slices.Min(loads) <= 1
	})
}

// StartWriting starts a pipeline's workload, once each of its tables has a position and
// so must get every change.
func (r *Group) StartWriting(p *GroupPipeline) {
	r.T.Helper()
	for _, table := range ledger.Tables() {
		p.AwaitTable(table, "a position", func(record harness.JSON) bool { return !record.Has("unstarted") })
	}
	r.Must(p.workload.Fill(r.T.Context()))
	p.stopWriting = p.workload.Start(r.T.Context(), 100*time.Millisecond)
	r.T.Cleanup(func() { _ = p.stopWriting() }) // Verify reports the error
}

// AwaitFlow waits until every pipeline has caught up.
func (r *Group) AwaitFlow() {
	r.T.Helper()
	for _, p := range r.Pipelines {
		p.AwaitCaughtUp()
	}
}

// Verify ends the writes, lets the copies publish them all and stop, and runs the checkers.
func (r *Group) Verify(copies ...*harness.Process) {
	r.T.Helper()
	for _, p := range r.Pipelines {
		r.Must(p.stopWriting())
	}
	r.AwaitFlow()
	for _, c := range copies {
		c.Stop()
	}
	for _, p := range r.Pipelines {
		ledger.Observe(r.T, p.Env, p.workload, workloadBatchRows).Verify(r.T)
	}
}
