package replay_test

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
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
	"github.com/ctcast/ctcast/replay"
	"github.com/ctcast/ctcast/schema"
)

// replayLog replays, and returns what it logged.
func replayLog(r *rig.Replay, flags ...string) string {
	r.T.Helper()
	return r.MustRun(append([]string{"replay", "--until-end"}, flags...)...).Stderr
}

const stillHas = "still has values"

func wantNamedAsExposed(r *rig.Replay, logged, table string, columns ...string) {
	r.T.Helper()
	var named []string
	for line := range strings.Lines(strings.ReplaceAll(logged, `\"`, `"`)) {
		if _, rest, found := strings.Cut(line, `"dbo.`+table+`" of the target `+stillHas+` of column "`); found {
			column, _, _ := strings.Cut(rest, `"`)
			named = append(named, column)
		}
	}
	if !slices.Equal(named, columns) || strings.Count(logged, stillHas) != len(columns) {
		r.T.Errorf("replay should name the columns %q of %s:\n%s", columns, table, logged)
	}
}

func TestTargetsGetNoColumnThatIsNowHidden(t *testing.T) {
	for format, kinds := range map[string][]string{
		"avro": {rig.ToSQLite, rig.ToPostgres, rig.ToSQLServer, rig.ToDelta}, "debezium-avro": {rig.ToSQLite}, "debezium-json": {rig.ToSQLite},
	} {
		t.Run(format, func(t *testing.T) {
			rig.OnTargets(t, kinds, func(r *rig.Replay) { hideAfterPublishing(r, format) })
		})
	}
}

func hideAfterPublishing(r *rig.Replay, format string) {
	// The token looks like a hash, so only the state can tell that it is none.
	token := strings.Repeat("5ec2e7", 10) + "0000"
	history := []string{"dbo.users", "--history", "--target-table", "versions"}
	r.Set("format", format)
	r.Set("hash-key", rig.HashKey)
	r.Create("dbo.users", "secret varchar(9), id int PRIMARY KEY, email varchar(40), token char(64), unlisted varchar(9), n int")
	r.Exec(`INSERT dbo.users VALUES ('SECRET-1', 1, 'Ada', @p1, 'SECRET-2', 1), ('SECRET-3', 2, 'SECRET-4', @p1, 'SECRET-5', 2)`, token)
	r.CatchUp()
	r.Exec(`UPDATE dbo.users SET n = 3, secret = 'SECRET-6' WHERE id = 2; DELETE dbo.users WHERE id = 2`)
	r.Sync()
	wantNamedAsExposed(r, replayLog(r, history...), "versions")

	r.Set("config", r.WriteFile("ctcast.yaml", "table-settings:\n  dbo.users: {columns: [id, email, token, n], exclude: [SECRET], hash: [email, token]}\n"))
	r.MustRun("snapshot", "dbo.users", "--accept-schema", "--wait", "0")
	r.CatchUp()
	wantNamedAsExposed(r, replayLog(r), "users", "secret", "unlisted")
	wantNamedAsExposed(r, replayLog(r, history...), "versions", "email", "secret", "token", "unlisted")

	wantNamedAsExposed(r, replayLog(r, "--target-table", "fresh"), "fresh")
	r.WantLines("what a program reads", readAsProgram(r),
		"d [id n] []", "r [id email token n] []", "r [id n] []", "r [id n] []", "u [id n] [n]")
	if r.Kind == rig.ToDelta {
		r.Must(os.RemoveAll(filepath.Join(r.Lake, "dbo", "users")))
	}
	wantNamedAsExposed(r, replayLog(r, "--rebuild"), "users")
	wantNamedAsExposed(r, replayLog(r, append(history, "--rebuild")...), "versions")
	copied := r.Copied("users", "versions", "fresh")
	stored := fmt.Sprint(copied)
	if r.Kind == rig.ToSQLite {
		r.Must(r.Copy.Close()) // the last connection empties the write-ahead log
		file, err := os.ReadFile(strings.TrimPrefix(r.TargetURL(), "sqlite:"))
		r.Must(err)
		stored += string(bytes.ReplaceAll(file, []byte("secret"), nil))
	}
	for _, leak := range []string{"SECRET", "secret", "Ada", token} {
		if strings.Contains(stored, leak) {
			r.T.Errorf("the target has %q: %v", leak, copied)
		}
	}
	r.WantLines("the copies", rig.Lines(slices.Concat(copied["users"], copied["fresh"]), "id", "email", "n"), "1 "+rig.HashOfAda+" 1", "1 "+rig.HashOfAda+" 1")
	r.WantLines("the history", rig.Lines(copied["versions"], "id", "email"), "1 "+rig.HashOfAda, "1 NULL", "2 NULL", "2 NULL", "2 NULL")
}

// readAsProgram returns the operation, the columns and the changed ones of each
// event that the replay package hands over, sorted.
func readAsProgram(r *rig.Replay) (lines []string) {
	registry, err := schema.NewRegistry(r.RegistryURL)
	r.Must(err)
	config := replay.Config{Kafka: []kgo.Opt{kgo.SeedBrokers(strings.Split(r.Brokers, ",")...)}, Registry: registry, Pipeline: r.Name}
	r.Must(replay.Read(r.T.Context(), config, func(batch *replay.Batch) error {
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
	rig.OnSQLTargets(t, func(r *rig.Replay) {
		r.Create("dbo.users", "id int PRIMARY KEY, secret int, n int")
		r.Exec(`INSERT dbo.users VALUES (1, 7, 1)`)
		r.Sync("--history")
		r.Exec(`UPDATE dbo.users SET n = 2`)
		r.CatchUp()
		r.Set("config", r.WriteFile("ctcast.yaml", "table-settings:\n  dbo.users: {exclude: [secret]}\n"))
		r.CatchUp()
		r.OnCopy("ALTER TABLE %s DROP COLUMN secret", "users")
		wantNamedAsExposed(r, replayLog(r, "--history"), "users")
		r.WantLines("the history", r.Versions(r.Copied("users")["users"]), "1 1", "1 2 current")
	})
}

// substituted returns the documented substitute for a name that a target cannot take:
// the given stem, and a digest of the name.
func substituted(stem, name string) string {
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_ct%x", stem, digest[:8])
}

func TestTargetsTakeAnyName(t *testing.T) {
	rig.OnEveryTarget(t, func(r *rig.Replay) {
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
		r.Sync()
		each(`UPDATE %s SET A = 100 + %d`)
		r.Sync()
		r.WantAudited()
		r.ReplayToEnd("dbo.excluded", "--history", "--target-table", "versions")
		r.WantLines("the history", rig.Lines(r.Copied("versions")["versions"], substituted("ctcast_current", "ctcast_current")), "4", "4")
		if r.Kind == rig.ToPostgres {
			r.WantLines("the long table", rig.Lines(r.Copied(lookalike)[lookalike], "a", substituted("xmin", "xmin")), "0 3")
		}
	}, harness.Collation("Latin1_General_CS_AS"))
}

func TestTargetsKeepANameThatGainsARival(t *testing.T) {
	rig.OnTargets(t, []string{rig.ToSQLite, rig.ToSQLServer, rig.ToDelta}, func(r *rig.Replay) {
		r.Exec(`CREATE TABLE dbo.Orders (id int PRIMARY KEY); CREATE TABLE dbo.orders (id int PRIMARY KEY)
			INSERT dbo.Orders VALUES (1); INSERT dbo.orders VALUES (2)`)
		r.EnableCDC("dbo.orders", "@capture_instance = N'first'")
		r.Sync()
		r.EnableCDC("dbo.Orders", "@capture_instance = N'second'")
		r.Exec(`INSERT dbo.orders VALUES (3)`)
		r.Sync()
		r.ReplayToEnd("--rebuild")
		rival := substituted("Orders", "dbo.Orders")
		copied := r.Copied("orders", rival)
		r.WantLines("the first", rig.Lines(copied["orders"], "id"), "2", "3")
		r.WantLines("its rival", rig.Lines(copied[rival], "id"), "1")
		r.WantAudited()
	}, harness.Collation("Latin1_General_CS_AS"))
}

func TestTargetsGetPastNUL(t *testing.T) {
	rig.OnEveryTarget(t, func(r *rig.Replay) {
		r.Create("dbo.notes", "id int PRIMARY KEY, body nvarchar(2)")
		r.Exec(`INSERT dbo.notes VALUES (1, N'x' + NCHAR(0))`)
		r.CatchUp()
		replaced := "x\x00"
		if r.Kind == rig.ToPostgres {
			replaced = "x\uFFFD"
			wantStop(r, "notes", "bytea", "--invalid-text replace")
			r.OnCopy("ALTER TABLE %s ALTER body TYPE bytea USING convert_to(body, 'UTF8')", "notes")
		}
		r.ReplayToEnd()
		r.WantAudited()

		replacing := []string{"--target-table", "replaced", "--invalid-text", "replace"}
		r.ReplayToEnd(replacing...)
		r.WantLines("replaced", rig.Lines(r.Copied("replaced")["replaced"], "body"), replaced)
		r.WantAudited(replacing...)
	})
}

func TestTargetsNeverReplaceNULInAKey(t *testing.T) {
	r := rig.NewReplay(t, rig.ToPostgres, harness.Collation("Latin1_General_BIN2"))
	r.Set("invalid-text", "replace")
	r.Create("dbo.codes", "code nvarchar(2) PRIMARY KEY")
	r.Exec(`INSERT dbo.codes VALUES (N'x' + NCHAR(0)), (N'x' + NCHAR(65533))`)
	r.CatchUp()
	wantStop(r, "codes", "bytea")
	r.OnCopy("ALTER TABLE %s ALTER code TYPE bytea USING convert_to(code, 'UTF8')", "codes")
	r.ReplayToEnd()
	r.WantLines("codes", rig.Lines(r.Copied("codes")["codes"], "code"), "0x7800", "0x78efbfbd")
}

func TestTargetsTakeTheRemedyForACodePageInAFirstLoad(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLServer, harness.Collation("Japanese_CI_AS"))
	r.Create("dbo.notes", "id int PRIMARY KEY, body varchar(20)")
	r.Exec(`INSERT dbo.notes VALUES (1, N'日本語')`)
	r.CatchUp()
	wantStop(r, "notes", "nvarchar")
	r.OnCopy("ALTER TABLE %s ALTER COLUMN body nvarchar(20)", "notes")
	r.ReplayToEnd()
	r.WantEqual("notes")
}

func TestTargetsTakeADroppedColumnsSuccessor(t *testing.T) {
	rig.OnEveryTarget(t, func(r *rig.Replay) {
		// No registry's compatibility level stands in the way of this format.
		r.Set("format", "debezium-json")
		const formers = "b varchar(9), c varbinary(9), d int, e datetimeoffset(0), Note varchar(9)"
		const values = "'old', 0x01, 7, '2031-01-01 10:00 +02:00', 'old'"
		r.Create("dbo.items", "id int PRIMARY KEY, "+formers)
		r.Create("dbo.journal", "id int, "+formers)
		r.Exec(`INSERT dbo.items VALUES (1, ` + values + `), (2, ` + values + `); INSERT dbo.journal VALUES (1, ` + values + `)`)
		r.Sync()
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
		r.ReplayToEnd("--rebuild")
		r.WantAudited("dbo.items")
		r.ReplayToEnd("dbo.items", "--history", "--target-table", "versions")
		copied, former := r.Copied("items", "journal", "versions"), substituted("b_varchar_9_", "b varchar(9)")
		r.WantLines("items", rig.Lines(copied["items"], "id", "b", "c"), "1 5 6", "2 NULL NULL")
		r.WantLines("the journal", rig.Lines(copied["journal"], "id", "b"), "1 NULL", "2 5")
		r.WantLines("the history", slices.Compact(rig.Lines(copied["versions"], "id", "b", former)),
			"1 5 NULL", "1 NULL NULL", "1 NULL old", "2 NULL NULL", "2 NULL old")
		if r.Kind != rig.ToDelta {
			return
		}
		if types := r.Reader.Read(filepath.Join(r.Lake, "dbo", "items")).Types; types["b"] != "integer" {
			r.T.Errorf("the columns %v have the types %v", slices.Sorted(maps.Keys(types)), types)
		}
	})
}

func TestTargetsGetPastAChangeOfTypeThatTheReleasedBinaryPublished(t *testing.T) {
	r := rig.NewReplay(t, rig.ToDelta)
	released := harness.Released(t, rig.ReleaseWithoutEvidence)
	publish := func() {
		r.Capture()
		r.StartProgram(released, "run", "--until-caught-up").WantExit(0)
	}
	r.Set("format", "debezium-json")
	r.Create("dbo.items", "id int PRIMARY KEY, b varchar(9)")
	r.Create("dbo.journal", "id int, b varchar(9)")
	r.Exec(`INSERT dbo.items VALUES (1, 'old'); INSERT dbo.journal VALUES (1, 'old')`)
	publish()
	for _, table := range []string{"items", "journal"} {
		r.Exec(fmt.Sprintf("ALTER TABLE dbo.%s DROP COLUMN b\nGO\nALTER TABLE dbo.%[1]s ADD b int", table))
		r.EnableCDC("dbo."+table, "@capture_instance = N'second_"+table+"'")
		r.Exec("INSERT dbo." + table + " VALUES (2, 5)")
	}
	publish()
	wantStop(r, "items", "ctcast snapshot")
	r.MustRun("snapshot", "dbo.items", "--wait", "0")
	r.Sync("--rebuild")
	r.WantEqual("items")
	r.WantLines("the journal", rig.Lines(r.Copied("journal")["journal"], "id", "b", substituted("b_varchar_9_", "b varchar(9)")), "1 NULL old", "2 5 NULL")
}

func TestTargetsWithRowsOfTheirOwnAreRefusedUnlessNothingWasLoaded(t *testing.T) {
	rig.OnSQLTargets(t, func(r *rig.Replay) {
		for _, table := range []string{"loaded", "seeded"} {
			r.Create("dbo."+table, "id int PRIMARY KEY")
			r.Exec("INSERT dbo." + table + " VALUES (1)")
			r.OnCopy("CREATE TABLE %s (id int PRIMARY KEY)", table)
			r.OnCopy("INSERT INTO %s VALUES (1)", table)
			r.CatchUp()
			r.Set("snapshot", "never")
		}
		r.OnCopy("INSERT INTO %s VALUES (9)", "loaded")
		r.Exec(`INSERT dbo.seeded VALUES (2)`)
		r.CatchUp()
		r.Start("replay", "--until-end").WantExit(2, "dbo.loaded", "--rebuild")
		r.ReplayToEnd("dbo.loaded", "--rebuild")
		r.ReplayToEnd()
		r.WantEqual("loaded", "seeded")
	})
}

func TestTargetsGetAWiderKeyFromARebuild(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLServer)
	r.Exec(`CREATE TABLE dbo.items (id smallint NOT NULL CONSTRAINT items_key PRIMARY KEY); INSERT dbo.items VALUES (1)`)
	r.EnableCDC("dbo.items")
	r.Sync()
	r.DisableCDC("dbo.items", "all")
	r.Exec("ALTER TABLE dbo.items DROP CONSTRAINT items_key\nGO\nALTER TABLE dbo.items ALTER COLUMN id int NOT NULL\nGO\n" +
		"ALTER TABLE dbo.items ADD PRIMARY KEY (id); INSERT dbo.items VALUES (70000)")
	r.EnableCDC("dbo.items")
	r.CatchUp("--on-gap", "snapshot")
	wantStop(r, "items", "out of range")
	r.ReplayToEnd("--rebuild")
	r.WantEqual("items")
}

func TestTargetsHaveNoVersionThatEndsBeforeItBegins(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{rig.ToSQLite, rig.ToPostgres, rig.ToSQLServer, rig.ToDelta} {
		t.Run(kind, func(t *testing.T) {
			var clock rig.Clock
			r := rig.NewReplay(t, kind, harness.Simulator(sqlsim.Options{Now: clock.Now}))
			start := time.Now()
			r.Create("dbo.prices", "id int PRIMARY KEY, n int")
			r.Exec(`INSERT dbo.prices VALUES (1, 0)`)
			r.Stream()
			r.AwaitCaughtUp()
			events := 1
			// The clock steps back behind the snapshot row, within a batch, and between batches.
			for _, batch := range [][]int{{}, {-5}, {10, 5}, {7, 8, 20}} {
				for _, hours := range batch {
					clock.Set(start.Add(time.Duration(hours) * time.Hour))
					r.Exec(`UPDATE dbo.prices SET n = n + 1`)
				}
				events += len(batch)
				r.AwaitEvents("dbo.prices", events)
				r.ReplayToEnd("--history")
			}
			rows := r.Copied("prices")["prices"]
			r.WantLines("the history", r.Versions(rows), "1 0", "1 1", "1 2", "1 3", "1 4", "1 5", "1 6 current")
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
			var clock rig.Clock
			clock.Set(turn.Add(-3 * time.Hour))
			r := rig.NewReplay(t, rig.ToSQLite, harness.Simulator(sqlsim.Options{TimeZone: "W. Europe Standard Time", Now: clock.Now}))
			r.Set("source-timezone", zone)
			r.Set("snapshot", "never")
			r.Set("keep-history", "876000h")
			r.Create("dbo.ticks", "id int PRIMARY KEY")
			r.CatchUp()
			// Each run is a new process, which must find out from the log which pass it is in.
			var want []time.Time
			for _, run := range [][]time.Duration{{-30 * time.Minute, -30*time.Minute - 5*time.Second, -10 * time.Minute}, {10 * time.Minute}, {55 * time.Minute, 70 * time.Minute}} {
				for _, after := range run {
					clock.Set(turn.Add(after))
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
			r.Must(err)
			r.Must(r.Kafka.ProduceSync(t.Context(), &kgo.Record{Topic: r.OffsetsTopic(), Key: []byte("table/" + r.Topic("dbo.ticks")), Value: value}).FirstErr())
			r.ReplayToEnd("--as-of", turn.Add(30*time.Minute).Format(time.RFC3339))
			r.WantLines("ticks", rig.Lines(r.Copied("ticks")["ticks"], "id"), "0", "1", "2", "3")
		})
	}
}

// The newest captured commit bears a later time than the present, yet proves nothing.
func TestCatchingUpWaitsForCaptureAfterTheClockWentBack(t *testing.T) {
	t.Parallel()
	var clock rig.Clock
	env := harness.New(t, harness.Simulator(sqlsim.Options{Now: clock.Now}))
	env.Exec(`CREATE TABLE dbo.ticks (id int PRIMARY KEY)`)
	env.EnableCDC("dbo.ticks")
	env.CatchUp()
	env.StopCapture()
	clock.Set(time.Now().Add(-time.Hour))
	env.Exec(`INSERT dbo.ticks VALUES (1)`)
	env.Start("run", "--until-caught-up", "--catch-up-timeout", "1s").WantExit(3)
	env.StartCapture()
	env.CatchUp()
	env.WantEvents("dbo.ticks", "c {id=1}")
}
