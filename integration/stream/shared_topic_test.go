package stream_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// sharing is a pipeline whose tables dbo.east and dbo.west have the same keys, and one topic.
type sharing struct {
	rig.Topics
	topic string
}

func newSharing(t *testing.T, options ...harness.Option) sharing {
	t.Helper()
	r := sharing{Topics: rig.Topics{Rig: rig.New(t, options...)}}
	r.topic = r.Name + ".all"
	r.CreateWithRows("dbo.east", 12)
	r.CreateWithRows("dbo.west", 12)
	r.Set("config", r.WriteFile("ctcast.yaml", "table-settings: "+r.ShareTopic(r.topic, "dbo.east", "dbo.west")))
	return r
}

// newReplay returns a check that replays into one target again and again.
func (r sharing) newReplay(flags ...string) (wantReplayed func()) {
	path := filepath.Join(r.T.TempDir(), "copy.db")
	replayed := &rig.Replay{Rig: r.Rig, Kind: rig.ToSQLite}
	replayed.Copy = replayed.Open("sqlite", path)
	return func() {
		r.T.Helper()
		r.MustRun(append([]string{"replay", "--until-end", "--to", "sqlite:" + path}, flags...)...)
		replayed.WantEqual("east", "west")
	}
}

// othersRecords returns records such as another pipeline writes, for both partitions.
func (r sharing) othersRecords(each int) (records []*kgo.Record) {
	for i := range 2 * each {
		records = append(records, &kgo.Record{
			Topic: r.topic, Partition: int32(i % 2), Key: fmt.Append(nil, "other", i), Value: []byte("row"),
			Headers: []kgo.RecordHeader{{Key: "ctcast.position", Value: []byte("ffffffff")}, {Key: "ctcast.origin", Value: []byte("elsewhere")}},
		})
	}
	return records
}

func TestEveryCommandKeepsToATablesOwnRowsInASharedTopic(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"avro": nil, "debezium-avro": {"--schema-names", "avro"}, "debezium-json": {"--tombstones", "off"}, "avro flattened": {"--flatten"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSharing(t)
			flags = append(flags, "--format", strings.Fields(name)[0])
			wantReplayed := r.newReplay("--batch-events", "7")
			r.CatchUp(flags...)
			wantReplayed()

			r.Write(r.othersRecords(3)...)
			rig.SkipChanges(r.Env, "DELETE dbo.east WHERE id < 4", "dbo.east")
			r.Exec("UPDATE dbo.west SET n = 1 WHERE id > 9; DELETE dbo.west WHERE id = 7")
			running := r.Stream(flags...)
			r.AwaitCaughtUp()
			audited := rig.Audit(t, r.Env, 3)
			audited["dbo.east"].Want(t, "differs", "extra id=1", "extra id=2", "extra id=3")
			audited["dbo.west"].Want(t, "equal")

			r.MustRun("snapshot", "dbo.east")
			r.Write(r.othersRecords(3)...)
			r.Exec("UPDATE dbo.east SET n = 2 WHERE id > 9")
			r.AwaitCaughtUp()
			rig.Audit(t, r.Env, 0)
			r.WantNoText(running.Stop().Stderr, "is held", "something else")
			r.WantFlowing("dbo.west")
			wantReplayed()
			r.newReplay()()
			r.MustRun(append([]string{"check"}, flags...)...)

			tailed := r.MustRun("tail", "dbo.west", "--from", "earliest", "--until-end").Stdout
			if strings.Count(tailed, "\n") != 12+3+1 || strings.Contains(tailed, "east") {
				t.Errorf("tail printed:\n%s", tailed)
			}
		})
	}
}

func TestATableWithoutAKeyOrAnOriginFieldKeepsToItsOwnRows(t *testing.T) {
	r := newSharing(t)
	r.Exec("DELETE dbo.west; INSERT dbo.west SELECT value, 0 FROM GENERATE_SERIES(101, 110)")
	r.Set("config", r.WriteFile("own.yaml", fmt.Sprintf(`table-settings:
  "*": {topic: %s, shared-topic: true, origin-field: none}
  dbo.west: {key: []}`, r.topic)))
	r.Capture()
	r.CatchUp()
	r.Exec("DELETE dbo.east WHERE id = 1; UPDATE dbo.west SET n = 1 WHERE id = 101")
	r.Queue("snapshot", "dbo.east", "dbo.west")
	running := r.Stream()
	r.AwaitCaughtUp()
	rig.Audit(t, r.Env, 0)
	running.Stop()
	r.newReplay()()
	if i := slices.IndexFunc(r.Log(r.topic), func(e harness.Event) bool { return len(e.Key) > 1 }); i >= 0 {
		t.Errorf("record %d has more than its id in its key", i)
	}
}

func TestTablesShareATopicOnlyOnPurposeAndWithDistinctOrigins(t *testing.T) {
	r := newSharing(t)
	for settings, want := range map[string]string{
		"{topic: all}": "all need `shared-topic: true`",
		"{topic: all, shared-topic: true, origin: '{database}'}": "would share the origin",
		"{topic: all, shared-topic: true, origin: '{tabel}'}":    `the nearest valid form is "{table}"`,
		"{origin: '{table}'}": "apply only to a shared topic",
	} {
		r.Configure("*", settings)
		r.WantText(r.Start("run").WantExit(2).Stderr, want)
	}
	r.Configure("*", "{topic: all, shared-topic: true, origin-field: id}")
	r.RunUntilHeld("dbo.east", "its key already has a field id")
}

func TestAnotherPipelineCannotTakeATablesOrigin(t *testing.T) {
	r := newSharing(t)
	r.CatchUp()
	before := len(r.Records(r.topic))
	rig.WantExit(t, r.Run("run", "--until-caught-up", "--name", r.Name+"2", "--topic-prefix", r.Name), 3, "already has records with the origin")
	if after := len(r.Records(r.topic)); after != before {
		t.Fatalf("the second pipeline wrote %d records", after-before)
	}
	r.CatchUp("--name", r.Name+"3")
	r.Exec("UPDATE dbo.east SET n = 1")
	r.WantNoWarning(r.CatchUp().Stderr)
	r.WantMirror("dbo.east")
}

func TestARecordWithATablesOriginHoldsOnlyThatTable(t *testing.T) {
	r := newSharing(t)
	r.Stream()
	r.AwaitCaughtUp()
	old := r.TableLog("dbo.east")[0].Record
	r.Write(&kgo.Record{Topic: r.topic, Partition: old.Partition, Key: old.Key})
	r.Write(r.othersRecords(3)...)
	r.WantText(r.AwaitHold("dbo.east"), "has records that the pipeline's state does not know")
	r.Exec("UPDATE dbo.west SET n = 1")
	r.AwaitCaughtUp()
	r.WantMirror("dbo.west")
	r.WantFlowing("dbo.west")
}

// The end of such a topic says nothing of an idle table.
func TestAnIdleTableIsVerifiedBehindManyOtherRecordsAndAnOpenTransaction(t *testing.T) {
	r := newSharing(t)
	r.CatchUp()
	far := r.othersRecords(100_010)
	r.Write(slices.DeleteFunc(far, func(record *kgo.Record) bool { return record.Partition == 1 })...)
	abort := r.WriteUncommitted(r.othersRecords(1)...)
	defer abort()
	for range 2 {
		r.Exec("UPDATE dbo.west SET n = n + 1")
		r.WantNoWarning(r.CatchUp().Stderr)
	}
	r.MustRun("check")
}

// Without topic ids, a topic that is created again from a backup looks like one that an
// unclean election has cut short. Other writers then take it beyond its former end.
func TestALossIsNoticedAfterOthersHaveFilledItsOffsets(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ refresh, next string }{
		"by a refresh": {"100ms", "SELECT 1"},
		"by a commit":  {"1h", "UPDATE dbo.east SET n = 2"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSharing(t, rig.WithoutTopicIDs())
			r.CatchUp()
			backup := r.Records(r.topic)
			running := r.Stream("--refresh-interval", test.refresh)
			r.Exec("UPDATE dbo.east SET n = 1")
			r.AwaitCaughtUp()
			running.Freeze()
			r.RestoreTopic(r.topic, append(backup, r.othersRecords(200)...))
			r.Exec(test.next)
			running.Thaw()
			r.WantText(r.AwaitHold("dbo.east"), "has lost events")
			running.Stop()

			r.Queue("snapshot", "dbo.east", "dbo.west")
			r.CatchUp()
			r.newReplay()()
		})
	}
}
