package outbox_test

import (
	"fmt"
	"testing"
	"time"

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
	// Rows that are inserted meanwhile are seen by both the load and the stream.
	stop := outbox.KeepSending(50 * time.Millisecond)
	first := r.Start("run", "--snapshot-rate", "100")
	r.AwaitTable(table, "some old rows", func(record harness.JSON) bool { return record.Int("load.rows") > 0 })
	first.Kill()
	second := r.Start("run")
	r.AwaitTable(table, "the end of the load", func(record harness.JSON) bool { return !record.Has("load") })
	stop()
	r.Request("snapshot", table)
	r.AwaitCaughtUp()
	second.Stop()
	outbox.Verify()
}
