package crash_test

import (
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestCrashKillsSendEachMessageOnceAndInOrder(t *testing.T) {
	r := rig.NewCrash(t)
	outbox := rig.NewOutbox(t, r.Env, r.Seed)
	r.Configure(rig.OutboxTable, outbox.Settings())
	r.Stream().Stop()
	stop := outbox.KeepSending(20 * time.Millisecond)
	r.KillRepeatedly(30, func() {})
	r.WantKills(30)
	stop()
	r.PublishAll()
	outbox.Verify()
	aborted := 0
	for _, topic := range outbox.Topics() {
		aborted += len(r.UncommittedRecords(topic)) - len(r.Records(topic))
	}
	t.Logf("%d aborted messages", aborted)
	if aborted <= 0 {
		t.Error("no kill cost a message")
	}
}
