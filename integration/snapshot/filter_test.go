package snapshot_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// setFilter gives later processes a table's `where`, and any further settings.
func setFilter(r *rig.Rig, table, where string, more ...string) {
	r.T.Helper()
	r.Configure(table, "{"+strings.Join(append(more, fmt.Sprintf("where: %q", where)), ", ")+"}")
}

// wantNothingSecret looks at every byte of a table's topic, aborted records included.
func wantNothingSecret(r *rig.Rig, table string) {
	r.T.Helper()
	for _, record := range r.UncommittedRecords(r.Topic(table)) {
		r.WantNoText(fmt.Sprintf("%s %s %s", record.Key, record.Value, record.Headers), "SECRET")
	}
}

// wantCopyHas compares some columns of a replayed table with the source's rows that match a condition.
func wantCopyHas(r *rig.Replay, table, where string, columns ...string) {
	r.T.Helper()
	matching := r.Query(r.DB, "SELECT * FROM dbo."+table+" WHERE "+where)
	r.WantLines("the copy", rig.Lines(r.Copied(table)[table], columns...), rig.Lines(matching, columns...)...)
}

func TestRowsEnterAndLeaveAFilterAsCreatesAndDeletes(t *testing.T) {
	r := rig.New(t)
	r.Set("partitions", "1")
	r.Set("chunk-rows", "2")
	r.Exec(`CREATE TABLE dbo.orders (id int PRIMARY KEY, status varchar(8), note nvarchar(max));
		INSERT dbo.orders VALUES (1, 'open', 'a'), (2, 'shut', 'SECRET'), (3, NULL, 'SECRET'), (4, 'OPEN ', 'd')`)
	r.EnableCDC("dbo.orders")
	setFilter(r, "dbo.orders", "status = 'open'", "exclude: [status]")
	r.CatchUp()
	r.Exec(`INSERT dbo.orders VALUES (5, 'open', 'e'), (6, 'shut', 'SECRET');
		UPDATE dbo.orders SET status = 'shut', note = 'SECRET' WHERE id = 1;
		UPDATE dbo.orders SET status = 'open', note = 'b' WHERE id = 2;
		UPDATE dbo.orders SET note = 'SECRET too' WHERE id = 3;
		UPDATE dbo.orders SET status = NULL WHERE id = 4;
		UPDATE dbo.orders SET note = 'f' WHERE id = 5;
		UPDATE dbo.orders SET id = 7, status = 'open', note = 'g' WHERE id = 6;
		DELETE dbo.orders WHERE id IN (3, 5)`)
	r.CatchUp("--batch-rows", "1")
	r.WantEvents("dbo.orders",
		"r {id=1 note=a}", "r {id=4 note=d}", "c {id=5 note=e}", "d {id=1 note=a}", "c {id=2 note=b}", "d {id=4 note=d}",
		"u {id=5 note=e} {id=5 note=f}", "c {id=7 note=g}", "d {id=5 note=f}")
	wantNothingSecret(r, "dbo.orders")
	r.WantText(r.MustRun("offsets", "show").Stdout, "has only the rows where status = 'open'")
}

// The server's own answer to each condition, written out as SQL, is what the topic must have.
func TestAFilterMeansWhatItsSQLMeansInLoadsChangesAndSweeps(t *testing.T) {
	const columns = `id int PRIMARY KEY, tiny tinyint, flag bit, price decimal(6,2), cash money, ratio real, ci varchar(4),
		cs nvarchar(4) COLLATE Latin1_General_CS_AS, padded char(4), day date, hour time(1), old datetime, seen datetime2(3),
		sent datetimeoffset(0), uid uniqueidentifier, raw varbinary(4), [a'b]]] int`
	const rows = `(%d1, 1, 1, 1.50, 1.5, 0.1, 'abcd', N'abc', 'ab', '2026-03-01', '09:30:00.5', '2026-03-01T09:30:00.003', '2026-03-01T09:30:00.001',
			'2026-03-01T10:00:00+01:00', '00000001-0000-0000-0000-000000000002', 0x01, 1),
		(%[1]d2, 255, 0, -2, 9, 0.2, 'L?%%', N'ABC', 'abc', '2026-03-02', '10:00:00', '2026-03-02', '2026-03-02',
			'2026-03-01T10:00:00+00:00', '00000002-0000-0000-0000-000000000001', 0x0102, 2),
		(%[1]d3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
		(%[1]d4, 7, 1, 9999.99, 0, 0, 'é''', N'Łą', '', '0001-01-01', '00:00', '1753-01-01', '9999-12-31',
			'2026-03-01T08:00:00-01:00', '00000000-0000-0000-0000-000000000000', 0x, 3)`
	conditions := []string{
		"tiny < 300 AND NOT tiny IN (7, 8)", "flag = 1 OR price IS NULL", "price BETWEEN -2 AND 1.5", "cash <> 1.5 AND ratio >= 0.15",
		"ci = 'ABCD' OR ci = 'É'''", "ci = 'abcde' OR ci = N'Łж%' OR tiny = 7", "cs = 'abc' OR cs = N'Łą'", "ci LIKE '%!%' ESCAPE '!' OR cs LIKE '[a-b]b_'",
		"padded = 'ab' OR padded NOT LIKE 'a%'", "day > '2026-03-01' OR hour = '09:30:00.5'", "old = '2026-03-01T09:30:00.003' OR seen > '2027-01-01'",
		"sent = '2026-03-01T09:00:00+00:00'", "uid > '00000002-0000-0000-0000-000000000001'", "raw = 0x0102 OR [a'b]]] = 3",
	}
	r := rig.New(t)
	r.Set("partitions", "1")
	settings := "table-settings:\n"
	each := func(do func(filtered, whole, where string)) {
		for i, where := range conditions {
			do(fmt.Sprintf("dbo.filtered%d", i), fmt.Sprintf("dbo.whole%d", i), where)
		}
	}
	insert := func(table string, tens int) { r.Exec("INSERT " + table + " VALUES " + fmt.Sprintf(rows, tens)) }
	each(func(filtered, whole, where string) {
		for _, table := range []string{filtered, whole} {
			r.Exec("CREATE TABLE " + table + " (" + columns + ")")
			insert(table, 1)
			r.EnableCDC(table)
		}
		settings += fmt.Sprintf("  %s: {where: %q}\n", filtered, where)
	})
	r.Set("config", r.WriteFile("ctcast.yaml", settings))
	r.CatchUp()

	// With their rows gone, only the whole tables' topics can say which keys a reload must sweep.
	var deletes string
	each(func(_, whole, _ string) { deletes += "DELETE " + whole + ";" })
	rig.SkipChanges(r.Env, deletes, "dbo.whole*")
	r.CatchUp()
	each(func(filtered, whole, where string) {
		insert(filtered, 2)
		r.Queue("snapshot", whole, "--where", where)
	})
	r.CatchUp()
	each(func(filtered, whole, where string) {
		matching := "SELECT id FROM " + filtered + " WHERE " + where
		if n := harness.Value[int](r.Env, "SELECT COUNT(*) FROM ("+matching+") m"); n == 0 || n == 8 {
			t.Errorf("%s matches %d rows, and so shows nothing", where, n)
		}
		r.WantTopicHas(r.Topic(filtered), matching)
		r.WantTopicHas(r.Topic(whole), "SELECT value AS id FROM GENERATE_SERIES(11, 14) WHERE value NOT IN ("+matching+")")
	})
}

func TestTheWidestKeyAndTheLongestFilterFitOneStatement(t *testing.T) {
	const keyColumns, values, rows = 32, 256, 70
	var columns, list []string
	for i := range keyColumns {
		columns = append(columns, fmt.Sprintf("k%d", i))
	}
	for i := range values {
		list = append(list, fmt.Sprint(rows+i))
	}
	r := rig.New(t)
	r.Set("partitions", "1")
	r.Exec(fmt.Sprintf("CREATE TABLE dbo.wide (%s int NOT NULL, PRIMARY KEY (%s)); INSERT dbo.wide SELECT value%s FROM GENERATE_SERIES(1, %d)",
		strings.Join(columns, " int NOT NULL, "), strings.Join(columns, ", "), strings.Repeat(", 0", keyColumns-1), rows))
	r.EnableCDC("dbo.wide")
	r.CatchUp()
	setFilter(r, "dbo.wide", "k0 IN ("+strings.Join(list, ", ")+")")
	r.CatchUp()
	r.WantOps("dbo.wide", fmt.Sprintf("r=%d d=%d", rows, rows-1))
}

func TestAFiltersValuesAreNeverPartOfAStatement(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Create("dbo.notes", "id int PRIMARY KEY, note nvarchar(40)")
	r.Exec(`INSERT dbo.notes VALUES (1, N'''; DROP TABLE dbo.notes --'), (2, 'other')`)
	r.Sim.Intercept(func(statement sqlsim.Statement) error {
		if strings.Contains(statement.Text, "DROP TABLE") {
			t.Errorf("a value is in %s", statement.Text)
		}
		return nil
	})
	const where = `note = '''; DROP TABLE dbo.notes --'`
	setFilter(r, "dbo.notes", where)
	r.CatchUp()
	r.Queue("snapshot", "dbo.notes", "--where", where)
	r.CatchUp()
	r.WantTopicHas(r.Topic("dbo.notes"), "SELECT * FROM dbo.notes WHERE id = 1")
}

func TestAChangedFilterPublishesOnlyWhatDiffersAndALostOneHolds(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLite)
	r.Set("snapshot", "initial")
	r.CreateWithRows("dbo.items", 10)
	r.LoseChanges("dbo.items", "UPDATE dbo.items SET n = CASE WHEN id < 10 THEN id END")
	want := func(where, ops string) {
		t.Helper()
		r.Sync()
		r.WantTopicHas(r.Topic("dbo.items"), "SELECT * FROM dbo.items WHERE "+where)
		r.WantOps("dbo.items", ops)
		r.WantAudited()
	}
	want("1 = 1", "r=10")
	setFilter(r.Rig, "dbo.items", "n <= 4")
	r.WantText(r.MustRun("check").Stdout, "its filter has changed")
	want("n <= 4", "r=10 d=6")
	setFilter(r.Rig, "dbo.items", "[n]<=4")
	want("n <= 4", "r=10 d=6")
	setFilter(r.Rig, "dbo.items", "id >= 3")
	want("id >= 3", "r=16 d=8")

	r.Configure("dbo.items", "{partitions: 2}")
	rig.Check(t, r.Env, 3).Want("problem", "tables dbo.items: ...no longer have a `where`")
	r.RunUntilHeld("dbo.items", "id >= 3", "--accept-schema")
	r.Queue("snapshot", "dbo.items")
	r.RunUntilHeld("dbo.items", "--accept-schema")
	r.WantOps("dbo.items", "r=16 d=8")
	r.Queue("snapshot", "dbo.items", "--accept-schema")
	want("1 = 1", "r=26 d=8")
}

func TestASkippedUpdateDoesNotKeepARowFromAWiderFilter(t *testing.T) {
	for _, skip := range []string{"unchanged", "update"} {
		t.Run(skip, func(t *testing.T) {
			r := rig.New(t)
			r.CreateWithRows("dbo.items", 3)
			r.LoseChanges("dbo.items", "UPDATE dbo.items SET n = id")
			setFilter(r, "dbo.items", "n <= 1", "exclude: [n]", "skip: ["+skip+"]")
			r.CatchUp()
			r.Exec("UPDATE dbo.items SET n = 1 WHERE id = 2")
			setFilter(r, "dbo.items", "n <= 2", "exclude: [n]", "skip: ["+skip+"]")
			r.CatchUp()
			r.WantTopicHas(r.Topic("dbo.items"), "SELECT id FROM dbo.items WHERE n <= 2")
		})
	}
}

func TestTheFiltersOfOverlappingEntriesAddUp(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 9)
	const glob = "table-settings:\n  'dbo.*': {where: id > 3 OR id = 1}\n"
	r.Set("config", r.WriteFile("ctcast.yaml", glob+"  dbo.items: {where: id < 6}\n"))
	r.CatchUp()
	r.Set("config", r.WriteFile("ctcast.yaml", glob))
	r.RunUntilHeld("dbo.items", `under "dbo.items"`)
	r.WantTopicHas(r.Topic("dbo.items"), "SELECT * FROM dbo.items WHERE id IN (1, 4, 5)")
}

func TestLosingEitherOfTwoFiltersUnderOneNameHolds(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 9)
	configure := func(top, own string) {
		file := fmt.Sprintf("table-settings: {dbo.items: {%s}}\npipelines:\n- name: %s\n  table-settings: {dbo.items: {%s}}\n", top, r.Name, own)
		r.Set("config", r.WriteFile("ctcast.yaml", file))
	}
	const top, own, neither = "where: id > 3", "where: id < 6", "partitions: 1"
	configure(top, own)
	r.CatchUp()
	configure(top, neither)
	r.RunUntilHeld("dbo.items", "no longer have a `where`")
	configure(neither, own)
	r.RunUntilHeld("dbo.items", "no longer have a `where`")
	r.WantTopicHas(r.Topic("dbo.items"), "SELECT * FROM dbo.items WHERE id IN (4, 5)")

	configure(top, "where: id < 7")
	r.CatchUp()
	r.WantTopicHas(r.Topic("dbo.items"), "SELECT * FROM dbo.items WHERE id IN (4, 5, 6)")
}

func TestAuditAndRepairsKeepToAFilter(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 4)
	setFilter(r, "dbo.items", "n = 0")
	r.Exec("UPDATE dbo.items SET n = 1 WHERE id > 2")
	r.CatchUp()
	rig.SkipChanges(r.Env, "UPDATE dbo.items SET n = 1 - n WHERE id IN (2, 3); UPDATE dbo.items SET n = 9 WHERE id = 4", "dbo.items")
	r.Stream()
	rig.Audit(t, r.Env, 3, "--repair")["dbo.items"].Want(t, "differs", "extra id=2", "missing id=3")
	rig.Audit(t, r.Env, 0)["dbo.items"].Want(t, "equal")
	r.WantTopicHas(r.Topic("dbo.items"), "SELECT * FROM dbo.items WHERE n = 0")
}

func TestABackfillAndATableWithoutAKeyKeepToAFilter(t *testing.T) {
	r := rig.New(t)
	r.Set("chunk-rows", "2")
	r.Set("partitions", "1")
	for table, key := range map[string]string{"dbo.keyed": "PRIMARY KEY", "dbo.keyless": ""} {
		r.Exec("CREATE TABLE " + table + " (id int " + key + ", note varchar(9)); INSERT " + table + " VALUES (1, 'a'), (2, 'SECRET'), (3, 'SECRET'), (4, 'b'), (5, 'SECRET')")
		r.EnableCDC(table)
	}
	setFilter(r, "dbo.*", "note < 's'")
	r.CatchUp()
	r.Exec(`UPDATE dbo.keyless SET note = 'SECRET' WHERE id = 1; INSERT dbo.keyless VALUES (6, 'SECRET'), (7, 'c');
		ALTER TABLE dbo.keyed ADD extra int NOT NULL DEFAULT 5`)
	r.AddInstance("dbo.keyed", "keyed_v2")
	r.CatchUp()
	events := harness.Strings(r.Events("dbo.keyless"))
	slices.Sort(events) // a heap's rows come in no order
	r.WantLines("the events", events, "c {id=7 note=c}", "d {id=1 note=a}", "r {id=1 note=a}", "r {id=4 note=b}")
	r.WantTopicHas(r.Topic("dbo.keyed"), "SELECT * FROM dbo.keyed WHERE id IN (1, 4)")
	r.WantOps("dbo.keyed", "r=4")
	wantNothingSecret(r, "dbo.keyed")
}

// Every column of a row outside the filter says SECRET, its key too.
func TestAnOldRowThatLacksATestedValueIsLeftToASweep(t *testing.T) {
	for name, settings := range map[string][]string{
		"own key": nil, "shared key": {"key: [shop]", "key-uniqueness: shared"}, "no key": {"key: []"},
	} {
		t.Run(name, func(t *testing.T) {
			quirks := sqlsim.Quirks{NullForNotNullBitInDeletes: true}
			r := rig.NewReplay(t, rig.ToSQLite, harness.Simulator(sqlsim.Options{Quirks: quirks}))
			r.Set("snapshot", "initial")
			r.Exec(`CREATE TABLE dbo.users (name varchar(9) PRIMARY KEY, shop varchar(9), shown bit NOT NULL);
				INSERT dbo.users VALUES ('a', 'west', 1), ('b', 'west', 1), ('c', 'west', 1), ('d', 'west', 1), ('e', 'west', 1), ('SECRET', 'SECRET', 0)`)
			r.Exec("ALTER TABLE dbo.users ADD rank int NOT NULL DEFAULT 1")
			r.EnableCDC("dbo.users")
			const where = "shown = 1 AND rank < 5"
			setFilter(r.Rig, "dbo.users", where, settings...)
			r.Sync()
			for _, change := range []string{
				"DELETE dbo.users WHERE name IN ('a', 'SECRET'); UPDATE dbo.users SET rank = 9, shop = 'SECRET' WHERE name = 'b'",
				"UPDATE dbo.users SET rank = 2, shop = 'east' WHERE name = 'c'; UPDATE dbo.users SET rank = 3 WHERE name = 'd'",
			} {
				r.Exec(change)
				r.Sync()
				wantCopyHas(r, "users", where, "name", "shop")
			}
			wantNothingSecret(r.Rig, "dbo.users")
			if name == "own key" {
				r.WantOps("dbo.users", "r=5 u=2 d=2")
			}
		})
	}
}

func TestOtherTestsDecideForAnOldRowThatLacksATestedValue(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Exec("CREATE TABLE dbo.users (id int PRIMARY KEY); INSERT dbo.users VALUES (1), (2), (3), (4)")
	r.Exec("ALTER TABLE dbo.users ADD rank int NOT NULL DEFAULT 1")
	r.EnableCDC("dbo.users")
	setFilter(r, "dbo.users", "id = 1 OR id > 2 AND rank = 1")
	r.CatchUp()
	r.Exec("DELETE dbo.users WHERE id < 3")
	r.CatchUp()
	r.WantOps("dbo.users", "r=3 d=1")
	if state := r.TableState("dbo.users"); state.Int("generation") != 1 {
		t.Errorf("the table was swept: %v", state)
	}

	r.Exec("DELETE dbo.users WHERE id = 3")
	r.Capture()
	r.WantText(r.MustRun("run", "--until-caught-up").Stderr, "ALTER TABLE [dbo].[users] REBUILD")
	r.WantOps("dbo.users", "r=3 d=2")
	r.Exec("ALTER TABLE [dbo].[users] REBUILD")
	r.Exec("DELETE dbo.users WHERE id = 4")
	r.Capture()
	r.WantNoText(r.MustRun("run", "--until-caught-up").Stderr, "sweep")
	r.WantOps("dbo.users", "r=3 d=3")
}

// The filter has the table compared with its topic after the change of its definition.
func TestANewColumnWhoseDefaultStandsForNullIsNoDifference(t *testing.T) {
	r := rig.New(t)
	r.Set("format", "debezium-json")
	r.Set("null-as-default", "true")
	r.CreateWithRows("dbo.items", 3)
	setFilter(r, "dbo.items", "id > 0")
	r.CatchUp()
	r.Exec("ALTER TABLE dbo.items ADD rank int NULL DEFAULT 5, label varchar(9) NULL DEFAULT 'none'")
	r.AddInstance("dbo.items", "items_v2")
	r.Capture()
	r.WantText(r.MustRun("run", "--until-caught-up").Stderr, "compar")
	if records := r.Records(r.Topic("dbo.items")); len(records) != 3 {
		t.Errorf("the topic has %d records, want only the 3 of its first load", len(records))
	}
}

func TestACollationThatMovesRowsAcrossAFilterIsNoticed(t *testing.T) {
	r := rig.New(t)
	r.Exec("CREATE TABLE dbo.users (id int PRIMARY KEY, kind varchar(9)); INSERT dbo.users VALUES (1, 'a'), (2, 'A')")
	r.EnableCDC("dbo.users")
	setFilter(r, "dbo.users", "kind = 'a'", "exclude: [kind]")
	r.CatchUp()
	r.Exec("ALTER TABLE dbo.users ALTER COLUMN kind varchar(9) COLLATE Latin1_General_CS_AS")
	r.CatchUp()
	r.WantTopicHas(r.Topic("dbo.users"), "SELECT 1 AS id")

	r.Exec("ALTER TABLE dbo.users DROP COLUMN kind")
	r.Exec("INSERT dbo.users VALUES (3)")
	r.RunUntilHeld("dbo.users", `column "kind" was dropped`)
}

func TestAFilterThatChangeRowsCannotDecideIsRefused(t *testing.T) {
	r := rig.New(t)
	r.Create("dbo.docs", "id int PRIMARY KEY, body varchar(max), old text, doc xml, twice AS id * 2, greek varchar(9) COLLATE Greek_CI_AS")
	for where, reason := range map[string]string{
		"body = 'a'": "old values", "old IS NULL": "old values", "doc IS NULL": "old values", "twice = 2": "is computed", "greek = 'a'": "code page",
	} {
		setFilter(r, "dbo.docs", where)
		rig.WantExit(t, r.Run("run"), 2, "dbo.docs", "character 1", reason)
	}
	rig.Check(t, r.Env, 3).Want("problem", "tables dbo.docs: ...cannot be applied")
	setFilter(r, "dbo.docs", "id = 1", "skip: [delete]")
	rig.WantExit(t, r.Run("run"), 2, "dbo.docs", "would stay in its topic")
	setFilter(r, "dbo.docs", "id == 1")
	rig.WantExit(t, r.Run("run"), 2, "line 2", "character 4", "write = in place of ==")
	r.Set("config", r.WriteFile("ctcast.yaml", "where: id = 1\n"))
	rig.WantExit(t, r.Run("run"), 2, "belongs under table-settings")
}
