package replay_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/ledger"
)

// A batch applied twice would not show in a table with a key, so the journal has none.
func TestReplaySurvivesTwentyKillsAndARival(t *testing.T) {
	rig.OnEveryTarget(t, func(r *rig.Replay) {
		const seed, kills = 4, 20
		ctx, random := r.T.Context(), rand.New(rand.NewPCG(seed, 0))
		workload, err := ledger.Create(ctx, r.DB, seed, 4)
		r.Must(err)
		r.Must(workload.Fill(ctx))
		for _, table := range ledger.Tables() {
			r.EnableCDC(table)
		}
		r.Create("dbo.journal", "n int")
		r.Set("partitions", "2")
		r.Set("batch-events", "40")
		r.Exec("INSERT dbo.journal SELECT -value FROM GENERATE_SERIES(1, 2000)") // a backlog, so that replay is busy when killed
		r.Stream()
		r.AwaitEvents("dbo.journal", 2000) // a table without a key repeats what is written during its load
		write := func(round int) {
			r.Must(workload.Write(ctx, 3))
			r.Exec(fmt.Sprintf("INSERT dbo.journal SELECT value FROM GENERATE_SERIES(%d, %d)", 30*round, 30*round+29))
		}
		for round := range kills {
			write(round)
			began := time.Now()
			replayer := r.Start("replay")
			replayer.AwaitOutput("batch committed")
			// Some kills follow a commit at once, and others land within a later batch.
			if round%4 > 0 {
				time.Sleep(time.Duration(random.Float64() * float64(min(time.Since(began), 200*time.Millisecond)) / 2))
			}
			replayer.Kill()
		}
		for round := range 10 {
			write(kills + round)
		}
		r.AwaitCaughtUp()
		r.Set("batch-events", "150")
		rival := r.Start("replay", "--until-end")
		r.ReplayToEnd()
		rival.WantExit(0)
		r.WantEqual("hot", "warm", "bulky", "journal")
	})
}

// wantStop checks that replay fails, and names a place in the table's topic.
func wantStop(r *rig.Replay, table string, texts ...string) {
	r.T.Helper()
	logged := r.Start("replay", "--until-end").WantExit(1, texts...).Stderr
	if !regexp.MustCompile(`table "dbo.` + table + `", partition \d+, offset \d+`).MatchString(logged) {
		r.T.Errorf("the error names no place in %s: %s", table, logged)
	}
	if strings.Contains(logged, "private") {
		r.T.Errorf("the error has a row's value: %s", logged)
	}
}

func TestReplayStopsAtATargetThatDoesNotFitAndGoesOnOnceMended(t *testing.T) {
	rig.OnSQLTargets(t, func(r *rig.Replay) {
		r.Create("dbo.items", "id int PRIMARY KEY, n int, note nvarchar(20)")
		r.Create("dbo.journal", "n int")
		r.Exec(`INSERT dbo.items VALUES (1, 1, N'12'); INSERT dbo.journal VALUES (1)`)
		r.CatchUp()
		r.OnCopy("CREATE TABLE %s (id int, n int PRIMARY KEY, note varchar(20))", "items")
		wantStop(r, "items", "key")
		r.OnCopy("DROP TABLE %s", "items")
		r.OnCopy("CREATE TABLE %s (id int PRIMARY KEY, n int CHECK (n < 5), note varchar(20))", "items")
		r.ReplayToEnd()

		r.Exec(`UPDATE dbo.items SET n = 2, note = N'private'; INSERT dbo.journal VALUES (2)`)
		r.CatchUp()
		r.OnCopy("ALTER TABLE %s DROP COLUMN note", "items")
		wantStop(r, "items", "note")
		r.WantLines("the journal, after a failed batch,", rig.Lines(r.Copied("journal")["journal"], "n"), "1")
		r.OnCopy("ALTER TABLE %s ADD note varchar(20)", "items")
		r.ReplayToEnd()
		r.WantEqual("items", "journal")

		r.Exec(`UPDATE dbo.items SET n = 5`)
		r.CatchUp()
		wantStop(r, "items")
		r.WantLines("items", rig.Lines(r.Copied("items")["items"], "n"), "2")
	})
}

func TestReplayNamesAValueThatPostgreSQLCannotHold(t *testing.T) {
	r := rig.NewReplay(t, rig.ToPostgres)
	r.Set("partitions", "1")
	r.Create("dbo.notes", "id int PRIMARY KEY, body nvarchar(20)")
	r.Exec(`INSERT dbo.notes VALUES (1, N'fine'), (2, N'private' + NCHAR(0))`)
	r.CatchUp()
	wantStop(r, "notes", `partition 0, offset 1, column "body"`, "NUL")
}

func TestReplayStopsWhereTheTopicCannotBeTrusted(t *testing.T) {
	rig.OnEveryTarget(t, func(r *rig.Replay) {
		ctx, topic := r.T.Context(), r.Topic("dbo.items")
		r.Set("partitions", "1")
		r.Create("dbo.items", "id int PRIMARY KEY, n int")
		r.Exec(`INSERT dbo.items VALUES (1, 1), (2, 2)`)
		r.Sync()

		r.Exec(`DELETE dbo.items WHERE id = 1`)
		r.CatchUp()
		r.SetTopicConfig(topic, "delete.retention.ms", "1")
		wantStop(r, "items", "deletes may have vanished", "--rebuild")
		r.ReplayToEnd("--rebuild")
		r.SetTopicConfig(topic, "delete.retention.ms", "3600000")

		foreign := &kgo.Record{Topic: topic, Key: []byte("key"), Value: []byte("private")}
		r.Must(r.Kafka.ProduceSync(ctx, foreign).FirstErr())
		wantStop(r, "items", "not a ctcast message", fmt.Sprintf("offset %d:", foreign.Offset))

		var upTo kadm.Offsets
		upTo.AddOffset(topic, 0, foreign.Offset+1, -1)
		_, err := r.Admin.DeleteRecords(ctx, upTo)
		r.Must(err)
		wantStop(r, "items", "has left the topic", "--rebuild")
		r.WantEqual("items")

		r.Exec(`INSERT dbo.items VALUES (3, 3)`)
		r.MustRun("snapshot", "dbo.items", "--wait", "0")
		r.Sync("--rebuild")
		r.WantEqual("items")
	}, harness.FakeKafka())
}

func TestReplayClaimsNoCutWhileATableIsAhead(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLite)
	r.Set("max-message-bytes", "4096")
	r.Create("dbo.ahead", "id int PRIMARY KEY")
	r.Create("dbo.held", "id int PRIMARY KEY, body varchar(max)")
	r.CatchUp()
	r.Exec(`INSERT dbo.held VALUES (1, 'fits')`)
	r.CatchUp()
	r.Exec(`INSERT dbo.held VALUES (2, REPLICATE('x', 8000)); INSERT dbo.ahead VALUES (1)`)
	r.Start("run", "--until-caught-up").WantExit(3)

	r.Start("replay", "--until-end", "--target-table", "{table}_waiting").WantExit(3, "dbo.held", "name only the other tables")
	r.WantLines("ahead", rig.Lines(r.Copied("ahead_waiting")["ahead_waiting"], "id"))
	r.ReplayToEnd("dbo.ahead")
	r.WantEqual("ahead")
	r.Start("replay", "--until-end").WantExit(3, "dbo.held")
	held := slices.DeleteFunc(r.LoadLog(), func(row rig.TextRow) bool { return row["table_name"] != "dbo.held" })
	r.WantLines("the load log", rig.Lines(held, "written", "cut"), "1 NULL")
}

func TestReplayRefusesBadUsage(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLite)
	r.Create("dbo.a", "id int PRIMARY KEY")
	r.Create("dbo.b", "id int PRIMARY KEY")
	r.Start("replay", "--until-end").WantExit(1, "has never run")
	r.CatchUp()
	for want, flags := range map[string][]string{
		"sqlite:shop.db":           {"--to", "mysql://root:private@127.0.0.1/shop"},
		"create the directory":     {"--to", "sqlite:" + t.TempDir() + "/missing/copy.db"},
		"$HOME":                    {"--to", "delta:~/lake"},
		"a past time":              {"--as-of", "2999-01-01"},
		"20 hex digits":            {"--as-of", "0x0000002a00000b58"},
		"{schema} and {table}":     {"--target-table", "{name}"},
		"would both be replayed":   {"--target-table", "one"},
		`has no table "dbo.other"`: {"dbo.other"},
	} {
		if result := r.Start(append([]string{"replay", "--until-end"}, flags...)...).WantExit(2, want); strings.Contains(result.Stderr, "private") {
			t.Errorf("the password is in %q", result.Stderr)
		}
	}
}
