package drift_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestWaitOutlastsARestartOfTheBrokerAndTheLossOfItsRequest(t *testing.T) {
	const table = "dbo.t"
	w := &world{t: t}
	w.startServers(false)
	r := rig.On(t, w.Env)
	r.CreateWithRows(table, 1)
	r.CatchUp()
	restartBroker := func() { w.broker.restart(func(string) {}) }
	deleteRequests := func() { r.DeleteTopic(r.Name + ".requests") }
	for i, step := range []struct{ before, during func() }{
		{func() {}, restartBroker},
		{func() {}, deleteRequests},
		{deleteRequests, restartBroker},
	} {
		rows := i + 2
		r.InsertIDs(table, rows, rows)
		step.before()
		waiting := r.Start("wait", "--json", "--log-level", "debug")
		waiting.AwaitOutput("still waiting")
		step.during()
		running := r.Stream()
		if covered := r.Waited(waiting).Covered(r.TableLog(table)); len(covered) != rows {
			t.Errorf("wait covers %v, want %d events", covered, rows)
		}
		running.Stop()
	}
}
