package outbox_test

import (
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestOldRowsAreSentOnceAndBeforeNewOnes(t *testing.T) {
	r := rig.New(t, harness.SlowCapture())
	outbox := rig.NewOutbox(t, r.Env, 1)
	outbox.KeepsRows = true
	outbox.MustSend(40)
	r.Capture()
	r.Configure(table, fmt.Sprintf("{outbox: {topic: '%s{route}', old-rows: true}}", outbox.Prefix))
	r.Set("chunk-rows", "10")
	first, release := r.RunUntilCommit(func(state harness.Offsets) bool { return state.Tables[table].Int("load.rows") > 0 }, "--snapshot-rate", "100")
	first.Kill()
	release(harness.LoseRequest)
	if !r.TableState(table).Has("load") {
		t.Fatal("the load ended before the kill")
	}
	// These rows are seen by both the load and the stream, the last of them before capture has them.
	outbox.MustSend(5)
	second := r.Start("run")
	outbox.MustSend(15)
	r.AwaitTable(table, "the end of the load", func(record harness.JSON) bool { return !record.Has("load") })
	r.Request("snapshot", table)
	r.AwaitCaughtUp()
	second.Stop()
	outbox.Verify()
}

func TestAnOldRowWithABadRouteWaitsUntilItIsCorrected(t *testing.T) {
	r := outbox{rig.New(t, harness.FakeKafka())}
	r.Exec("CREATE TABLE dbo.outbox (" + rig.OutboxColumns + ")")
	r.send(1, "order", "a")
	r.send(2, r.Name+".requests", "a")
	r.send(3, nil, "a")
	r.EnableCDC(table)
	r.Set("chunk-rows", "1")
	r.Configure(table, "{outbox: {topic: '{route}', old-rows: true}}")
	reason := r.CatchUpWithHold(table)
	r.WantText(reason, "an old row cannot be sent", "the pipeline's requests")
	r.Exec("UPDATE dbo.outbox SET aggregatetype = 'order' WHERE id = 2")
	r.followRemedy(reason)
	r.RunUntilHeld(table, "an old row cannot be sent", "NULL or empty")
	r.Exec("DELETE dbo.outbox WHERE id = 3")
	r.send(4, "order", "a")
	r.CatchUp()
	r.wantIDs("order", "1", "2", "4")
}
