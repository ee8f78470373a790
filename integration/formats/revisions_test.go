package formats_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// createWide makes dbo.wide with 1,000 columns, and dbo.other.
func createWide(r *rig.Replay, name func(column int) string) {
	var columns strings.Builder
	for i := range 999 {
		columns.WriteString(", [" + name(i) + "] int")
	}
	r.Create("dbo.wide", "id int PRIMARY KEY"+columns.String())
	r.Create("dbo.other", "id int PRIMARY KEY")
	r.Exec("INSERT dbo.wide (id) VALUES (1); INSERT dbo.other VALUES (1)")
}

func TestStateOfAThousandLongNamesFits(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"avro", "debezium-json"} {
		t.Run(format, func(t *testing.T) {
			r := rig.NewReplay(t, rig.ToSQLite)
			r.Set("format", format)
			createWide(r, func(column int) string { return fmt.Sprint(strings.Repeat("仓库发票", 22), column) })
			r.CatchUp()
			r.Exec("INSERT dbo.wide (id) VALUES (2); INSERT dbo.other VALUES (2)")
			r.Sync()
			r.WantEqual("wide", "other")
			rig.Audit(t, r.Env, 0)
		})
	}
}

func TestStateThatCannotFitHoldsItsTableAlone(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLite)
	r.Set("format", "debezium-json")
	random := rand.New(rand.NewPCG(1, 2))
	createWide(r, func(int) string {
		name := make([]rune, 128)
		for i := range name {
			name[i] = '一' + random.Int32N(20_000)
		}
		return string(name)
	})
	rig.WantExit(t, r.Run("run", "--until-caught-up"), 3, `table "dbo.wide" is held`, "list fewer `columns`")
	r.ReplayToEnd("dbo.other")
	r.WantEqual("other")

	r.CatchUp("--config", r.WriteFile("ctcast.yaml", "table-settings: {dbo.wide: {columns: [id]}}"))
	r.ReplayToEnd()
	r.WantLines("wide", rig.Lines(r.Copied("wide")["wide"], "id"), rig.Lines(r.Query(r.DB, "SELECT id FROM dbo.wide"), "id")...)
}

// rewriteRecord stores a table's record again, as edit changes it.
func rewriteRecord(t testing.TB, env *harness.Env, table string, edit func(stored []byte) []byte) {
	t.Helper()
	record := &kgo.Record{Topic: env.OffsetsTopic(), Key: []byte("table/" + env.Topic(table))}
	for _, stored := range env.Records(record.Topic) {
		if bytes.Equal(stored.Key, record.Key) {
			record.Value = stored.Value
		}
	}
	record.Value = edit(record.Value)
	if err := env.Kafka.ProduceSync(t.Context(), record).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func TestRevisionsOutlastTenChangesOfAWideTable(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLite)
	r.Set("format", "debezium-json")
	columns := "id int PRIMARY KEY, word varchar(1)"
	for i := range 398 {
		columns += fmt.Sprintf(", c%d int", i)
	}
	r.Create("dbo.wide", columns)
	r.Exec("INSERT dbo.wide (id, word) VALUES (0, 'a')")
	r.CatchUp()
	for i := 1; i <= 10; i++ {
		r.Exec(fmt.Sprintf("ALTER TABLE dbo.wide ALTER COLUMN word varchar(%d); INSERT dbo.wide (id) VALUES (%d)", i+1, i))
		r.CatchUp()
	}
	r.ReplayToEnd()
	r.WantEqual("wide")
	rig.Audit(t, r.Env, 0)
}

func TestRevisionOfAnAdoptedTopicIsNotGivenToOtherColumns(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"debezium-json", "debezium-avro"} {
		t.Run(format, func(t *testing.T) {
			r := registryRig{rig.NewReplay(t, rig.ToSQLite)}
			r.Set("format", format)
			r.Create("dbo.a", "id int PRIMARY KEY, price decimal(9,2)")
			r.Exec("INSERT dbo.a VALUES (1, 12.34)")
			r.CatchUp()
			adopt := func() harness.Result {
				r.DeleteTopic(r.OffsetsTopic())
				r.CatchUp("--adopt-topics")
				return r.Run("tail", "--from", "earliest", "--until-end")
			}
			rig.WantExit(t, adopt(), 0, "price=12.34")
			r.Exec("ALTER TABLE dbo.a ALTER COLUMN price decimal(9,3)")
			shown := adopt()
			rig.WantExit(t, shown, 1, "does not describe revision 0", "price=12.340")
			if strings.Contains(shown.Stdout, "1.234") {
				t.Errorf("an old record was misread:\n%s", shown.Stdout)
			}

			settings := r.WriteFile("ctcast.yaml", "table-settings: {dbo.a: {topic: "+r.Name+".again}}")
			r.MustRun("offsets", "reset", "dbo.a")
			r.CatchUp("--config", settings)
			r.ReplayToEnd()
			rig.Audit(t, r.Env, 0)
		})
	}
}

func TestKeyDefaultsAreTheServersInNewTopicsOnly(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Set("format", "debezium-json")
	env.Exec(`CREATE TABLE dbo.t (at datetime NOT NULL DEFAULT '1970-01-01 00:00:00.999' PRIMARY KEY, n int);
		INSERT dbo.t VALUES ('2020-01-01', 1)`)
	env.EnableCDC("dbo.t")
	env.CatchUp()
	topic := env.Topic("dbo.t")
	key := env.Records(topic)[0].Key
	if !bytes.Contains(key, []byte(`"default":1000,`)) {
		t.Fatalf("the key is %s", key)
	}

	// An earlier release stored the default as it was declared, and wrote 999.
	rewriteRecord(t, env, "dbo.t", func(stored []byte) []byte {
		return bytes.ReplaceAll(stored, []byte("00:00:01Z"), []byte("00:00:00.999"))
	})
	env.Exec("UPDATE dbo.t SET n = 2")
	env.CatchUp()
	want, kept := bytes.Replace(key, []byte(`"default":1000,`), []byte(`"default":999,`), 1), 0
	for _, record := range env.Records(topic) {
		if bytes.Equal(record.Key, want) {
			kept++
		}
	}
	if kept != 1 {
		t.Errorf("%d records have the key %s, want the update", kept, want)
	}
}
