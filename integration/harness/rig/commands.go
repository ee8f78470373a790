package rig

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
)

// SkipChanges makes changes that the pipeline, which must be stopped, will skip.
func SkipChanges(env *harness.Env, script string, tables ...string) {
	env.Exec(script)
	env.Capture()
	env.MustRun(append([]string{"offsets", "set", "--to", "now", "--wait", "0"}, tables...)...)
}

// SetTable gives later processes one table's settings, as YAML between braces.
func (r *Rig) SetTable(table, settings string) {
	r.T.Helper()
	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("table-settings:\n  %s: {%s}\n", table, settings)))
}

// Queue sends a request while no pipeline runs.
func (r *Rig) Queue(args ...string) {
	r.T.Helper()
	r.WantText(r.MustRun(append(args, "--wait", "1ms")...).Stdout, "queued")
}

// Request sends a request to a running pipeline.
func (r *Rig) Request(args ...string) {
	r.T.Helper()
	r.WantText(r.MustRun(args...).Stdout, "carried out")
}

// RunUntilHeld wants a run to end with exit code 3 and a hold on the table
// whose reason has each of the texts.
func (r *Rig) RunUntilHeld(table string, texts ...string) {
	r.T.Helper()
	r.Capture()
	r.Start("run", "--until-caught-up").WantExit(3, table)
	r.WantText(r.TableState(table).Text("hold.reason"), texts...)
}

// Configure gives later processes a table's settings, as a YAML flow mapping.
func (r *Rig) Configure(table, settings string) {
	r.T.Helper()
	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("table-settings:\n  %q: %s\n", table, settings)))
}

// CatchUpWithHold runs to the end although a table is held, and returns the reason.
func (r *Rig) CatchUpWithHold(table string, flags ...string) string {
	r.T.Helper()
	r.Capture()
	r.Start(append([]string{"run", "--until-caught-up"}, flags...)...).WantExit(3, table)
	reason := r.Offsets().Tables[table].Text("hold.reason")
	if reason == "" {
		r.T.Fatalf("%s is not held", table)
	}
	return reason
}

// RunUntilCommit starts ctcast and lets its commits through until the state is
// as wanted. The next one waits for the fate that is passed to release.
func (r *Rig) RunUntilCommit(wanted func(harness.Offsets) bool, flags ...string) (p *harness.Process, release func(harness.Fate)) {
	r.T.Helper()
	r.Capture()
	proxy, commits := r.ProxyKafka(), make(chan chan harness.Fate, 1)
	proxy.OnRequest(func(key kmsg.Key) harness.Fate {
		if key != kmsg.EndTxn {
			return harness.Deliver
		}
		verdict := make(chan harness.Fate, 1)
		for asking := commits; ; asking = nil {
			select {
			case asking <- verdict:
			case fate := <-verdict:
				return fate
			case <-r.T.Context().Done():
				return harness.LoseRequest
			}
		}
	})
	// Batches that shared a commit could pass the wanted state.
	p = r.Start(append([]string{"run", "--brokers", proxy.URL, "--batches-per-commit", "1"}, flags...)...)
	var verdict chan harness.Fate
	r.Await("the commit to stop at", func() bool {
		select {
		case verdict = <-commits:
		default:
			return false
		}
		if wanted(r.SettledOffsets()) {
			return true
		}
		verdict <- harness.Deliver
		return false
	})
	return p, func(fate harness.Fate) {
		proxy.OnRequest(nil)
		verdict <- fate
	}
}

// KillAfterEvents kills ctcast in the commit that follows the nth event of one source transaction.
func (r *Rig) KillAfterEvents(n int64, flags ...string) {
	r.T.Helper()
	p, release := r.RunUntilCommit(func(state harness.Offsets) bool { return state.Pipeline.Int("counts.total") >= n }, flags...)
	p.Kill()
	release(harness.LoseRequest)
}
