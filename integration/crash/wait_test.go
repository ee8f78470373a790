package crash_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestCrashWaitGivesACutWithEveryEarlierCommit(t *testing.T) {
	r := rig.NewStreamingCrash(t)
	type call struct {
		process *harness.Process
		// earlier is the number of transactions that were committed before it.
		earlier int
		harness.Waited
	}
	var calls []*call
	begin := func() {
		earlier := len(r.Workload.Ledger())
		calls = append(calls, &call{earlier: earlier, process: r.Start("wait", "--json")})
	}
	collect := func() {
		for _, c := range calls {
			if c.Offsets == nil {
				c.Waited = r.Waited(c.process)
			}
		}
	}

	// The first kills fall inside the first transaction, which takes many batches.
	for range 2 {
		begin()
		r.KillRepeatedly(5, begin)
		running := r.Stream(rig.CatchUpFlags()...)
		collect()
		running.Kill()

		// The pipeline has published all that it can see, which is not enough.
		running = r.Stream()
		r.StopCapture()
		r.Must(r.Workload.Write(t.Context(), 5))
		begin()
		if early := r.Run("wait", "--timeout", "1500ms"); early.Code != 3 {
			t.Errorf("wait exited with %d while capture was stopped", early.Code)
		}
		running.Kill()
		r.StartCapture()
		running = r.Stream()
		for range 3 {
			begin()
			collect()
		}
		running.Kill()
	}

	history := r.Finish(r.Start("run"))
	history.Verify(t)
	for i, c := range calls {
		covered := history
		covered.Logs = map[string][]harness.Event{}
		for table, log := range history.Logs {
			covered.Logs[table] = c.Covered(log)
		}
		if err := covered.CheckPrefix(c.earlier); err != nil || !c.Consistent {
			t.Errorf("wait %d of %d, consistent=%v: %v", i+1, len(calls), c.Consistent, err)
		}
	}
}
