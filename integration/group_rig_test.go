package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

// fleetRig is several pipelines on real Kafka, and one file that lists them.
// Its Env is the first pipeline's, and starts the copies.
type fleetRig struct {
	*harness.Env
	t         testing.TB
	pipelines []*listedPipeline
}

// listedPipeline has a database, a registry and a workload of its own.
type listedPipeline struct {
	*harness.Env
	workload    *ledger.Workload
	stopWriting func() error
}

func newFleetRig(t testing.TB, pipelines int) *fleetRig {
	t.Helper()
	r := &fleetRig{t: t}
	file := "snapshot: never\npartitions: 2\npipelines:\n"
	for i := range pipelines {
		p := &listedPipeline{Env: harness.New(t, harness.RealKafka())}
		var err error
		p.workload, err = ledger.Create(t.Context(), p.DB, uint64(i+1), crashBatchRows)
		r.must(err)
		for _, table := range ledger.Tables() {
			p.EnableCDC(table)
		}
		p.Capture()
		file += fmt.Sprintf("- {name: %s, source: '%s', registry: '%s'}\n", p.Name, p.SourceURL, p.RegistryURL)
		r.pipelines = append(r.pipelines, p)
	}
	r.Env = r.pipelines[0].Env
	r.Set("name", "")
	r.Set("config", r.WriteFile("ctcast.yaml", file))
	return r
}

func (r *fleetRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// join starts a copy in the group, with the least timeout that brokers take by default.
func (r *fleetRig) join(flags ...string) *harness.Process {
	r.t.Helper()
	return r.Start(append([]string{"run", "--group", r.Name, "--group-timeout", "6s"}, flags...)...)
}

// logged counts a copy's log lines with a message about a pipeline.
func (p *listedPipeline) logged(process *harness.Process, message string) (n int) {
	for line := range strings.Lines(process.Stderr()) {
		if strings.Contains(line, message) && strings.Contains(line, "pipeline="+p.Name) {
			n++
		}
	}
	return n
}

// runsOn goes by the last thing that a copy has said of the pipeline.
func (p *listedPipeline) runsOn(process *harness.Process) (runs bool) {
	for line := range strings.Lines(process.Stderr()) {
		for message, running := range map[string]bool{"pipeline started": true, "pipeline released": false, "another copy took": false, "pipeline failed": false} {
			if strings.Contains(line, message) && strings.Contains(line, "pipeline="+p.Name) {
				runs = running
			}
		}
	}
	return runs
}

// awaitShares waits until each pipeline runs on just one of the copies, evenly.
func (r *fleetRig) awaitShares(copies ...*harness.Process) {
	r.t.Helper()
	r.Await(fmt.Sprintf("%d copies to share the pipelines", len(copies)), func() bool {
		loads := make([]int, len(copies))
		for _, p := range r.pipelines {
			runners := 0
			for i, c := range copies {
				if p.runsOn(c) {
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

// startWriting waits until the pipeline owes every later change.
func (r *fleetRig) startWriting(p *listedPipeline) {
	r.t.Helper()
	for _, table := range ledger.Tables() {
		p.AwaitTable(table, "a position", func(record harness.JSON) bool { return !record.Has("unstarted") })
	}
	r.must(p.workload.Fill(r.t.Context()))
	p.stopWriting = p.workload.Start(r.t.Context(), 100*time.Millisecond)
	r.t.Cleanup(func() { _ = p.stopWriting() }) // verify reports the error
}

func (r *fleetRig) awaitFlow() {
	r.t.Helper()
	for _, p := range r.pipelines {
		p.AwaitCaughtUp()
	}
}

// verify ends the writes, lets the copies publish them all and stop, and runs the checkers.
func (r *fleetRig) verify(copies ...*harness.Process) {
	r.t.Helper()
	for _, p := range r.pipelines {
		r.must(p.stopWriting())
	}
	r.awaitFlow()
	for _, c := range copies {
		c.Stop()
	}
	for _, p := range r.pipelines {
		ledger.Observe(r.t, p.Env, p.workload, crashBatchRows).Verify(r.t)
	}
}
