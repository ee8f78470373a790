package rig

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
)

// SkipChanges runs a script, and moves the position of some tables past its changes, so
// that their topics become wrong. The pipeline must be stopped.
func SkipChanges(env *harness.Env, script string, tables ...string) {
	env.Exec(script)
	env.Capture()
	env.MustRun(append([]string{"offsets", "set", "--to", "now", "--wait", "0"}, tables...)...)
}

// Queue runs a command such as `ctcast snapshot` while no pipeline runs, and checks
// that its request is queued.
func (r *Rig) Queue(args ...string) {
	r.T.Helper()
	r.WantText(r.MustRun(append(args, "--wait", "1ms")...).Stdout, "queued")
}

// Request runs a command such as `ctcast snapshot`, and checks that the running
// pipeline carries it out.
func (r *Rig) Request(args ...string) {
	r.T.Helper()
	r.WantText(r.MustRun(args...).Stdout, "carried out")
}

// RunUntilHeld is CatchUpWithHold, and checks that the reason has each of the texts.
func (r *Rig) RunUntilHeld(table string, texts ...string) {
	r.T.Helper()
	r.WantText(r.CatchUpWithHold(table), texts...)
}

// Configure gives later processes the settings of one table, such as "{hash: [name]}".
// It replaces any earlier file of settings.
func (r *Rig) Configure(table, settings string) {
	r.T.Helper()
	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("table-settings:\n  %q: %s\n", table, settings)))
}

// CatchUpWithHold runs ctcast until it has caught up. It checks that the table is held
// and the exit code is 3, and returns the hold's reason.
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

// RunUntilCommit starts ctcast and lets its commits through until the stored state is
// as wanted. It keeps the next commit back until release decides its fate.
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
