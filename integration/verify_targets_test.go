package integration_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
	"github.com/ctcast/ctcast/replay"
	"github.com/ctcast/ctcast/schema"
)

// targetURL returns what replay is given as --to.
func (r *replayRig) targetURL() string {
	for _, variable := range r.Environ() {
		if url, found := strings.CutPrefix(variable, "CTCAST_REPLAY_TO="); found {
			return url
		}
	}
	r.t.Fatal("the rig has no target")
	return ""
}

// wantAudited checks that audit finds the tables equal to their copies.
func (r *replayRig) wantAudited(tablesAndFlags ...string) {
	r.t.Helper()
	report := audit(r.t, r.Env, 0, append(tablesAndFlags, "--against", r.targetURL())...)
	for _, table := range report {
		table.want(r.t, "equal")
	}
	if len(report) == 0 {
		r.t.Error("audit compared no table")
	}
}

// replayLog replays, and returns what it logged.
func (r *replayRig) replayLog(flags ...string) string {
	r.t.Helper()
	return r.MustRun(append([]string{"replay", "--until-end"}, flags...)...).Stderr
}

const stillHas = "still has values"

func (r *replayRig) wantNamedAsExposed(logged, table string, columns ...string) {
	r.t.Helper()
	var named []string
	for line := range strings.Lines(strings.ReplaceAll(logged, `\"`, `"`)) {
		if _, rest, found := strings.Cut(line, `"dbo.`+table+`" of the target `+stillHas+` of column "`); found {
			column, _, _ := strings.Cut(rest, `"`)
			named = append(named, column)
		}
	}
	if !slices.Equal(named, columns) || strings.Count(logged, stillHas) != len(columns) {
		r.t.Errorf("replay should name the columns %q of %s:\n%s", columns, table, logged)
	}
}

func TestTargetsGetNoColumnThatIsNowHidden(t *testing.T) {
	for format, kinds := range map[string][]string{
		"avro": {toSQLite, toPostgres, toSQLServer, toDelta}, "debezium-avro": {toSQLite}, "debezium-json": {toSQLite},
	} {
		t.Run(format, func(t *testing.T) {
			onTargets(t, kinds, func(r *replayRig) { r.hideAfterPublishing(format) })
		})
	}
}

func (r *replayRig) hideAfterPublishing(format string) {
	// The token looks like a hash, so only the state can tell that it is none.
	token := strings.Repeat("5ec2e7", 10) + "0000"
	history := []string{"dbo.users", "--history", "--target-table", "versions"}
	r.Set("format", format)
	r.Set("hash-key", hashKey)
	r.create("users", "secret varchar(9), id int PRIMARY KEY, email varchar(40), token char(64), unlisted varchar(9), n int")
	r.Exec(`INSERT dbo.users VALUES ('SECRET-1', 1, 'Ada', @p1, 'SECRET-2', 1), ('SECRET-3', 2, 'SECRET-4', @p1, 'SECRET-5', 2)`, token)
	r.CatchUp()
	r.Exec(`UPDATE dbo.users SET n = 3, secret = 'SECRET-6' WHERE id = 2; DELETE dbo.users WHERE id = 2`)
	r.sync()
	r.wantNamedAsExposed(r.replayLog(history...), "versions")

	r.Set("config", r.WriteFile("ctcast.yaml", "table-settings:\n  dbo.users: {columns: [id, email, token, n], exclude: [SECRET], hash: [email, token]}\n"))
	r.MustRun("snapshot", "dbo.users", "--accept-schema", "--wait", "0")
	r.CatchUp()
	r.wantNamedAsExposed(r.replayLog(), "users", "secret", "unlisted")
	r.wantNamedAsExposed(r.replayLog(history...), "versions", "email", "secret", "token", "unlisted")

	r.wantNamedAsExposed(r.replayLog("--target-table", "fresh"), "fresh")
	r.wantLines("what a program reads", r.readAsProgram(),
		"d [id n] []", "r [id email token n] []", "r [id n] []", "r [id n] []", "u [id n] [n]")
	if r.kind == toDelta {
		r.must(os.RemoveAll(filepath.Join(r.lake, "dbo", "users")))
	}
	r.wantNamedAsExposed(r.replayLog("--rebuild"), "users")
	r.wantNamedAsExposed(r.replayLog(append(history, "--rebuild")...), "versions")
	copied := r.copied("users", "versions", "fresh")
	stored := fmt.Sprint(copied)
	if r.kind == toSQLite {
		r.must(r.copy.Close()) // the last connection empties the write-ahead log
		file, err := os.ReadFile(strings.TrimPrefix(r.targetURL(), "sqlite:"))
		r.must(err)
		stored += string(bytes.ReplaceAll(file, []byte("secret"), nil))
	}
	for _, leak := range []string{"SECRET", "secret", "Ada", token} {
		if strings.Contains(stored, leak) {
			r.t.Errorf("the target has %q: %v", leak, copied)
		}
	}
	r.wantLines("the copies", spell(slices.Concat(copied["users"], copied["fresh"]), "id", "email", "n"), "1 "+hashOfAda+" 1", "1 "+hashOfAda+" 1")
	r.wantLines("the history", spell(copied["versions"], "id", "email"), "1 "+hashOfAda, "1 NULL", "2 NULL", "2 NULL", "2 NULL")
}

// readAsProgram returns the operation, the columns and the changed ones of each
// event that the replay package hands over, sorted.
func (r *replayRig) readAsProgram() (lines []string) {
	registry, err := schema.NewRegistry(r.RegistryURL)
	r.must(err)
	config := replay.Config{Kafka: []kgo.Opt{kgo.SeedBrokers(strings.Split(r.Brokers, ",")...)}, Registry: registry, Pipeline: r.Name}
	r.must(replay.Read(r.t.Context(), config, func(batch *replay.Batch) error {
		for _, event := range batch.Events() {
			var names, changed []string
			for i := range max(len(event.Before), len(event.After)) {
				names = append(names, event.Columns[i].Name)
			}
			for _, i := range event.Changed {
				changed = append(changed, names[i])
			}
			lines = append(lines, fmt.Sprintf("%c %v %v", event.Op, names, changed))
		}
		return nil
	}))
	slices.Sort(lines)
	return lines
}

func TestTargetsLoseAHiddenColumnThatIsDroppedFromThem(t *testing.T) {
	onSQLTargets(t, func(r *replayRig) {
		r.create("users", "id int PRIMARY KEY, secret int, n int")
		r.Exec(`INSERT dbo.users VALUES (1, 7, 1)`)
		r.sync("--history")
		r.Exec(`UPDATE dbo.users SET n = 2`)
		r.CatchUp()
		r.Set("config", r.WriteFile("ctcast.yaml", "table-settings:\n  dbo.users: {exclude: [secret]}\n"))
		r.CatchUp()
		r.onCopy("ALTER TABLE %s DROP COLUMN secret", "users")
		r.wantNamedAsExposed(r.replayLog("--history"), "users")
		r.wantLines("the history", r.versions(r.copied("users")["users"]), "1 1", "1 2 current")
	})
}

// substituted follows the documented rule, for a stem that is already as it should be.
func substituted(stem, name string) string {
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_ct%x", stem, digest[:8])
}

func TestTargetsTakeAnyName(t *testing.T) {
	onEveryTarget(t, func(r *replayRig) {
		long, wide := strings.Repeat("n", 70), strings.Repeat("仓", 90)
		lookalike := substituted(long[:43], "dbo."+long+"1")
		tables := [][2]string{
			{"dbo", long + "1"}, {"dbo", long + "2"}, {"dbo", lookalike}, {long, "t"}, {"dbo", wide},
			{"dbo", "Orders"}, {"dbo", "orders"}, {"dbo", "orders_pkey"}, {"dbo", "a/b"}, {"dbo", "a_b"}, {"a", "b"},
			{"ctcast", "progress"}, {"dbo", "ctcast_load_log"}, {"dbo", "sqlite_x"}, {"pg_x", "t"}, {"sqlite", "t"}, {"dbo", "excluded"},
		}
		settings := "table-settings:\n"
		for _, schema := range []string{long, "a", "ctcast", "pg_x", "sqlite"} {
			r.Exec("CREATE SCHEMA " + schema)
		}
		each := func(statement string) {
			for i, name := range tables {
				r.Exec(fmt.Sprintf(statement, harness.QuoteName(name[0])+"."+harness.QuoteName(name[1]), i))
			}
		}
		each(`CREATE TABLE %s (id int PRIMARY KEY, a int, A int, xmin int, ctcast_current int, ` + long + `1 int, ` + long + `2 int)
			INSERT %[1]s VALUES (1, %d, 2, 3, 4, 5, 6)`)
		for i, name := range tables {
			r.EnableCDC(name[0]+"."+name[1], fmt.Sprintf("@capture_instance = N'i%d'", i))
			settings += fmt.Sprintf("  %q: {topic: %s.t%d}\n", name[0]+"."+name[1], r.Name, i)
		}
		r.Set("config", r.WriteFile("ctcast.yaml", settings))
		r.Set("partitions", "1")
		r.sync()
		each(`UPDATE %s SET A = 100 + %d`)
		r.sync()
		r.wantAudited()
		r.replay("dbo.excluded", "--history", "--target-table", "versions")
		r.wantLines("the history", spell(r.copied("versions")["versions"], substituted("ctcast_current", "ctcast_current")), "4", "4")
		if r.kind == toPostgres {
			r.wantLines("the long table", spell(r.copied(lookalike)[lookalike], "a", substituted("xmin", "xmin")), "0 3")
		}
	}, harness.Collation("Latin1_General_CS_AS"))
}

func TestTargetsKeepANameThatGainsARival(t *testing.T) {
	onTargets(t, []string{toSQLite, toSQLServer, toDelta}, func(r *replayRig) {
		r.Exec(`CREATE TABLE dbo.Orders (id int PRIMARY KEY); CREATE TABLE dbo.orders (id int PRIMARY KEY)
			INSERT dbo.Orders VALUES (1); INSERT dbo.orders VALUES (2)`)
		r.EnableCDC("dbo.orders", "@capture_instance = N'first'")
		r.sync()
		r.EnableCDC("dbo.Orders", "@capture_instance = N'second'")
		r.Exec(`INSERT dbo.orders VALUES (3)`)
		r.sync()
		r.replay("--rebuild")
		rival := substituted("Orders", "dbo.Orders")
		copied := r.copied("orders", rival)
		r.wantLines("the first", spell(copied["orders"], "id"), "2", "3")
		r.wantLines("its rival", spell(copied[rival], "id"), "1")
		r.wantAudited()
	}, harness.Collation("Latin1_General_CS_AS"))
}

func TestTargetsGetPastNUL(t *testing.T) {
	onEveryTarget(t, func(r *replayRig) {
		r.create("notes", "id int PRIMARY KEY, body nvarchar(2)")
		r.Exec(`INSERT dbo.notes VALUES (1, N'x' + NCHAR(0))`)
		r.CatchUp()
		replaced := "x\x00"
		if r.kind == toPostgres {
			replaced = "x\uFFFD"
			r.wantStop("notes", "bytea", "--invalid-text replace")
			r.onCopy("ALTER TABLE %s ALTER body TYPE bytea USING convert_to(body, 'UTF8')", "notes")
		}
		r.replay()
		r.wantAudited()

		replacing := []string{"--target-table", "replaced", "--invalid-text", "replace"}
		r.replay(replacing...)
		r.wantLines("replaced", spell(r.copied("replaced")["replaced"], "body"), replaced)
		r.wantAudited(replacing...)
	})
}

func TestTargetsNeverReplaceNULInAKey(t *testing.T) {
	r := newReplayRig(t, toPostgres, harness.Collation("Latin1_General_BIN2"))
	r.Set("invalid-text", "replace")
	r.create("codes", "code nvarchar(2) PRIMARY KEY")
	r.Exec(`INSERT dbo.codes VALUES (N'x' + NCHAR(0)), (N'x' + NCHAR(65533))`)
	r.CatchUp()
	r.wantStop("codes", "bytea")
	r.onCopy("ALTER TABLE %s ALTER code TYPE bytea USING convert_to(code, 'UTF8')", "codes")
	r.replay()
	r.wantLines("codes", spell(r.copied("codes")["codes"], "code"), "0x7800", "0x78efbfbd")
}

func TestTargetsTakeTheRemedyForACodePageInAFirstLoad(t *testing.T) {
	r := newReplayRig(t, toSQLServer, harness.Collation("Japanese_CI_AS"))
	r.create("notes", "id int PRIMARY KEY, body varchar(20)")
	r.Exec(`INSERT dbo.notes VALUES (1, N'日本語')`)
	r.CatchUp()
	r.wantStop("notes", "nvarchar")
	r.onCopy("ALTER TABLE %s ALTER COLUMN body nvarchar(20)", "notes")
	r.replay()
	r.wantEqual("notes")
}

func TestTargetsTakeADroppedColumnsSuccessor(t *testing.T) {
	onEveryTarget(t, func(r *replayRig) {
		// No registry's compatibility level stands in the way of this format.
		r.Set("format", "debezium-json")
		const formers = "b varchar(9), c varbinary(9), d int, e datetimeoffset(0), Note varchar(9)"
		const values = "'old', 0x01, 7, '2031-01-01 10:00 +02:00', 'old'"
		r.create("items", "id int PRIMARY KEY, "+formers)
		r.create("journal", "id int, "+formers)
		r.Exec(`INSERT dbo.items VALUES (1, ` + values + `), (2, ` + values + `); INSERT dbo.journal VALUES (1, ` + values + `)`)
		r.sync()
		alter := func(instance, change string) {
			for _, table := range []string{"items", "journal"} {
				r.Exec("ALTER TABLE dbo." + table + " " + change)
				r.EnableCDC("dbo."+table, fmt.Sprintf("@capture_instance = N'%s_%s'", instance, table))
			}
			r.CatchUp()
		}
		alter("second", "DROP COLUMN b, c, d, e, Note")
		r.DisableCDC("dbo.items", "dbo_items")
		r.DisableCDC("dbo.journal", "dbo_journal")
		alter("third", "ADD b int, c int, d varbinary(9), e date, note varchar(9)")
		r.Exec(`UPDATE dbo.items SET b = 5, c = 6, d = 0x02, e = '2031-02-03', note = 'new' WHERE id = 1; INSERT dbo.journal (id, b) VALUES (2, 5)`)
		r.CatchUp()

		r.Start("replay", "--until-end").WantExit(1, "--rebuild")
		r.replay("--rebuild")
		r.wantAudited("dbo.items")
		r.replay("dbo.items", "--history", "--target-table", "versions")
		copied, former := r.copied("items", "journal", "versions"), substituted("b_varchar_9_", "b varchar(9)")
		r.wantLines("items", spell(copied["items"], "id", "b", "c"), "1 5 6", "2 NULL NULL")
		r.wantLines("the journal", spell(copied["journal"], "id", "b"), "1 NULL", "2 5")
		r.wantLines("the history", slices.Compact(spell(copied["versions"], "id", "b", former)),
			"1 5 NULL", "1 NULL NULL", "1 NULL old", "2 NULL NULL", "2 NULL old")
		if r.kind != toDelta {
			return
		}
		if types := r.reader.Read(filepath.Join(r.lake, "dbo", "items")).Types; types["b"] != "integer" {
			r.t.Errorf("the columns %v have the types %v", slices.Sorted(maps.Keys(types)), types)
		}
	})
}

func TestTargetsGetPastAChangeOfTypeThatTheReleasedBinaryPublished(t *testing.T) {
	r := newReplayRig(t, toDelta)
	released := harness.Released(t, releaseWithoutEvidence)
	publish := func() {
		r.Capture()
		r.StartProgram(released, "run", "--until-caught-up").WantExit(0)
	}
	r.Set("format", "debezium-json")
	r.create("items", "id int PRIMARY KEY, b varchar(9)")
	r.create("journal", "id int, b varchar(9)")
	r.Exec(`INSERT dbo.items VALUES (1, 'old'); INSERT dbo.journal VALUES (1, 'old')`)
	publish()
	for _, table := range []string{"items", "journal"} {
		r.Exec(fmt.Sprintf("ALTER TABLE dbo.%s DROP COLUMN b\nGO\nALTER TABLE dbo.%[1]s ADD b int", table))
		r.EnableCDC("dbo."+table, "@capture_instance = N'second_"+table+"'")
		r.Exec("INSERT dbo." + table + " VALUES (2, 5)")
	}
	publish()
	r.wantStop("items", "ctcast snapshot")
	r.MustRun("snapshot", "dbo.items", "--wait", "0")
	r.sync("--rebuild")
	r.wantEqual("items")
	r.wantLines("the journal", spell(r.copied("journal")["journal"], "id", "b", substituted("b_varchar_9_", "b varchar(9)")), "1 NULL old", "2 5 NULL")
}

func TestTargetsWithRowsOfTheirOwnAreRefusedUnlessNothingWasLoaded(t *testing.T) {
	onSQLTargets(t, func(r *replayRig) {
		for _, table := range []string{"loaded", "seeded"} {
			r.create(table, "id int PRIMARY KEY")
			r.Exec("INSERT dbo." + table + " VALUES (1)")
			r.onCopy("CREATE TABLE %s (id int PRIMARY KEY)", table)
			r.onCopy("INSERT INTO %s VALUES (1)", table)
			r.CatchUp()
			r.Set("snapshot", "never")
		}
		r.onCopy("INSERT INTO %s VALUES (9)", "loaded")
		r.Exec(`INSERT dbo.seeded VALUES (2)`)
		r.CatchUp()
		r.Start("replay", "--until-end").WantExit(2, "dbo.loaded", "--rebuild")
		r.replay("dbo.loaded", "--rebuild")
		r.replay()
		r.wantEqual("loaded", "seeded")
	})
}

func TestTargetsGetAWiderKeyFromARebuild(t *testing.T) {
	r := newReplayRig(t, toSQLServer)
	r.Exec(`CREATE TABLE dbo.items (id smallint NOT NULL CONSTRAINT items_key PRIMARY KEY); INSERT dbo.items VALUES (1)`)
	r.EnableCDC("dbo.items")
	r.sync()
	r.DisableCDC("dbo.items", "all")
	r.Exec("ALTER TABLE dbo.items DROP CONSTRAINT items_key\nGO\nALTER TABLE dbo.items ALTER COLUMN id int NOT NULL\nGO\n" +
		"ALTER TABLE dbo.items ADD PRIMARY KEY (id); INSERT dbo.items VALUES (70000)")
	r.EnableCDC("dbo.items")
	r.CatchUp("--on-gap", "snapshot")
	r.wantStop("items", "out of range")
	r.replay("--rebuild")
	r.wantEqual("items")
}

// movableClock is a server's clock that a test sets forward or back.
type movableClock struct{ ahead atomic.Int64 }

func (c *movableClock) now() time.Time   { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *movableClock) set(to time.Time) { c.ahead.Store(int64(time.Until(to))) }

func TestTargetsHaveNoVersionThatEndsBeforeItBegins(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{toSQLite, toPostgres, toSQLServer, toDelta} {
		t.Run(kind, func(t *testing.T) {
			var clock movableClock
			r := newReplayRig(t, kind, harness.Simulator(sqlsim.Options{Now: clock.now}))
			start := time.Now()
			r.create("prices", "id int PRIMARY KEY, n int")
			r.Exec(`INSERT dbo.prices VALUES (1, 0)`)
			r.Stream()
			r.AwaitCaughtUp()
			events := 1
			// The clock steps back behind the snapshot row, within a batch, and between batches.
			for _, batch := range [][]int{{}, {-5}, {10, 5}, {7, 8, 20}} {
				for _, hours := range batch {
					clock.set(start.Add(time.Duration(hours) * time.Hour))
					r.Exec(`UPDATE dbo.prices SET n = n + 1`)
				}
				events += len(batch)
				r.AwaitEvents("dbo.prices", events)
				r.replay("--history")
			}
			rows := r.copied("prices")["prices"]
			r.wantLines("the history", r.versions(rows), "1 0", "1 1", "1 2", "1 3", "1 4", "1 5", "1 6 current")
			var starts []string
			for _, row := range rows {
				starts = append(starts, row["ctcast_valid_from"])
			}
			if !slices.IsSorted(starts) || len(slices.Compact(slices.Clone(starts))) != 3 {
				t.Errorf("the versions should begin at three rising times: %q", starts)
			}
		})
	}
}

func TestTargetsAreRightAsOfTheRepeatedHour(t *testing.T) {
	t.Parallel()
	// Berlin's clocks went from 03:00 back to 02:00 then.
	turn := time.Date(2025, 10, 26, 1, 0, 0, 0, time.UTC)
	for name, zone := range map[string]string{"zone of the server": "", "zone named by the user": "Europe/Berlin"} {
		t.Run(name, func(t *testing.T) {
			var clock movableClock
			clock.set(turn.Add(-3 * time.Hour))
			r := newReplayRig(t, toSQLite, harness.Simulator(sqlsim.Options{TimeZone: "W. Europe Standard Time", Now: clock.now}))
			r.Set("source-timezone", zone)
			r.Set("snapshot", "never")
			r.Set("keep-history", "876000h")
			r.create("ticks", "id int PRIMARY KEY")
			r.CatchUp()
			// Each run is a new process, which must find out from the log which pass it is in.
			var want []time.Time
			for _, run := range [][]time.Duration{{-30 * time.Minute, -30*time.Minute - 5*time.Second, -10 * time.Minute}, {10 * time.Minute}, {55 * time.Minute, 70 * time.Minute}} {
				for _, after := range run {
					clock.set(turn.Add(after))
					r.Exec(`INSERT dbo.ticks VALUES (@p1)`, len(want))
					want = append(want, turn.Add(after))
				}
				running := r.Stream()
				r.AwaitEvents("dbo.ticks", len(want))
				running.Stop()
			}
			for i, event := range r.Events("dbo.ticks") {
				if got := time.UnixMilli(event.Source.Int("ts_ms")); got.Sub(want[i]).Abs() > 4*time.Minute {
					t.Errorf("the commit at %v has the time %v", want[i], got.UTC())
				}
			}
			// The pipeline's own clock cannot be set, and --as-of goes back no further than its start.
			record := r.Offsets().Tables["dbo.ticks"]
			record["settled"].(map[string]any)["time"] = turn.Add(-2 * time.Hour)
			value, err := json.Marshal(record)
			r.must(err)
			r.must(r.Kafka.ProduceSync(t.Context(), &kgo.Record{Topic: r.OffsetsTopic(), Key: []byte("table/" + r.Topic("dbo.ticks")), Value: value}).FirstErr())
			r.replay("--as-of", turn.Add(30*time.Minute).Format(time.RFC3339))
			r.wantLines("ticks", spell(r.copied("ticks")["ticks"], "id"), "0", "1", "2", "3")
		})
	}
}

// The newest captured commit bears a later time than the present, yet proves nothing.
func TestCatchingUpWaitsForCaptureAfterTheClockWentBack(t *testing.T) {
	t.Parallel()
	var clock movableClock
	env := harness.New(t, harness.Simulator(sqlsim.Options{Now: clock.now}))
	env.Exec(`CREATE TABLE dbo.ticks (id int PRIMARY KEY)`)
	env.EnableCDC("dbo.ticks")
	env.CatchUp()
	env.StopCapture()
	clock.set(time.Now().Add(-time.Hour))
	env.Exec(`INSERT dbo.ticks VALUES (1)`)
	env.Start("run", "--until-caught-up", "--catch-up-timeout", "1s").WantExit(3)
	env.StartCapture()
	env.CatchUp()
	env.WantEvents("dbo.ticks", "c {id=1}")
}
