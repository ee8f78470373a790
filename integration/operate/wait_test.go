package operate_test

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// wantWaited runs wait without the source and the registry, and counts each table's rows up to its offsets.
func wantWaited(r *rig.Rig, rows map[string]int, args ...string) harness.Waited {
	r.T.Helper()
	r.Set("source", "")
	r.Set("registry", "")
	waited := r.Waited(r.Start(append([]string{"wait", "--json"}, args...)...))
	r.Set("source", r.SourceURL)
	r.Set("registry", r.RegistryURL)
	got := map[string]int{}
	for _, table := range waited.Tables {
		got[table] = len(harness.Rebuild(waited.Covered(r.TableLog(table))))
	}
	if !maps.Equal(got, rows) || !waited.Consistent {
		r.T.Errorf("wait covers the rows %v, consistent=%v; want %v", got, waited.Consistent, rows)
	}
	return waited
}

func TestWaitCoversLoadsAndTablesThatThePipelineHasYetToFind(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.first", 30)
	r.Start("run", "--refresh-interval", "1h", "--chunk-rows", "5", "--snapshot-rate", "100").AwaitOutput("pipeline started")
	wantWaited(r, map[string]int{"dbo.first": 30})
	r.CreateWithRows("dbo.second", 20)
	wantWaited(r, map[string]int{"dbo.second": 20}, "dbo.second")
	r.CreateWithRows("dbo.third", 10)
	wantWaited(r, map[string]int{"dbo.first": 30, "dbo.second": 20, "dbo.third": 10})
	r.Start("wait", "dbo.frist").WantExit(2, `has no table "dbo.frist"`)
}

func TestWaitSaysWhatIsInTheWay(t *testing.T) {
	r := rig.New(t)
	r.CreateIDTables("dbo.lossy", "dbo.whole", "dbo.dropped")
	r.CatchUp()
	// On a busy machine the time may be up before Kafka has answered.
	wantAtTimeout := func(code int, text string, args ...string) {
		r.Await("wait to say: "+text, func() bool {
			result := r.Run(append([]string{"wait", "--timeout", "1s"}, args...)...)
			return result.Code == code && strings.Contains(result.Stderr, text)
		})
	}
	wantAtTimeout(1, "has never run on these brokers", "--name", "misspelt")
	wantAtTimeout(2, `has no table "dbo.hole"`, "dbo.hole")
	wantAtTimeout(3, "gave up after 1s (--timeout): the pipeline has not taken the request")

	r.LoseChanges("dbo.lossy", rig.InsertIDsSQL("dbo.lossy", 1, 3))
	r.InsertIDs("dbo.whole", 1, 2)
	r.Stream("--exclude-tables", "dbo.dropped")
	r.Start("wait").WantExit(3, `table "dbo.lossy" is held`, "ctcast snapshot")
	r.Start("wait", "dbo.dropped").WantExit(3, "no longer publishes")
	wantWaited(r, map[string]int{"dbo.whole": 2}, "dbo.whole")
	r.MustRun("snapshot", "dbo.lossy", "--wait", "0")
	wantWaited(r, map[string]int{"dbo.lossy": 3, "dbo.whole": 2})

	// A fence that cannot be set keeps no other request waiting.
	r.StopCapture()
	waiting := r.Start("wait", "--log-level", "debug")
	waiting.AwaitOutput("capture has not reached the latest commit")
	r.Request("pause", "dbo.whole")
	waiting.WantExit(3, `table "dbo.whole" is paused`)
}

func TestWaitForAGroupNeedsNoCommitPastMarkersOrInEmptyPartitions(t *testing.T) {
	r := rig.New(t)
	r.CreateIDTables("dbo.wanted", "dbo.ignored", "dbo.empty")
	r.InsertIDs("dbo.wanted", 1, 1)
	r.InsertIDs("dbo.ignored", 1, 1)
	r.Stream()
	r.AwaitCaughtUp()
	group := r.Name + "-billing"
	commit := func(record *kgo.Record, next int64) {
		var offsets kadm.Offsets
		offsets.AddOffset(record.Topic, record.Partition, next, -1)
		r.Must(r.Admin.CommitAllOffsets(t.Context(), group, offsets))
	}
	wait := func(args ...string) *harness.Process {
		return r.Start(append([]string{"wait", "--log-level", "debug", "--consumer-group", group}, args...)...)
	}
	last := r.Records(r.Topic("dbo.wanted"))[0]
	absent := wait()
	absent.AwaitOutput("has committed no offset; check its name")
	absent.Kill()

	commit(last, last.Offset)
	behind, partly := wait("dbo.wanted", "dbo.empty"), wait("dbo.ignored")
	behind.AwaitOutput(fmt.Sprintf("has yet to reach %d", last.Offset+1))
	partly.AwaitOutput("name only the tables that it reads")
	commit(last, last.Offset+1)
	r.WantText(behind.WantExit(0).Stdout, "has been consumed by group")
	partly.Signal(os.Interrupt)
	partly.WantExit(1, "interrupted")
}

func TestWaitInASharedTopicEndsAfterTheNamedTablesRecords(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Set("partitions", "1")
	r.CreateIDTables("dbo.a", "dbo.b")
	r.Set("config", r.WriteFile("ctcast.yaml", "table-settings: "+r.ShareTopic(r.Name+".both", "dbo.a", "dbo.b")))
	r.Stream()
	r.InsertIDs("dbo.a", 1, 3)
	r.InsertIDs("dbo.b", 1, 2)
	wantWaited(r, map[string]int{"dbo.a": 3}, "dbo.a")
	wantWaited(r, map[string]int{"dbo.a": 3, "dbo.b": 2})
}

func TestWaitCoversAnOutboxsNewRoutes(t *testing.T) {
	r := rig.NewStreaming(t)
	outbox := rig.NewOutbox(t, r.Env, 1)
	r.Configure(rig.OutboxTable, outbox.Settings())
	r.Stream()
	outbox.MustSend(10)
	waited := r.Waited(r.Start("wait", "--json"))
	r.AwaitCaughtUp()
	outbox.Verify()
	for _, topic := range outbox.Topics() {
		for _, record := range r.Records(topic) {
			if record.Offset >= waited.Offsets[topic][record.Partition] {
				t.Errorf("offset %d in partition %d of %s is beyond %v", record.Offset, record.Partition, topic, waited.Offsets)
			}
		}
	}
}

func TestWaitIsServedByALaterRunUntilCaughtUp(t *testing.T) {
	r := rig.New(t)
	r.CreateIDTables("dbo.t")
	r.CatchUp()
	for id := range 3 {
		r.InsertIDs("dbo.t", id, id)
		waiting := r.Start("wait", "--json", "--log-level", "debug")
		waiting.AwaitOutput("has not taken the request")
		r.CatchUp()
		if covered := r.Waited(waiting).Covered(r.TableLog("dbo.t")); len(covered) != id+1 {
			t.Errorf("wait covers %v, want %d events", covered, id+1)
		}
	}
}

func TestWaitSaysThatTheReleasedBinaryCannotAnswer(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.t", 1)
	old := r.StartProgram(harness.Released(t, rig.ReleaseWithoutEvidence), "run")
	r.AwaitEvents("dbo.t", 1)
	r.Start("wait").WantExit(1, "upgrade it")
	old.Stop()
	r.Stream()
	wantWaited(r, map[string]int{"dbo.t": 1})
}

func TestManyWaitsShareOneFence(t *testing.T) {
	const waits = 500
	r := rig.New(t)
	r.CreateWithRows("dbo.t", 1)
	r.Stream("--status-interval", "1h")
	wantWaited(r, map[string]int{"dbo.t": 1})
	before := len(r.Records(r.OffsetsTopic()))
	requests := make([]*kgo.Record, waits)
	for i := range requests {
		requests[i] = &kgo.Record{Topic: r.Name + ".requests", Value: []byte(`{"version":1,"action":"wait","topics":[]}`)}
	}
	r.Write(requests...)
	wantWaited(r, map[string]int{"dbo.t": 1})
	written := len(r.Records(r.OffsetsTopic())) - before
	t.Logf("%d waits cost %d records of state", waits, written)
	if written > waits/4 {
		t.Errorf("%d waits cost %d records of state", waits, written)
	}
}
