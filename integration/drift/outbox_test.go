package drift_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

// outboxWorld has an outbox alone. Its messages cannot be loaded again, so an event must
// either leave each of them there once, or hold the table and say so.
type outboxWorld struct {
	*world
	outbox *rig.Outbox
	// topic is that of the first route.
	topic string
}

type outboxEvent struct {
	name   string
	happen func(outboxWorld)
	// hold is a part of the reason, if the event must hold the table.
	hold string
	// loses says that messages are gone for good, or that others have come between them.
	loses bool
}

func outboxEvents() []outboxEvent {
	return []outboxEvent{
		{name: "broker restarted", happen: func(w outboxWorld) { w.broker.restart(func(string) {}) }},
		{name: "partitions added", happen: func(w outboxWorld) {
			_, err := w.Admin.UpdatePartitions(w.t.Context(), 5, w.topic)
			w.must(err)
		}},
		{name: "columns changed and indexes rebuilt", happen: func(w outboxWorld) {
			w.Exec("ALTER TABLE dbo.outbox ALTER COLUMN aggregateid varchar(80); ALTER INDEX ALL ON dbo.outbox REBUILD; ALTER TABLE dbo.outbox ADD more int")
			rig.On(w.t, w.Env).AddInstance(rig.OutboxTable, "second")
		}},
		{name: "written by a stranger", loses: true, happen: func(w outboxWorld) {
			w.must(w.Kafka.ProduceSync(w.t.Context(), &kgo.Record{Topic: w.topic, Value: []byte("a stranger's")}).FirstErr())
		}},
		{name: "messages expired", loses: true, happen: func(w outboxWorld) {
			ends, err := w.Admin.ListEndOffsets(w.t.Context(), w.topic)
			w.must(err)
			_, err = w.Admin.DeleteRecords(w.t.Context(), ends.Offsets())
			w.must(err)
		}},
		{name: "topic deleted", hold: "was deleted", loses: true, happen: func(w outboxWorld) { w.removeTopic(w.topic) }},
		{name: "partitions restored", hold: "has lost", loses: true, happen: restoreRoute},
		{name: "offsets restored", hold: "does not know", happen: func(w outboxWorld) {
			backup := w.copyTopic(w.OffsetsTopic())
			w.sendAndStop(30)
			w.removeTopic(backup.name)
			w.createFrom(backup)
		}},
		{name: "offsets deleted, and read from the start", hold: "does not know", happen: func(w outboxWorld) {
			w.stop()
			w.removeTopic(w.OffsetsTopic())
			w.Set("from", "earliest")
		}},
		{name: "cleanup past the position", hold: "Messages may be missing", loses: true, happen: func(w outboxWorld) {
			w.stop()
			w.outbox.MustSend(5)
			w.Capture()
			w.CleanUp("dbo_outbox")
			w.Set("on-gap", "snapshot")
		}},
	}
}

func restoreRoute(w outboxWorld) {
	backup := w.broker.backUp()
	w.outbox.MustSend(20)
	w.AwaitCaughtUp()
	w.broker.restart(func(dir string) {
		for partition := range int32(2) {
			place := w.broker.partitionDir(w.topic, partition)
			w.must(os.RemoveAll(filepath.Join(dir, place)))
			w.must(os.CopyFS(filepath.Join(dir, place), os.DirFS(filepath.Join(backup, place))))
		}
	})
}

func (w outboxWorld) sendAndStop(transactions int) {
	w.outbox.MustSend(transactions)
	w.AwaitCaughtUp()
	w.stop()
}

func TestDriftLeavesEachMessageOnceOrHoldsTheOutbox(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix signals")
	}
	for i, e := range outboxEvents() {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			w := outboxWorld{world: &world{t: t}}
			w.startServers(false)
			w.outbox = rig.NewOutbox(t, w.Env, uint64(i))
			w.topic = w.outbox.Prefix + "route0"
			rig.On(t, w.Env).Configure(rig.OutboxTable, w.outbox.Settings())
			w.Set("partitions", "2")
			w.pipeline = w.Stream()
			w.outbox.MustSend(10)
			w.AwaitCaughtUp()
			e.happen(w)
			w.undergoOutboxEvent(e)
		})
	}
}

func (w outboxWorld) undergoOutboxEvent(e outboxEvent) {
	if !w.pipeline.Running() {
		w.pipeline = w.Start("run")
	}
	w.outbox.MustSend(10)
	// Each route that the state has forgotten may hold the table in its turn.
	for holds, held := 0, e.hold != ""; held; holds++ {
		const mostHolds = 10
		reason := w.AwaitHold(rig.OutboxTable)
		commands := printedCommand.FindAllStringSubmatch(reason, -1)
		if !strings.Contains(reason, e.hold) || len(commands) == 0 || holds == mostHolds {
			w.t.Fatalf("it is held because %s", reason)
		}
		w.MustRun(append(strings.Fields(strings.ReplaceAll(commands[len(commands)-1][1], "'", "")), "--wait", "2m")...)
		w.AwaitCaughtUp()
		held = w.Offsets().Tables[rig.OutboxTable].Has("hold")
	}
	w.AwaitCaughtUp()
	w.Exec("INSERT dbo.outbox (id, aggregatetype, aggregateid) VALUES (-1, 'last', 'key')")
	w.AwaitCaughtUp()
	if record := w.Offsets().Tables[rig.OutboxTable]; record.Has("hold") || len(w.Records(w.outbox.Prefix+"last")) != 1 {
		w.t.Fatalf("it does not flow: %v", record)
	}
	if e.hold == "" && strings.Contains(w.pipeline.Stderr(), "table is held") {
		w.t.Errorf("it was held for nothing:\n%s", w.pipeline.Stderr())
	}
	if !e.loses {
		w.outbox.Verify()
		return
	}
	seen := map[string]bool{}
	for _, topic := range w.outbox.Topics() {
		for _, record := range w.Records(topic) {
			id := rig.Header(record, "id")
			if seen[id] {
				w.t.Errorf("message %s was sent twice", id)
			}
			seen[id] = true
		}
	}
}
