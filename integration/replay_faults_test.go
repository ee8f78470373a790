package integration_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

// A batch applied twice would not show in a table with a key, so the journal has none.
func TestReplaySurvivesTwentyKillsAndARival(t *testing.T) {
	onEveryTarget(t, func(r *replayRig) {
		const seed, kills = 4, 20
		ctx, random := r.t.Context(), rand.New(rand.NewPCG(seed, 0))
		workload, err := ledger.Create(ctx, r.DB, seed, 4)
		r.must(err)
		r.must(workload.Fill(ctx))
		for _, table := range ledger.Tables() {
			r.EnableCDC(table)
		}
		r.create("journal", "n int")
		r.Set("partitions", "2")
		r.Set("batch-events", "40")
		r.Exec("INSERT dbo.journal SELECT -value FROM GENERATE_SERIES(1, 2000)") // a backlog, so that replay is busy when killed
		r.Stream()
		r.AwaitEvents("dbo.journal", 2000) // a table without a key repeats what is written during its load
		write := func(round int) {
			r.must(workload.Write(ctx, 3))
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
		r.replay()
		rival.WantExit(0)
		r.wantEqual("hot", "warm", "bulky", "journal")
	})
}

func TestReplayOutlastsLostConnectionsAndFindsNewTables(t *testing.T) {
	r := newReplayRig(t, toPostgres, harness.RealKafka())
	to, err := url.Parse(harness.Postgres(t))
	r.must(err)
	r.copy = r.open("pgx", to.String())
	database, brokers := harness.NewProxy(t, to.Host), r.ProxyKafka()
	to.Host = database.URL
	replayer := r.Start("replay", "--to", to.String(), "--brokers", brokers.URL)
	replayer.AwaitOutput("waiting for the pipeline")
	r.create("journal", "n int")
	r.Stream()
	r.AwaitTable("dbo.journal", "the end of its load", func(record harness.JSON) bool { return !record.Has("load") })
	replayer.AwaitOutput("batch committed")
	awaitRows := func(table string, n int) {
		r.Await("rows in "+table, func() bool {
			var count int
			err := r.copy.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM "+r.name("dbo", table)).Scan(&count)
			return err == nil && count >= n
		})
	}

	database.Refuse()
	r.Exec(`INSERT dbo.journal VALUES (1)`)
	replayer.AwaitOutput("trying again")
	database.Heal()
	awaitRows("journal", 1)
	brokers.Cut()
	r.create("later", "id int PRIMARY KEY")
	r.Exec(`INSERT dbo.later VALUES (1); INSERT dbo.journal VALUES (2)`)
	awaitRows("later", 1)
	awaitRows("journal", 2)
	replayer.Stop()
	r.wantEqual("journal", "later")
}

// wantStop checks that replay fails, and names a place in the table's topic.
func (r *replayRig) wantStop(table string, texts ...string) {
	r.t.Helper()
	logged := r.Start("replay", "--until-end").WantExit(1, texts...).Stderr
	if !regexp.MustCompile(`table "dbo.` + table + `", partition \d+, offset \d+`).MatchString(logged) {
		r.t.Errorf("the error names no place in %s: %s", table, logged)
	}
	if strings.Contains(logged, "private") {
		r.t.Errorf("the error has a row's value: %s", logged)
	}
}

func TestReplayStopsAtATargetThatDoesNotFitAndGoesOnOnceMended(t *testing.T) {
	onSQLTargets(t, func(r *replayRig) {
		r.create("items", "id int PRIMARY KEY, n int, note nvarchar(20)")
		r.create("journal", "n int")
		r.Exec(`INSERT dbo.items VALUES (1, 1, N'12'); INSERT dbo.journal VALUES (1)`)
		r.CatchUp()
		r.onCopy("CREATE TABLE %s (id int, n int PRIMARY KEY, note varchar(20))", "items")
		r.wantStop("items", "key")
		r.onCopy("DROP TABLE %s", "items")
		r.onCopy("CREATE TABLE %s (id int PRIMARY KEY, n int CHECK (n < 5), note varchar(20))", "items")
		r.replay()

		r.Exec(`UPDATE dbo.items SET n = 2, note = N'private'; INSERT dbo.journal VALUES (2)`)
		r.CatchUp()
		r.onCopy("ALTER TABLE %s DROP COLUMN note", "items")
		r.wantStop("items", "note")
		r.wantLines("the journal, after a failed batch,", spell(r.copied("journal")["journal"], "n"), "1")
		r.onCopy("ALTER TABLE %s ADD note varchar(20)", "items")
		r.replay()
		r.wantEqual("items", "journal")

		r.Exec(`UPDATE dbo.items SET n = 5`)
		r.CatchUp()
		r.wantStop("items")
		r.wantLines("items", spell(r.copied("items")["items"], "n"), "2")
	})
}

func TestReplayNamesAValueThatPostgreSQLCannotHold(t *testing.T) {
	r := newReplayRig(t, toPostgres)
	r.Set("partitions", "1")
	r.create("notes", "id int PRIMARY KEY, body nvarchar(20)")
	r.Exec(`INSERT dbo.notes VALUES (1, N'fine'), (2, N'private' + NCHAR(0))`)
	r.CatchUp()
	r.wantStop("notes", `partition 0, offset 1, column "body"`, "NUL")
}

func TestReplayStopsWhereTheTopicCannotBeTrusted(t *testing.T) {
	onEveryTarget(t, func(r *replayRig) {
		ctx, topic := r.t.Context(), r.Topic("dbo.items")
		r.Set("partitions", "1")
		r.create("items", "id int PRIMARY KEY, n int")
		r.Exec(`INSERT dbo.items VALUES (1, 1), (2, 2)`)
		r.sync()

		r.Exec(`DELETE dbo.items WHERE id = 1`)
		r.CatchUp()
		r.keepTombstones(ctx, topic, "1")
		r.wantStop("items", "deletes may have vanished", "--rebuild")
		r.replay("--rebuild")
		r.keepTombstones(ctx, topic, "3600000")

		foreign := &kgo.Record{Topic: topic, Key: []byte("key"), Value: []byte("private")}
		r.must(r.Kafka.ProduceSync(ctx, foreign).FirstErr())
		r.wantStop("items", "not a ctcast message", fmt.Sprintf("offset %d:", foreign.Offset))

		var upTo kadm.Offsets
		upTo.AddOffset(topic, 0, foreign.Offset+1, -1)
		_, err := r.Admin.DeleteRecords(ctx, upTo)
		r.must(err)
		r.wantStop("items", "has left the topic", "--rebuild")
		r.wantEqual("items")

		r.Exec(`INSERT dbo.items VALUES (3, 3)`)
		r.MustRun("snapshot", "dbo.items", "--wait", "0")
		r.sync("--rebuild")
		r.wantEqual("items")
	}, harness.FakeKafka())
}

func (r *replayRig) keepTombstones(ctx context.Context, topic, millis string) {
	_, err := r.Admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "delete.retention.ms", Value: &millis}}, topic)
	r.must(err)
}

func TestReplayClaimsNoCutWhileATableIsAhead(t *testing.T) {
	r := newReplayRig(t, toSQLite)
	r.Set("max-message-bytes", "4096")
	r.create("ahead", "id int PRIMARY KEY")
	r.create("held", "id int PRIMARY KEY, body varchar(max)")
	r.CatchUp()
	r.Exec(`INSERT dbo.held VALUES (1, 'fits')`)
	r.CatchUp()
	r.Exec(`INSERT dbo.held VALUES (2, REPLICATE('x', 8000)); INSERT dbo.ahead VALUES (1)`)
	r.Start("run", "--until-caught-up").WantExit(3)

	r.Start("replay", "--until-end", "--target-table", "{table}_waiting").WantExit(3, "dbo.held", "name only the other tables")
	r.wantLines("ahead", spell(r.copied("ahead_waiting")["ahead_waiting"], "id"))
	r.replay("dbo.ahead")
	r.wantEqual("ahead")
	r.Start("replay", "--until-end").WantExit(3, "dbo.held")
	held := slices.DeleteFunc(r.loadLog(), func(row textRow) bool { return row["table_name"] != "dbo.held" })
	r.wantLines("the load log", spell(held, "written", "cut"), "1 NULL")
}

func TestReplayRefusesBadUsage(t *testing.T) {
	r := newReplayRig(t, toSQLite)
	r.create("a", "id int PRIMARY KEY")
	r.create("b", "id int PRIMARY KEY")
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
