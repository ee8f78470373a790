package replay_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// newItemsRig has published dbo.items, with two rows, to one partition.
func newItemsRig(t *testing.T, settings ...string) *rig.Replay {
	r := rig.NewReplay(t, rig.ToSQLite, harness.FakeKafka(), harness.Simulator(sqlsim.Options{}))
	for setting := range slices.Chunk(settings, 2) {
		r.Set(setting[0], setting[1])
	}
	publishItems(r)
	return r
}

func publishItems(r *rig.Replay) {
	r.Set("partitions", "1")
	r.Create("dbo.items", "id int PRIMARY KEY, v int")
	r.Exec(`INSERT dbo.items VALUES (1, 1), (2, 1)`)
	r.CatchUp()
}

// wantReplayRefused checks that replay fails with a code and a text, and claims nothing.
func wantReplayRefused(r *rig.Replay, code int, text string, flags ...string) {
	r.T.Helper()
	result := r.Run(append([]string{"replay", "--until-end"}, flags...)...)
	if result.Code != code || !strings.Contains(result.Stderr, text) || strings.Contains(result.Stdout, "consistent") {
		r.T.Errorf("replay %q: %+v\nwant exit %d and %q", flags, result, code, text)
	}
}

func wantAuditRefused(r *rig.Replay, table, text string, flags ...string) {
	r.T.Helper()
	if found := rig.Audit(r.T, r.Env, 3, flags...)[table]; found.Status != "incomplete" || !strings.Contains(found.Reason, text) {
		r.T.Errorf("audit %q: %+v\nwant incomplete and %q", flags, found, text)
	}
}

// wantMendedBySnapshot follows the remedy for a topic that is unsound.
func wantMendedBySnapshot(r *rig.Replay) {
	r.T.Helper()
	r.MustRun("snapshot", "dbo.items", "--wait", "0")
	if said := r.Sync("--rebuild"); !strings.Contains(said, "consistent at") {
		r.T.Errorf("after the remedy: %s", said)
	}
	r.WantEqual("items")
	rig.Audit(r.T, r.Env, 0)["dbo.items"].Want(r.T, "equal")
}

func produceCopies(r *rig.Replay, records ...*kgo.Record) {
	for _, record := range records {
		again := &kgo.Record{Topic: record.Topic, Key: record.Key, Value: record.Value, Headers: record.Headers}
		r.Must(r.Kafka.ProduceSync(r.T.Context(), again).FirstErr())
	}
}

func inEachFormat(t *testing.T, test func(*rig.Replay)) {
	t.Parallel()
	for _, format := range []string{"avro", "debezium-json"} {
		t.Run(format, func(t *testing.T) { test(newItemsRig(t, "format", format)) })
	}
}

func TestReadersRefuseATopicThatIsAheadOfARestoredState(t *testing.T) {
	inEachFormat(t, func(r *rig.Replay) {
		backup := r.Records(r.OffsetsTopic())
		r.MustRun("snapshot", "dbo.items", "--wait", "0")
		r.Exec(`UPDATE dbo.items SET v = 2`)
		r.CatchUp()
		produceCopies(r, backup...)
		wantReplayRefused(r, 1, "beyond the state's")
		wantAuditRefused(r, "dbo.items", "beyond the state's")

		r.Exec(`UPDATE dbo.items SET v = 3; DELETE dbo.items WHERE id = 2`)
		wantMendedBySnapshot(r)
	})
}

func TestReadersRefuseAnEventThatIsInItsTopicTwice(t *testing.T) {
	inEachFormat(t, func(r *rig.Replay) {
		r.Exec(`UPDATE dbo.items SET v = 2 WHERE id = 1`)
		r.Sync()
		records := r.Records(r.Topic("dbo.items"))
		produceCopies(r, records[len(records)-1])
		wantReplayRefused(r, 1, "stop any other writer")
		wantReplayRefused(r, 1, "stop any other writer", "--rebuild")
		wantAuditRefused(r, "dbo.items", "stop any other writer")
		wantMendedBySnapshot(r)
	})
}

func TestReadersRefuseAnotherProducersRecordsUntilALoadReplacesThem(t *testing.T) {
	inEachFormat(t, func(r *rig.Replay) {
		topic := r.Topic("dbo.items")
		produceCopies(r, &kgo.Record{Topic: topic, Key: r.Records(topic)[0].Key})
		wantReplayRefused(r, 1, "something else writes")
		wantAuditRefused(r, "dbo.items", "something else writes")
		produceCopies(r, &kgo.Record{Topic: topic, Key: []byte("key"), Value: []byte("value")})
		wantMendedBySnapshot(r)
	})
}

func TestReadersRefuseATopicWhoseStartIsGone(t *testing.T) {
	r := newItemsRig(t)
	ctx, topic := t.Context(), r.Topic("dbo.items")
	_, err := r.Admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, topic)
	r.Must(err)
	r.ReplayToEnd()
	dropFirstRecord := func(from int) {
		r.Must(r.Fake.DeleteRecords(topic, 0, r.Records(topic)[from].Offset+1))
		wantReplayRefused(r, 1, "now starts at offset", "--target-table", "new")
		wantReplayRefused(r, 1, "now starts at offset", "--rebuild")
		wantAuditRefused(r, "dbo.items", "now starts at offset")
	}
	dropFirstRecord(0)
	// A target that had those records in time lacks nothing.
	r.Exec(`INSERT dbo.items VALUES (3, 1)`)
	r.Sync()
	r.WantEqual("items")
	wantMendedBySnapshot(r)
	// Rows 2 and 3 precede the new load, whose first row now goes too.
	dropFirstRecord(2)
}

// storedKafka is a cluster whose files can be saved and put back.
type storedKafka struct {
	*rig.Replay
	dir     string
	cluster *kfake.Cluster
}

func useStoredKafka(r *rig.Replay, options ...kfake.Opt) *storedKafka {
	k := &storedKafka{Replay: r, dir: r.T.TempDir()}
	k.restart(func() {}, options...)
	r.T.Cleanup(func() { k.cluster.Close() })
	return k
}

func (k *storedKafka) restart(meanwhile func(), options ...kfake.Opt) {
	if k.cluster != nil {
		k.cluster.Close()
	}
	meanwhile()
	var err error
	k.cluster, err = kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.DataDir(k.dir))...)
	k.Must(err)
	k.Set("brokers", k.cluster.ListenAddrs()[0])
}

// backUp saves the files of a table's first partition, or of the whole cluster if table
// is "". restore puts them back.
func (k *storedKafka) backUp(table string) (restore func()) {
	saved, folder := k.T.TempDir(), k.dir
	if table != "" {
		folder = filepath.Join(k.dir, "partitions", k.Topic(table)+"-0")
	}
	k.restart(func() { k.Must(os.CopyFS(saved, os.DirFS(folder))) })
	return func() {
		k.restart(func() {
			k.Must(os.RemoveAll(folder))
			k.Must(os.CopyFS(folder, os.DirFS(saved)))
		})
	}
}

func TestReplayRefusesToResumeInTopicsThatWereRestoredAndHaveGrownAgain(t *testing.T) {
	rig.OnTargets(t, []string{rig.ToSQLite, rig.ToDelta}, func(r *rig.Replay) {
		kafka := useStoredKafka(r)
		publishItems(r)
		restore := kafka.backUp("")
		for id := 3; id <= 5; id++ {
			r.Exec(fmt.Sprintf(`INSERT dbo.items VALUES (%d, 1)`, id))
			r.CatchUp()
		}
		r.ReplayToEnd()
		kafka.restart(func() {})
		r.ReplayToEnd()

		// With fewer markers among them, new events get offsets that the target has passed.
		restore()
		r.Exec(`INSERT dbo.items SELECT value, 1 FROM GENERATE_SERIES(6, 15)`)
		r.CatchUp()
		wantReplayRefused(r, 1, "not those that were read")
		r.ReplayToEnd("--rebuild")
		r.WantEqual("items")
	})
}

func TestReadersRefuseATopicThatIsBehindItsState(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLite)
	kafka := useStoredKafka(r)
	publishItems(r)
	r.ReplayToEnd()
	restore := kafka.backUp("dbo.items")
	r.Exec(`INSERT dbo.items VALUES (3, 1)`)
	r.CatchUp()
	restore()
	wantReplayRefused(r, 1, "has lost events")
	wantReplayRefused(r, 1, "has lost events", "--target-table", "new")
	wantAuditRefused(r, "dbo.items", "has lost events")
	wantMendedBySnapshot(r)
}

func TestReplayNeedsNoTopicIDs(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLite)
	kafka := useStoredKafka(r, kfake.MaxVersions(kversion.V2_7_0()))
	publishItems(r)
	r.ReplayToEnd()
	r.Must(kafka.cluster.DeleteTopic(r.Topic("dbo.items")))
	r.Exec(`INSERT dbo.items SELECT value, 1 FROM GENERATE_SERIES(3, 9)`)
	r.MustRun("snapshot", "dbo.items", "--wait", "0")
	r.CatchUp()
	wantReplayRefused(r, 1, "--rebuild")
	r.ReplayToEnd("--rebuild")

	kafka.restart(func() {})
	r.Exec(`DELETE dbo.items WHERE id = 1`)
	to := "sqlite:" + filepath.Join(t.TempDir(), "old.db")
	r.ReplayToEnd("--to", to)
	r.Sync()
	r.WantEqual("items")
	r.ReplayToEnd("--to", to)
	rig.Audit(t, r.Env, 0, "--against", to)
}

func TestAuditNeverSaysEqualOfRowsThatItCannotSee(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLite, harness.Simulator(sqlsim.Options{}))
	r.Create("dbo.items", "id int PRIMARY KEY, v int")
	r.Exec(`INSERT dbo.items SELECT value, 1 FROM GENERATE_SERIES(1, 200)
CREATE LOGIN reader WITH PASSWORD = 'Reader-Pass1'; CREATE USER reader; ALTER ROLE db_datareader ADD MEMBER reader
GRANT VIEW DATABASE STATE TO reader; GRANT VIEW DEFINITION TO reader`)
	r.CatchUp()
	// The topic lacks the very row that the policy hides.
	rig.SkipChanges(r.Env, `INSERT dbo.items VALUES (201, 1)`, "dbo.items")
	r.CatchUp()
	r.Exec(`CREATE FUNCTION dbo.visible(@id int) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok WHERE @id <= 200 OR USER_NAME() = 'dbo'
GO
CREATE SECURITY POLICY dbo.narrow ADD FILTER PREDICATE dbo.visible(id) ON dbo.items`)
	r.Set("source", r.SourceURLAs("reader", "Reader-Pass1"))
	wantAuditRefused(r, "dbo.items", "row-level security")
	r.Exec(`DROP SECURITY POLICY dbo.narrow`)
	rig.Audit(t, r.Env, 3)["dbo.items"].Want(t, "differs", "missing id=201")
}

func TestAuditNeverSaysEqualOfANameThatAnotherTableHasTaken(t *testing.T) {
	r := newItemsRig(t, "tables", "dbo.items")
	r.Exec(`EXEC sp_rename 'dbo.items', 'kept'`)
	rig.Audit(t, r.Env, 0)["dbo.items"].Want(t, "equal")
	r.Exec(`CREATE TABLE dbo.items (id int PRIMARY KEY, v int)`)
	wantAuditRefused(r, "dbo.items", "another table now has that name")
	r.Run("run", "--until-caught-up")
	wantAuditRefused(r, "dbo.kept", "the table is held")
	wantReplayRefused(r, 3, "another table now has that name")

	r.MustRun("offsets", "follow", "table", "dbo.kept", "--wait", "0")
	r.Sync()
	rig.Audit(t, r.Env, 0)["dbo.kept"].Want(t, "equal")
}

func TestReadersDoNotPassOverATableThatIsHeldOrUnpublished(t *testing.T) {
	r := newItemsRig(t)
	r.Create("dbo.heap", "n int")
	r.Create("dbo.a b", "id int PRIMARY KEY")
	r.Sync()
	r.Create("dbo.a_b", "id int PRIMARY KEY")
	r.DisableCDC("dbo.heap", "all")
	r.Run("run", "--until-caught-up")
	for table, cause := range map[string]string{"dbo.heap": "CDC was disabled", "dbo.a_b": "would share topic"} {
		wantAuditRefused(r, table, cause, "dbo.items", table)
		wantReplayRefused(r, 3, table, "dbo.items", table)
	}
	r.ReplayToEnd("dbo.items")
	rig.Audit(t, r.Env, 0, "dbo.items")
}

func TestReplayLeavesOutEarlierPassesOfATableWithoutAKey(t *testing.T) {
	rig.OnEveryTarget(t, func(r *rig.Replay) {
		r.Exec("CREATE TABLE dbo.heap (n int); INSERT dbo.heap SELECT value / 2 FROM GENERATE_SERIES(1, 400)")
		r.EnableCDC("dbo.heap")
		// At this rate the pass cannot end before it is stopped.
		running := r.Stream("--snapshot-rate", "4")
		r.AwaitEvents("dbo.heap", 1)
		running.Stop()
		wantReplayRefused(r, 3, "finished loading")
		if len(r.Copied("heap")["heap"]) == 0 {
			r.T.Fatal("the broken pass was not applied")
		}
		r.Sync()
		r.WantEqual("heap")

		r.Exec("INSERT dbo.heap VALUES (-1)")
		r.Sync()
		r.Exec("DELETE dbo.heap WHERE n > 100")
		r.MustRun("snapshot", "dbo.heap", "--wait", "0")
		r.Sync()
		r.WantEqual("heap")
		r.ReplayToEnd("--rebuild", "--batch-events", "300")
		r.WantEqual("heap")

		r.Exec("DELETE dbo.heap")
		r.MustRun("snapshot", "dbo.heap", "--wait", "0")
		r.Sync()
		r.WantEqual("heap")
	})
}

func TestAuditRefusesATargetThatDoesNotExistAndLeavesNothing(t *testing.T) {
	r := newItemsRig(t)
	folder := t.TempDir()
	for _, scheme := range []string{"sqlite:", "sqlite://", "delta:", "delta:file://"} {
		if result := r.Run("audit", "--against", scheme+filepath.Join(folder, "typo")); result.Code != 2 || !strings.Contains(result.Stderr, "does not exist") {
			t.Errorf("%s: %+v", scheme, result)
		}
	}
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestATargetIsToldToRebuildAfterItsTopicsWereCopied(t *testing.T) {
	r := newItemsRig(t)
	r.Exec(`UPDATE dbo.items SET v = 2`)
	r.Sync()
	// A copy has another id, and its offsets differ as it has no markers.
	topic := r.Topic("dbo.items")
	records := r.Records(topic)
	r.Must(r.Fake.DeleteTopic(topic))
	r.Must(r.Fake.CreateTopic(topic, 1, map[string]string{"cleanup.policy": "compact"}))
	produceCopies(r, records...)
	wantReplayRefused(r, 1, "accept-copy")

	r.MustRun("offsets", "accept-copy", "dbo.items", "--wait", "0")
	r.Exec(`INSERT dbo.items SELECT value, 1 FROM GENERATE_SERIES(3, 9)`)
	r.CatchUp()
	wantReplayRefused(r, 1, "--rebuild")
	r.ReplayToEnd("--rebuild")
	r.WantEqual("items")
	rig.Audit(t, r.Env, 0)["dbo.items"].Want(t, "equal")
}

func TestALoadMendsATopicWithColumnsThatARestoredStateNeverKnew(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"avro", "debezium-avro", "debezium-json"} {
		t.Run(format, func(t *testing.T) {
			r := newItemsRig(t, "format", format)
			backup := r.Records(r.OffsetsTopic())
			r.Exec(`ALTER TABLE dbo.items ALTER COLUMN v bigint; UPDATE dbo.items SET v = 2; DELETE dbo.items WHERE id = 2`)
			r.CatchUp()
			produceCopies(r, backup...)
			// With the changes cleaned up, only the old tombstone says that the row is gone.
			r.Exec(`EXEC sys.sp_cdc_disable_table N'dbo', N'items', N'all'`)
			r.EnableCDC("dbo.items")
			wantMendedBySnapshot(r)
		})
	}
}

func TestAuditGoesOnPastATopicThatItMayNotDescribe(t *testing.T) {
	r := newItemsRig(t)
	r.Create("dbo.others", "id int PRIMARY KEY")
	r.CatchUp()
	r.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: r.Topic("dbo.items"), Err: kerr.TopicAuthorizationFailed, Count: -1})
	report := rig.Audit(t, r.Env, 3)
	report["dbo.items"].Want(t, "incomplete")
	report["dbo.others"].Want(t, "equal")
}
