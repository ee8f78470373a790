package integration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// newItemsRig has published dbo.items, with two rows, to one partition.
func newItemsRig(t *testing.T, settings ...string) *replayRig {
	r := newReplayRig(t, toSQLite, harness.FakeKafka(), harness.Simulator(sqlsim.Options{}))
	for setting := range slices.Chunk(settings, 2) {
		r.Set(setting[0], setting[1])
	}
	r.publishItems()
	return r
}

func (r *replayRig) publishItems() {
	r.Set("partitions", "1")
	r.create("items", "id int PRIMARY KEY, v int")
	r.Exec(`INSERT dbo.items VALUES (1, 1), (2, 1)`)
	r.CatchUp()
}

// wantReplayRefused checks that replay fails with a code and a text, and claims nothing.
func (r *replayRig) wantReplayRefused(code int, text string, flags ...string) {
	r.t.Helper()
	result := r.Run(append([]string{"replay", "--until-end"}, flags...)...)
	if result.Code != code || !strings.Contains(result.Stderr, text) || strings.Contains(result.Stdout, "consistent") {
		r.t.Errorf("replay %q: %+v\nwant exit %d and %q", flags, result, code, text)
	}
}

func (r *replayRig) wantAuditRefused(table, text string, flags ...string) {
	r.t.Helper()
	if found := audit(r.t, r.Env, 3, flags...)[table]; found.Status != "incomplete" || !strings.Contains(found.Reason, text) {
		r.t.Errorf("audit %q: %+v\nwant incomplete and %q", flags, found, text)
	}
}

// wantMendedBySnapshot follows the remedy for a topic that is unsound.
func (r *replayRig) wantMendedBySnapshot() {
	r.t.Helper()
	r.MustRun("snapshot", "dbo.items", "--wait", "0")
	if said := r.sync("--rebuild"); !strings.Contains(said, "consistent at") {
		r.t.Errorf("after the remedy: %s", said)
	}
	r.wantEqual("items")
	audit(r.t, r.Env, 0)["dbo.items"].want(r.t, "equal")
}

func (r *replayRig) produceCopies(records ...*kgo.Record) {
	for _, record := range records {
		again := &kgo.Record{Topic: record.Topic, Key: record.Key, Value: record.Value, Headers: record.Headers}
		r.must(r.Kafka.ProduceSync(r.t.Context(), again).FirstErr())
	}
}

func inEachFormat(t *testing.T, test func(*replayRig)) {
	t.Parallel()
	for _, format := range []string{"avro", "debezium-json"} {
		t.Run(format, func(t *testing.T) { test(newItemsRig(t, "format", format)) })
	}
}

func TestReadersRefuseATopicThatIsAheadOfARestoredState(t *testing.T) {
	inEachFormat(t, func(r *replayRig) {
		backup := r.Records(r.OffsetsTopic())
		r.MustRun("snapshot", "dbo.items", "--wait", "0")
		r.Exec(`UPDATE dbo.items SET v = 2`)
		r.CatchUp()
		r.produceCopies(backup...)
		r.wantReplayRefused(1, "beyond the state's")
		r.wantAuditRefused("dbo.items", "beyond the state's")

		r.Exec(`UPDATE dbo.items SET v = 3; DELETE dbo.items WHERE id = 2`)
		r.wantMendedBySnapshot()
	})
}

func TestReadersRefuseAnEventThatIsInItsTopicTwice(t *testing.T) {
	inEachFormat(t, func(r *replayRig) {
		r.Exec(`UPDATE dbo.items SET v = 2 WHERE id = 1`)
		r.sync()
		records := r.Records(r.Topic("dbo.items"))
		r.produceCopies(records[len(records)-1])
		r.wantReplayRefused(1, "stop any other writer")
		r.wantReplayRefused(1, "stop any other writer", "--rebuild")
		r.wantAuditRefused("dbo.items", "stop any other writer")
		r.wantMendedBySnapshot()
	})
}

func TestReadersRefuseAnotherProducersRecordsUntilALoadReplacesThem(t *testing.T) {
	inEachFormat(t, func(r *replayRig) {
		topic := r.Topic("dbo.items")
		r.produceCopies(&kgo.Record{Topic: topic, Key: r.Records(topic)[0].Key})
		r.wantReplayRefused(1, "something else writes")
		r.wantAuditRefused("dbo.items", "something else writes")
		r.produceCopies(&kgo.Record{Topic: topic, Key: []byte("key"), Value: []byte("value")})
		r.wantMendedBySnapshot()
	})
}

func TestReadersRefuseATopicWhoseStartIsGone(t *testing.T) {
	r := newItemsRig(t)
	ctx, topic := t.Context(), r.Topic("dbo.items")
	_, err := r.Admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, topic)
	r.must(err)
	r.replay()
	dropFirstRecord := func(from int) {
		r.must(r.Fake.DeleteRecords(topic, 0, r.Records(topic)[from].Offset+1))
		r.wantReplayRefused(1, "now starts at offset", "--target-table", "new")
		r.wantReplayRefused(1, "now starts at offset", "--rebuild")
		r.wantAuditRefused("dbo.items", "now starts at offset")
	}
	dropFirstRecord(0)
	// A target that had those records in time lacks nothing.
	r.Exec(`INSERT dbo.items VALUES (3, 1)`)
	r.sync()
	r.wantEqual("items")
	r.wantMendedBySnapshot()
	// Rows 2 and 3 precede the new load, whose first row now goes too.
	dropFirstRecord(2)
}

// storedKafka is a cluster whose files can be saved and put back.
type storedKafka struct {
	*replayRig
	dir     string
	cluster *kfake.Cluster
}

func (r *replayRig) useStoredKafka(options ...kfake.Opt) *storedKafka {
	k := &storedKafka{replayRig: r, dir: r.t.TempDir()}
	k.restart(func() {}, options...)
	r.t.Cleanup(func() { k.cluster.Close() })
	return k
}

func (k *storedKafka) restart(meanwhile func(), options ...kfake.Opt) {
	if k.cluster != nil {
		k.cluster.Close()
	}
	meanwhile()
	var err error
	k.cluster, err = kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.DataDir(k.dir))...)
	k.must(err)
	k.Set("brokers", k.cluster.ListenAddrs()[0])
}

// backUp returns what puts back the files of one table's first partition, or with "" all.
func (k *storedKafka) backUp(table string) (restore func()) {
	saved, folder := k.t.TempDir(), k.dir
	if table != "" {
		folder = filepath.Join(k.dir, "partitions", k.Topic(table)+"-0")
	}
	k.restart(func() { k.must(os.CopyFS(saved, os.DirFS(folder))) })
	return func() {
		k.restart(func() {
			k.must(os.RemoveAll(folder))
			k.must(os.CopyFS(folder, os.DirFS(saved)))
		})
	}
}

func TestReplayRefusesToResumeInTopicsThatWereRestoredAndHaveGrownAgain(t *testing.T) {
	onTargets(t, []string{toSQLite, toDelta}, func(r *replayRig) {
		kafka := r.useStoredKafka()
		r.publishItems()
		restore := kafka.backUp("")
		for id := 3; id <= 5; id++ {
			r.Exec(fmt.Sprintf(`INSERT dbo.items VALUES (%d, 1)`, id))
			r.CatchUp()
		}
		r.replay()
		kafka.restart(func() {})
		r.replay()

		// With fewer markers among them, new events get offsets that the target has passed.
		restore()
		r.Exec(`INSERT dbo.items SELECT value, 1 FROM GENERATE_SERIES(6, 15)`)
		r.CatchUp()
		r.wantReplayRefused(1, "not those that were read")
		r.replay("--rebuild")
		r.wantEqual("items")
	})
}

func TestReadersRefuseATopicThatIsBehindItsState(t *testing.T) {
	r := newReplayRig(t, toSQLite)
	kafka := r.useStoredKafka()
	r.publishItems()
	r.replay()
	restore := kafka.backUp("dbo.items")
	r.Exec(`INSERT dbo.items VALUES (3, 1)`)
	r.CatchUp()
	restore()
	r.wantReplayRefused(1, "has lost events")
	r.wantReplayRefused(1, "has lost events", "--target-table", "new")
	r.wantAuditRefused("dbo.items", "has lost events")
	r.wantMendedBySnapshot()
}

func TestReplayNeedsNoTopicIDs(t *testing.T) {
	r := newReplayRig(t, toSQLite)
	kafka := r.useStoredKafka(kfake.MaxVersions(kversion.V2_7_0()))
	r.publishItems()
	r.replay()
	r.must(kafka.cluster.DeleteTopic(r.Topic("dbo.items")))
	r.Exec(`INSERT dbo.items SELECT value, 1 FROM GENERATE_SERIES(3, 9)`)
	r.MustRun("snapshot", "dbo.items", "--wait", "0")
	r.CatchUp()
	r.wantReplayRefused(1, "--rebuild")
	r.replay("--rebuild")

	kafka.restart(func() {})
	r.Exec(`DELETE dbo.items WHERE id = 1`)
	to := "sqlite:" + filepath.Join(t.TempDir(), "old.db")
	r.replay("--to", to)
	r.sync()
	r.wantEqual("items")
	r.replay("--to", to)
	audit(t, r.Env, 0, "--against", to)
}

func TestAuditNeverSaysEqualOfRowsThatItCannotSee(t *testing.T) {
	r := newReplayRig(t, toSQLite, harness.Simulator(sqlsim.Options{}))
	r.create("items", "id int PRIMARY KEY, v int")
	r.Exec(`INSERT dbo.items SELECT value, 1 FROM GENERATE_SERIES(1, 200)
CREATE LOGIN reader WITH PASSWORD = 'Reader-Pass1'; CREATE USER reader; ALTER ROLE db_datareader ADD MEMBER reader
GRANT VIEW DATABASE STATE TO reader; GRANT VIEW DEFINITION TO reader`)
	r.CatchUp()
	// The topic lacks the very row that the policy hides.
	skipChanges(r.Env, `INSERT dbo.items VALUES (201, 1)`, "dbo.items")
	r.CatchUp()
	r.Exec(`CREATE FUNCTION dbo.visible(@id int) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok WHERE @id <= 200 OR USER_NAME() = 'dbo'
GO
CREATE SECURITY POLICY dbo.narrow ADD FILTER PREDICATE dbo.visible(id) ON dbo.items`)
	r.Set("source", r.SourceURLAs("reader", "Reader-Pass1"))
	r.wantAuditRefused("dbo.items", "row-level security")
	r.Exec(`DROP SECURITY POLICY dbo.narrow`)
	audit(t, r.Env, 3)["dbo.items"].want(t, "differs", "missing id=201")
}

func TestAuditNeverSaysEqualOfANameThatAnotherTableHasTaken(t *testing.T) {
	r := newItemsRig(t, "tables", "dbo.items")
	r.Exec(`EXEC sp_rename 'dbo.items', 'kept'`)
	audit(t, r.Env, 0)["dbo.items"].want(t, "equal")
	r.Exec(`CREATE TABLE dbo.items (id int PRIMARY KEY, v int)`)
	r.wantAuditRefused("dbo.items", "another table now has that name")
	r.Run("run", "--until-caught-up")
	r.wantAuditRefused("dbo.kept", "the table is held")
	r.wantReplayRefused(3, "another table now has that name")

	r.MustRun("offsets", "follow", "table", "dbo.kept", "--wait", "0")
	r.sync()
	audit(t, r.Env, 0)["dbo.kept"].want(t, "equal")
}

func TestReadersDoNotPassOverATableThatIsHeldOrUnpublished(t *testing.T) {
	r := newItemsRig(t)
	r.create("heap", "n int")
	r.create("a b", "id int PRIMARY KEY")
	r.sync()
	r.create("a_b", "id int PRIMARY KEY")
	r.DisableCDC("dbo.heap", "all")
	r.Run("run", "--until-caught-up")
	for table, cause := range map[string]string{"dbo.heap": "CDC was disabled", "dbo.a_b": "would share topic"} {
		r.wantAuditRefused(table, cause, "dbo.items", table)
		r.wantReplayRefused(3, table, "dbo.items", table)
	}
	r.replay("dbo.items")
	audit(t, r.Env, 0, "dbo.items")
}

func TestReplayLeavesOutEarlierPassesOfATableWithoutAKey(t *testing.T) {
	onEveryTarget(t, func(r *replayRig) {
		r.Exec("CREATE TABLE dbo.heap (n int); INSERT dbo.heap SELECT value / 2 FROM GENERATE_SERIES(1, 400)")
		r.EnableCDC("dbo.heap")
		// At this rate the pass cannot end before it is stopped.
		running := r.Stream("--snapshot-rate", "4")
		r.AwaitEvents("dbo.heap", 1)
		running.Stop()
		r.wantReplayRefused(3, "finished loading")
		if len(r.copied("heap")["heap"]) == 0 {
			r.t.Fatal("the broken pass was not applied")
		}
		r.sync()
		r.wantEqual("heap")

		r.Exec("INSERT dbo.heap VALUES (-1)")
		r.sync()
		r.Exec("DELETE dbo.heap WHERE n > 100")
		r.MustRun("snapshot", "dbo.heap", "--wait", "0")
		r.sync()
		r.wantEqual("heap")
		r.replay("--rebuild", "--batch-events", "300")
		r.wantEqual("heap")

		r.Exec("DELETE dbo.heap")
		r.MustRun("snapshot", "dbo.heap", "--wait", "0")
		r.sync()
		r.wantEqual("heap")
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
	r.sync()
	// A copy has another id, and its offsets differ as it has no markers.
	topic := r.Topic("dbo.items")
	records := r.Records(topic)
	r.must(r.Fake.DeleteTopic(topic))
	r.must(r.Fake.CreateTopic(topic, 1, map[string]string{"cleanup.policy": "compact"}))
	r.produceCopies(records...)
	r.wantReplayRefused(1, "accept-copy")

	r.MustRun("offsets", "accept-copy", "dbo.items", "--wait", "0")
	r.Exec(`INSERT dbo.items SELECT value, 1 FROM GENERATE_SERIES(3, 9)`)
	r.CatchUp()
	r.wantReplayRefused(1, "--rebuild")
	r.replay("--rebuild")
	r.wantEqual("items")
	audit(t, r.Env, 0)["dbo.items"].want(t, "equal")
}
