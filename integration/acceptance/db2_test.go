package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestDb2(t *testing.T) { accept(t, db2Layout{}.open) }

func TestDb2OnZOSWithBeforeImagesAndTenByteSequences(t *testing.T) {
	accept(t, db2Layout{narrow: true, zOS: true, beforeImages: true}.simulate)
}

// newDb2Rig uses the stand-in even where a real server is at hand.
func newDb2Rig(t *testing.T, layout db2Layout) (*rig, *db2) {
	t.Parallel()
	r := newRig(t, layout.simulate)
	r.Set("partitions", "1")
	return r, r.system.(*db2)
}

func TestDb2CommitThatIsCapturedLateKeepsItsPlaceAndItsTime(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	r.people("people")
	r.publish(0)
	d.running.Lock()
	before := time.Now().Truncate(time.Millisecond)
	r.exec(`INSERT INTO {people} VALUES (1, 'late')`)
	after := time.Now()
	// Rows beyond the synchpoint prove nothing about those before them.
	d.exec(`CALL sim.store('` + d.changeTable("people") + `', nextval('sim.lsn') + 2, currval('sim.lsn'), 'I', '{"id": 2, "name": "early"}')`)
	owner := r.Offsets().Pipeline.Text("owner")
	r.Start("run")
	r.Await("ctcast to start", func() bool { return r.SettledOffsets().Pipeline.Text("owner") != owner })
	time.Sleep(200 * time.Millisecond)
	r.wantLog("people")
	d.running.Unlock()
	r.Await("both commits", func() bool { return len(r.log("people")) == 2 })
	r.wantLog("people", "c {id=1 name=late}", "c {id=2 name=early}")
	if at := time.UnixMilli(r.log("people")[0].Source.Int("ts_ms")); at.Before(before) || at.After(after) {
		t.Errorf("the commit's time is %v, not between %v and %v", at, before, after)
	}
}

func TestDb2IdlePollReadsOnlyCapturesProgress(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	r.people("people")
	d.running.Lock()
	defer d.running.Unlock()
	reader, poll := d.reader()
	d.exec(`REVOKE SELECT ON "ASN"."IBMSNAP_UOW", SYSCAT.TABLES, ` + d.changeTable("people") + ` FROM "` + d.login + `"`)
	if window, err := reader.Poll(t.Context(), poll); err != nil || window.End != poll.After {
		t.Errorf("an idle poll ends at %s, %v", window.End, err)
	}
	d.Capture()
	if _, err := reader.Poll(t.Context(), poll); err == nil || !strings.Contains(err.Error(), "setup-sql") {
		t.Errorf("a poll that needs the rights gives %v", err)
	}
}

func TestDb2NamesStayTextInTheScriptAndInReads(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	const table, quoted = `o'dd?; --é`, `"n""?{fn}"`
	d.exec(`CREATE TABLE `+d.SQLName(table)+` (`+quoted+` VARCHAR(9) NOT NULL PRIMARY KEY)`, `CREATE TABLE `+d.SQLName("two\nlines")+` (n INTEGER)`)
	d.setUp(table, nil)
	d.exec(`INSERT INTO ` + d.SQLName(table) + ` VALUES ('a')`)
	r.publish(0)
	d.exec(`INSERT INTO ` + d.SQLName(table) + ` VALUES ('b')`)
	r.publish(0)
	r.wantRows(table, 2)
	r.Start("setup-sql", "--tables", d.Name("two*")).WantExit(2, "control character")
}

func TestDb2PruningDuringAReadIsAGap(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	r.people("people")
	r.publish(0)
	r.insertApart("people", 1, 3)
	d.Capture()
	r.Set("db2-exempt", d.Name("people"))
	changes, expiry := d.changeTable("people"), d.expiry("people")
	// The policy stops the statement that selects values, after the window's own check.
	d.exec(`CREATE FUNCTION public.pause() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
		IF current_query() LIKE '%IBMSNAP_OPERATION%' THEN PERFORM pg_advisory_xact_lock_shared(2); END IF; RETURN true; END $$`,
		`ALTER TABLE `+changes+` ENABLE ROW LEVEL SECURITY`,
		`CREATE POLICY pruned ON `+changes+` USING (public.pause() AND (current_query() NOT LIKE '%IBMSNAP_OPERATION%' OR "id" = 3))`)
	pruning, err := d.db.BeginTx(t.Context(), nil)
	r.must(err)
	_, err = pruning.ExecContext(t.Context(), `SELECT pg_advisory_xact_lock(2);`+strings.Join(expiry, ";"))
	r.must(err)
	running := r.Start("run", "--until-caught-up")
	r.Await("the read", func() bool {
		return d.text(`SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event = 'advisory' AND usename = '`+d.login+`'`) != "0"
	})
	r.must(pruning.Commit())
	running.WantExit(3)
	r.wantHold("people", "removed the changes")
	r.wantLog("people")
}

func TestDb2ColdStartAndRestoreHoldTheTablesUntilTheyAreLoaded(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	r.people("people")
	r.insertApart("people", 1, 2)
	r.publish(0)
	reload := func(rows int) {
		t.Helper()
		r.MustRun("snapshot", d.Name("people"), "--wait", "0")
		r.publish(0)
		r.wantRows("people", rows)
	}
	r.exec(`DELETE FROM {people} WHERE "id" = 1`)
	d.exec(`CALL sim.cold_start()`)
	d.Enable("people")
	r.publish(3)
	r.wantHold("people", "cold-started")
	reload(1)

	d.running.Lock()
	d.Capture()
	backup := d.text(`SELECT last_value FROM sim.lsn`)
	r.insertApart("people", 3, 3)
	d.running.Unlock()
	r.publish(0)
	d.running.Lock()
	read := d.text(`SELECT last_value FROM sim.lsn`)
	r.exec(`DELETE FROM {people} WHERE "id" = 3`)
	d.exec(`DELETE FROM sim.log`, `SELECT setval('sim.lsn', `+backup+`)`,
		`DELETE FROM `+d.changeTable("people")+` WHERE IBMSNAP_COMMITSEQ > sim.seq(`+backup+`)`,
		`DELETE FROM "ASN"."IBMSNAP_UOW" WHERE IBMSNAP_COMMITSEQ > sim.seq(`+backup+`)`)
	r.insertApart("people", 4, 5)
	r.publish(3)
	r.wantHold("people", "restored")
	// The new log overtakes the old.
	d.exec(`SELECT setval('sim.lsn', ` + read + ` + 1000)`)
	d.running.Unlock()
	r.publish(3)
	r.wantHold("people", "other transactions")
	reload(3)
}

func TestDb2PairIsNeverCutByAPageOrABatch(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{narrow: true})
	r.people("people")
	r.publish(0)
	const rows = 30
	var want []string
	for _, format := range []string{"c {id=%d name=a}", "u {id=%[1]d name=a} {id=%[1]d name=b}"} {
		for id := 1; id <= rows; id++ {
			want = append(want, fmt.Sprintf(format, id))
		}
	}
	// A delete at the end of a commit is not the first half of the next one.
	want = append(want, "d {id=1 name=b}", "tombstone {id=1}", "c {id=1 name=c}")
	r.exec(fmt.Sprintf(`INSERT INTO {people} SELECT n, 'a' FROM generate_series(1, %d) n`, rows), `UPDATE {people} SET "name" = 'b'`,
		`DELETE FROM {people} WHERE "id" = 1`, `INSERT INTO {people} VALUES (1, 'c')`)
	d.Capture()
	d.exec(`INSERT INTO "ASN"."IBMSNAP_UOW" SELECT IBMSNAP_COMMITSEQ, IBMSNAP_LOGMARKER + interval '1 second' FROM "ASN"."IBMSNAP_UOW" ORDER BY 1 LIMIT 1`)
	r.publish(0, "--batch-rows", "3")
	r.wantLog("people", want...)
}

func TestDb2BeforeImagesAreToldFromColumnsAndNeededForTheKey(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	columns := []column{{"id", integer}, {"RAY", text}, {"XRAY", text}, {"scan", "CLOB"}}
	for table, images := range map[string][]column{"films": {columns[0], columns[2]}, "bare": nil} {
		d.Create(table, columns)
		r.exec(`INSERT INTO {` + table + `} VALUES (1, 'ray', 'xray', 'large')`)
		d.Enable(table)
		d.storeUpdatesWhole(table, images)
	}
	if refused := r.Run("run", "--until-caught-up"); refused.Code == 0 || !strings.Contains(refused.Stderr, "no before-images of key") {
		t.Fatalf("a key without before-images gives %+v", refused)
	}
	r.Set("config", r.WriteFile("ctcast.yaml", "table-settings:\n  "+d.Name("bare")+":\n    key: [id]\n"))
	if warned := r.publish(0).Stderr; !strings.Contains(warned, "type CLOB") {
		t.Errorf("the column that is left out is not named:\n%s", warned)
	}
	r.exec(`UPDATE {films} SET "RAY" = 'ray2', "XRAY" = 'xray2'`, `UPDATE {bare} SET "RAY" = 'ray2'`)
	r.publish(0)
	r.wantLog("films", "r {RAY=ray XRAY=xray id=1}", "u {RAY=NULL XRAY=xray id=1} {RAY=ray2 XRAY=xray2 id=1}")
	if got := r.log("films")[1].Unavailable; !slices.Equal(got, []string{"before.RAY"}) {
		t.Errorf("unavailable are %q", got)
	}
	r.wantLog("bare", "r {RAY=ray XRAY=xray id=1}", "u {RAY=ray2 XRAY=xray id=1}")
}

func TestDb2ReadsDebeziumsLayoutAndNoticesItsColdStart(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{controlSchema: "ASNCDC"})
	d.Create("people", []column{{"id", integer}, {"name", text}})
	d.setUp("people", nil, "INSERT INTO .*(PRUN|SIGNAL)")
	d.register("people", `STATE = 'A'`)
	r.Start("run", "--db2-control-schema", "ASN").WantExit(1, "--db2-control-schema")
	r.publish(0)
	r.exec(`INSERT INTO {people} VALUES (1, 'a')`, `UPDATE {people} SET "name" = 'b'`)
	r.publish(0)
	r.wantLog("people", "c {id=1 name=a}", "u {id=1 name=a} {id=1 name=b}")
	r.Start("purge", "--purge-margin", "0").WantExit(1, "setup-sql")
	d.exec(`CALL sim.cold_start()`)
	d.register("people", `STATE = 'A'`)
	r.publish(3)
	r.wantHold("people", "cold-started")
}

func TestDb2FollowsNewColumnsAndTheMigrationToSixteenBytes(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{narrow: true})
	r.people("people")
	r.publish(0)
	r.insertApart("people", 1, 1)
	d.running.Lock()
	d.Capture()
	d.exec(`CREATE OR REPLACE FUNCTION sim.width() RETURNS integer RETURN 16`)
	for table, columns := range map[string][]string{
		d.changeTable("people"): {"IBMSNAP_COMMITSEQ", "IBMSNAP_INTENTSEQ"}, `"ASN"."IBMSNAP_UOW"`: {"IBMSNAP_COMMITSEQ"},
		`"ASN"."IBMSNAP_REGISTER"`: {"SYNCHPOINT", "CD_OLD_SYNCHPOINT", "CD_NEW_SYNCHPOINT"}, `"ASN"."IBMSNAP_PRUNE_SET"`: {"SYNCHPOINT"},
	} {
		for _, name := range columns {
			d.exec(fmt.Sprintf(`UPDATE %s SET %s = X'000000000000' || %[2]s`, table, name))
		}
	}
	d.running.Unlock()
	r.exec(`ALTER TABLE {people} ADD COLUMN "age" INTEGER`)
	advice := r.publish(0).Stderr
	statement := `ALTER TABLE ` + d.changeTable("people") + ` ADD COLUMN "age" INTEGER`
	if !strings.Contains(strings.ReplaceAll(advice, `\`, ""), statement) {
		t.Errorf("the log lacks %s:\n%s", statement, advice)
	}
	d.exec(statement)
	r.exec(`INSERT INTO {people} VALUES (2, 'y', 7)`)
	r.publish(0)
	if got := harness.Strings(r.log("people")); len(got) < 2 || got[0] != "c {id=1 name=x}" || !slices.Contains(got, "c {age=7 id=2 name=y}") {
		t.Errorf("got %q", got)
	}
	r.MustRun("audit")
}

func TestDb2PurgeOfOneTableLeavesAnothersChanges(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	r.people("fast")
	r.people("held")
	r.publish(0)
	d.exec(`REVOKE SELECT ON ` + d.changeTable("held") + ` FROM "` + d.login + `"`)
	r.insertApart("held", 1, 2)
	r.insertApart("fast", 1, 2)
	r.publish(3)
	r.wantHold("held", "GRANT SELECT")
	r.MustRun("purge", d.Name("fast"), "--purge-margin", "0")
	if d.Capture(); d.Retained("fast") != 0 || d.Retained("held") != 2 {
		t.Fatalf("%d and %d changes are left, want 0 and 2", d.Retained("fast"), d.Retained("held"))
	}
	d.Enable("held")
	r.publish(0)
	r.wantRows("held", 2)
}

func TestDb2CheckAndStatusSayWhatIsWrong(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	says := func(result harness.Result, code int, wanted ...string) {
		t.Helper()
		said := strings.Join(strings.Fields(result.Stdout+result.Stderr), " ")
		if result.Code != code || slices.ContainsFunc(wanted, func(text string) bool { return !strings.Contains(said, text) }) {
			t.Fatalf("got %+v, want code %d and %q", result, code, wanted)
		}
	}
	r.people("people")
	d.Create("other", []column{{"id", integer}})
	says(r.Run("check", "--purge"), 0, "commits are reaching the change tables")
	says(r.Run("check", "--tables", d.Name("other")), 3, "setup-sql")
	says(r.Run("check", "--source-encrypt", "strict"), 2, "only for SQL Server")
	says(r.Run("check", "--source", "db2://u@127.0.0.1/shop?driver=absent"), 3, "IBM Data Server Driver")
	r.publish(0)
	if said := r.Run("status").Stdout; strings.Contains(said, "asncap") {
		t.Errorf("a running Capture is reported as\n%s", said)
	}

	d.running.Lock()
	defer d.running.Unlock()
	d.exec(`UPDATE "ASN"."IBMSNAP_REGISTER" SET SYNCHTIME = SYNCHTIME - interval '1 hour'`, `UPDATE "ASN"."IBMSNAP_CAPPARMS" SET STARTMODE = 'COLD'`)
	says(r.Run("status"), 3, "asncap")
	d.setUp("people", []string{"--undo"})
	says(r.Run("check", "--purge"), 3, "asncap", "WARMNS", "GRANT SELECT ON "+d.SQLName("people"), "not its subscriber")
	d.register("people", `STATE = 'S', STATE_INFO = 'ASN0011E'`)
	says(r.Run("check"), 3, "ASN0011E")
}
