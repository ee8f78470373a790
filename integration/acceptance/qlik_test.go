package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestQlik(t *testing.T) { accept(t, openQlik) }

// newQlikRig has topics of one partition.
func newQlikRig(t *testing.T) (*rig, *replicate) {
	t.Helper()
	t.Parallel()
	r := newRig(t, openReplicate)
	r.Set("partitions", "1")
	return r, r.system.(*replicate)
}

// sequenceNumber returns a change_seq from long ago.
func sequenceNumber(n int) string { return fmt.Sprintf("2020010203040506%019d", n) }

// store writes a change row as Replicate would, and leaves the table itself alone.
func (r *replicate) store(table string, n int, operation, maskHex, values string) {
	r.t.Helper()
	r.exec(`INSERT INTO %s VALUES ('%s', '%c', '\x%s', '', '%s', 'a1', now(), %s)`,
		r.SQLName(table+r.suffix), sequenceNumber(n), operation[0], maskHex, operation, values)
}

func TestQlikLateRowIsNoticedAfterARestartAndPublishedByALoad(t *testing.T) {
	r, q := newQlikRig(t)
	r.people("people")
	q.store("people", 1, "INSERT", "8001", "1, 'Ada'")
	q.store("people", 3, "INSERT", "8001", "3, 'Cy'")
	r.publish(0)
	q.store("people", 2, "INSERT", "8001", "2, 'Bo'")
	r.wantGap("people", "--qlik-settle")
	if r.MustRun("purge", "--purge-margin", "0"); q.Retained("people") != 3 {
		t.Error("a table with a late row was purged")
	}
	r.loadAgain("people")
	r.wantRows("people", 3)
}

func TestQlikRowWaitsForTheSettlingInterval(t *testing.T) {
	r, q := newQlikRig(t)
	r.people("people")
	q.store("people", 2, "INSERT", "8001", "2, 'Bo'")
	running := r.Start("run", "--qlik-settle", "1h")
	r.Await("the load to end", func() bool { return r.started(1) && r.record("people").Has("settled") })
	running.Stop()
	q.store("people", 1, "INSERT", "8001", "1, 'Ada'")
	r.publish(0)
	r.wantLog("people", "c {id=1 name=Ada}", "c {id=2 name=Bo}")
}

func TestQlikPairIsNeverCut(t *testing.T) {
	r, q := newQlikRig(t)
	r.people("people")
	r.publish(0)
	r.exec(`INSERT INTO {people} VALUES (1, 'v0')`)
	want := []string{"c {id=1 name=v0}"}
	for i := range 6 {
		r.exec(fmt.Sprintf(`UPDATE {people} SET name = 'v%d'`, i+1))
		want = append(want, fmt.Sprintf("u {id=1 name=v%d} {id=1 name=v%d}", i, i+1))
	}
	r.publish(0, "--batch-rows", "4")
	r.wantLog("people", want...)

	// Replicate may also commit between the two.
	r.people("halves")
	q.store("halves", 1, "INSERT", "8001", "1, 'Ada'")
	q.store("halves", 2, "BEFOREIMAGE", "", "1, 'Ada'")
	running := r.Start("run")
	r.AwaitTable("public.halves", "the insert", func(record harness.JSON) bool { return record.Text("position") == "0"+sequenceNumber(1) })
	q.store("halves", 2, "UPDATE", "80", "2, 'Ada'")
	r.AwaitTable("public.halves", "the update", func(record harness.JSON) bool { return record.Text("position") == "0"+sequenceNumber(2) })
	running.Stop()
	r.wantLog("halves", "c {id=1 name=Ada}", "d {id=1 name=Ada}", "tombstone {id=1}", "c {id=2 name=Ada}")
}

func TestQlikMaskTellsNullFromNotLogged(t *testing.T) {
	r, q := newQlikRig(t)
	q.Create("items", []column{{"id", integer}, {"name", text}, {"price", integer}})
	r.exec(`INSERT INTO {items} VALUES (1, 'pen', 5), (2, 'ink', 6)`)
	q.Enable("items")
	r.publish(0)
	q.store("items", 1, "UPDATE", "0002", "1, NULL, 7")
	q.store("items", 2, "UPDATE", "0002", "1, NULL, NULL")
	q.store("items", 3, "DELETE", "80", "2, NULL, NULL")
	q.apply(`UPDATE items SET price = NULL; DELETE FROM items WHERE id = 2`)
	r.publish(0)
	var got []string
	for _, e := range r.log("items")[2:5] {
		got = append(got, fmt.Sprint(e, e.Changed, e.Unavailable, e.Transaction, " ", e.Source.Text("commit_lsn"), " ", e.Source.Int("ts_ms")))
	}
	facts := func(n int) string {
		return " {data_collection_order=0 id=a1 total_order=0} " + sequenceNumber(n) + " 1577934245060"
	}
	if want := []string{
		"u {id=1 name=pen price=7} [price] []" + facts(1),
		"u {id=1 name=pen price=NULL} [price] []" + facts(2),
		"d {id=2 name=NULL price=NULL} [] [before.name before.price]" + facts(3),
	}; !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	r.replayAndAudit()
}

func TestQlikTaskWithOtherNamesAndFewerHeaders(t *testing.T) {
	r, q := newQlikRig(t)
	q.suffix, q.prefix, q.afterImageOnly = "_CHG", "Q_", true
	q.headersOff = []string{"stream_position", "operation", "transaction_id", "timestamp"}
	r.people("masked")
	q.headersOff = []string{"change_oper", "change_mask"}
	r.people("plain")
	r.Set("qlik-suffix", "_chg")
	r.Start("run", "--until-caught-up").WantExit(3, "--qlik-header-prefix")
	r.Set("qlik-header-prefix", "q_")
	r.publish(0)
	for table, changed := range map[string][]string{"masked": {"name"}, "plain": {"id", "name"}} {
		r.exec(`INSERT INTO {`+table+`} VALUES (1, 'Ada')`, `UPDATE {`+table+`} SET name = NULL`)
		r.publish(0)
		r.wantLog(table, "c {id=1 name=Ada}", "u {id=1 name=NULL}")
		if update := r.log(table)[1]; !slices.Equal(update.Changed, changed) || len(update.Unavailable) > 0 {
			t.Errorf("the update of %s changed %q and lacks %q", table, update.Changed, update.Unavailable)
		}
	}
}

func TestQlikReloadAndTruncationAreGaps(t *testing.T) {
	r, q := newQlikRig(t)
	r.people("people")
	r.publish(0)
	r.insertApart("people", 1, 2)
	r.publish(0)

	q.exec(`DROP TABLE people, people__ct`)
	q.Create("people", q.columns["people"])
	r.insertApart("people", 2, 4)
	q.Enable("people")
	r.wantGap("people", "created again")
	r.loadAgain("people")
	r.wantRows("people", 3)

	r.exec(`INSERT INTO {people} VALUES (5, 'x')`, `TRUNCATE {people}`, `INSERT INTO {people} VALUES (6, 'x')`)
	r.wantGap("people", "truncated")
	r.wantRows("people", 4)
	r.publish(0, "--on-gap", "snapshot")
	r.wantRows("people", 1)
	r.replayAndAudit()
}

func TestQlikTablesStartAndMoveEachByItself(t *testing.T) {
	r, q := newQlikRig(t)
	for _, table := range []string{"early", "late"} {
		r.people(table)
		q.store(table, 1, "INSERT", "8001", "1, 'a'")
		q.store(table, 2, "INSERT", "8001", "2, 'b'")
	}
	r.people("idle")
	r.Set("snapshot", "never")
	r.publish(0, "--tables", "public.early", "--from", "earliest")
	r.publish(0)
	r.wantLog("early", "c {id=1 name=a}", "c {id=2 name=b}")
	r.wantLog("late")

	idleRecords := func() (n int) {
		for _, record := range r.Records(r.OffsetsTopic()) {
			if strings.HasSuffix(string(record.Key), ".idle") {
				n++
			}
		}
		return n
	}
	before := idleRecords()
	r.MustRun("offsets", "set", "public.late", "--to", sequenceNumber(1), "--wait", "0")
	q.store("early", 3, "INSERT", "8001", "3, 'c'")
	r.MustRun("offsets", "set", "public.early", "--to", "now", "--wait", "0")
	r.publish(0)
	q.store("early", 4, "INSERT", "8001", "4, 'd'")
	r.publish(0)
	r.wantLog("early", "c {id=1 name=a}", "c {id=2 name=b}", "c {id=4 name=d}")
	r.wantLog("late", "c {id=2 name=b}")
	if after := idleRecords(); after != before || before == 0 {
		t.Errorf("the idle table's record was written %d times, and then %d", before, after)
	}
	if shown := r.MustRun("offsets", "show").Stdout; !strings.Contains(shown, " "+sequenceNumber(4)) {
		t.Errorf("the position is not shown:\n%s", shown)
	}
	r.Start("replay", "--to", "sqlite:"+t.TempDir()+"/then.db", "--as-of", "2020-01-03T00:00:00Z").WantExit(2, "no order of commits")
}

func TestQlikOversizedChangeHoldsItsTableWhereItIs(t *testing.T) {
	r, q := newQlikRig(t)
	q.Create("notes", []column{{"id", integer}, {"note", "text"}})
	q.Enable("notes")
	r.people("people")
	r.publish(0, "--max-message-bytes", "2000")
	r.exec(`INSERT INTO {notes} VALUES (1, 'a'), (2, repeat('b', 5000)), (3, 'c')`, `INSERT INTO {people} VALUES (1, 'Ada')`)
	r.publish(3)
	r.wantRows("people", 1)
	r.wantLog("notes", "c {id=1 note=a}")
	r.publish(0, "--on-oversize", "omit")
	r.publish(0)
	r.wantLog("notes", "c {id=1 note=a}", "c {id=2 note=NULL}", "c {id=3 note=c}")
}

func TestQlikKeyNeedsNoIndexAndColumnsMayBeAdded(t *testing.T) {
	r, q := newQlikRig(t)
	r.people("people")
	q.exec(`ALTER TABLE people DROP CONSTRAINT people_pkey`)
	r.Set("config", r.WriteFile("ctcast.yaml", "table-settings:\n  public.people:\n    key: [ID]\n"))
	r.publish(0)
	r.exec(`INSERT INTO {people} VALUES (1, 'Ada')`, `DELETE FROM {people}`)
	r.publish(0)
	q.exec(`ALTER TABLE people ADD age int; ALTER TABLE people__ct ADD age int;
		INSERT INTO people__ct VALUES (next_change_seq(), 'I', '\x8003', '', 'INSERT', 'a1', now(), 2, 'Bo', 30)`)
	r.publish(0)
	r.wantLog("people", "c {id=1 name=Ada}", "d {id=1 name=Ada}", "tombstone {id=1}", "c {age=30 id=2 name=Bo}")
}

func TestQlikChangeTableAloneIsStreamedWithoutALoad(t *testing.T) {
	r, q := newQlikRig(t)
	r.people("people")
	q.exec(`DROP TABLE people`)
	q.store("people", 1, "INSERT", "8001", "1, 'Ada'")
	r.Start("run").WantExit(2, "shows no key")
	r.Set("config", r.WriteFile("ctcast.yaml", "table-settings:\n  public.people:\n    key: [id]\n"))
	r.Start("run", "--until-caught-up").WantExit(3, "is held", "--snapshot never")
	r.Set("snapshot", "never")
	r.MustRun("offsets", "reset", "public.people", "--wait", "0")
	r.MustRun("offsets", "set", "public.people", "--to", "earliest", "--wait", "0")
	r.publish(0)
	r.wantLog("people", "c {id=1 name=Ada}")
}

func TestQlikInDebeziumsFormat(t *testing.T) {
	r, q := newQlikRig(t)
	q.afterImageOnly = true
	r.people("people")
	r.Set("format", "debezium-json")
	r.Start("run", "--transaction-metadata").WantExit(2, "no order of commits")
	r.publish(0)
	r.exec(`INSERT INTO {people} VALUES (1, 'Ada'), (2, 'Bo')`, `UPDATE {people} SET name = 'Cy'`, `DELETE FROM {people} WHERE id = 2`)
	r.publish(0)
	r.replayAndAudit()
}
