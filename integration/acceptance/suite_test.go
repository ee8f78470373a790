package acceptance

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

// accept runs the suite on one kind of source. On Apache Kafka, the replay and the
// audit that end each case read compacted topics.
func accept(t *testing.T, open opener, options ...harness.Option) {
	t.Parallel()
	for name, test := range map[string]func(*rig){
		"InsertsUpdatesDeletesAndKeyChanges": changesArrive,
		"UpdatesAreWholeRows":                updatesAreWholeRows,
		"ValuesAreExact":                     valuesAreExact,
		"ValuesAreExactInEveryTarget":        valuesAreExactInEveryTarget,
		"FirstLoadUnderWritesAndKills":       loadAndStreamSurviveKills,
		"AGapHoldsItsTableUntilItIsLoaded":   gapIsHeldAndRepaired,
		"APausedTableLosesNothing":           pauseLosesNothing,
		"AnOutboxSendsEachInsertOnce":        outboxSendsEachInsertOnce,
		"LagIsKnownEarlyInARun":              lagIsKnownEarly,
		"PurgeKeepsWhatIsUnpublished":        purgeKeepsTheUnpublished,
		"WaitCoversEarlierCommits":           waitCoversEarlierCommits,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, open, options...)
			test(r)
			if t.Failed() {
				return
			}
			if r.Fake == nil {
				r.compact()
			}
			r.replayAndAudit()
		})
	}
}

// replayAndAudit returns the path of the replayed database.
func (r *rig) replayAndAudit() string {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "replica.db")
	r.MustRun("replay", "--until-end", "--to", "sqlite:"+path, "--target-schema", "main")
	r.MustRun("audit")
	r.MustRun("audit", "--against", "sqlite:"+path, "--target-schema", "main")
	return path
}

func changesArrive(r *rig) {
	r.Set("partitions", "1")
	r.system.Create("people", []column{{"id", integer}, {"name", text}})
	r.exec(`INSERT INTO {people} VALUES (1, 'Ada')`)
	r.system.Enable("people")
	r.publish(0)
	r.exec(`INSERT INTO {people} VALUES (2, 'Bo')`,
		`UPDATE {people} SET "name" = NULL WHERE "id" = 1`,
		`UPDATE {people} SET "name" = 'Cy' WHERE "id" = 2`,
		`UPDATE {people} SET "id" = 3 WHERE "id" = 2`,
		`DELETE FROM {people} WHERE "id" = 1`)
	r.publish(0)
	r.publish(0)
	r.wantLog("people", "r {id=1 name=Ada}", "c {id=2 name=Bo}",
		"u {id=1 name=Ada} {id=1 name=NULL}", "u {id=2 name=Bo} {id=2 name=Cy}",
		"d {id=2 name=Cy}", "tombstone {id=2}", "c {id=3 name=Cy}",
		"d {id=1 name=NULL}", "tombstone {id=1}")

	// The audit that ends every case must be able to fail.
	path := r.replayAndAudit()
	replica, err := sql.Open("sqlite", path)
	r.must(err)
	_, err = replica.ExecContext(r.t.Context(), `UPDATE people SET name = 'Di'`)
	r.must(err)
	r.must(replica.Close())
	r.Start("audit", "--against", "sqlite:"+path, "--target-schema", "main").WantExit(3)
}

// updatesAreWholeRows publishes a backlog, so the table no longer has what the events must show.
func updatesAreWholeRows(r *rig) {
	r.Set("partitions", "1")
	r.system.Create("people", []column{{"id", integer}, {"name", text}, {"city", text}})
	r.exec(`INSERT INTO {people} VALUES (1, 'Ada', 'Oslo'), (2, 'Bo', NULL), (3, 'Cy', 'Rome')`)
	r.system.Enable("people")
	r.publish(0)
	loaded := harness.Strings(r.log("people"))
	r.exec(`UPDATE {people} SET "name" = 'Al' WHERE "id" = 1`,
		`UPDATE {people} SET "name" = 'Bea' WHERE "id" = 2`,
		`UPDATE {people} SET "name" = 'Cai' WHERE "id" = 3`,
		`UPDATE {people} SET "id" = 20 WHERE "id" = 2`,
		`UPDATE {people} SET "city" = 'Bern' WHERE "id" = 1`,
		`DELETE FROM {people} WHERE "id" = 3`,
		`INSERT INTO {people} VALUES (3, 'Di', 'Riga')`)
	r.publish(0, "--batch-rows", "2")
	r.wantLog("people", append(loaded,
		"u {city=Oslo id=1 name=Ada} {city=Oslo id=1 name=Al}",
		"u {city=NULL id=2 name=Bo} {city=NULL id=2 name=Bea}",
		"u {city=Rome id=3 name=Cy} {city=Rome id=3 name=Cai}",
		"d {city=NULL id=2 name=Bea}", "tombstone {id=2}", "c {city=NULL id=20 name=Bea}",
		"u {city=Oslo id=1 name=Al} {city=Bern id=1 name=Al}",
		"d {city=Rome id=3 name=Cai}", "tombstone {id=3}", "c {city=Riga id=3 name=Di}")...)
}

func valuesAreExact(r *rig) {
	samples := r.system.Samples()
	columns, literals := []column{{"id", integer}}, ""
	for i, s := range samples {
		columns, literals = append(columns, column{"v" + strconv.Itoa(i), s.sqlType}), literals+", "+s.literal
	}
	insert := func(id int) {
		r.exec(fmt.Sprintf(`INSERT INTO {samples} VALUES (%d%s)`, id, literals), fmt.Sprintf(`INSERT INTO {samples} ("id") VALUES (%d)`, -id))
	}
	r.system.Create("samples", columns)
	insert(1)
	r.system.Enable("samples")
	r.publish(0)
	insert(2)
	r.publish(0)

	events := r.log("samples")
	if len(events) != 4 || len(samples) == 0 {
		r.t.Fatalf("got %d events for %d samples, want two loaded and two streamed", len(events), len(samples))
	}
	for _, event := range events {
		for i, s := range samples {
			if event.Key.Int("id") < 0 {
				s.literal, s.want = "NULL", "NULL"
			}
			if got := event.After.Text(columns[i+1].name); got != s.want {
				r.t.Errorf("%s %.80s arrives in event %q as %.80s, want %.80s", s.sqlType, s.literal, event.Op, got, s.want)
			}
		}
	}
}

func valuesAreExactInEveryTarget(r *rig) {
	postgres := harness.Postgres(r.t)
	valuesAreExact(r)
	for _, target := range []string{postgres, r.SourceURL, "delta:" + r.t.TempDir()} {
		r.MustRun("replay", "--until-end", "--to", target, "--target-schema", "replica")
		r.MustRun("audit", "--against", target, "--target-schema", "replica")
	}
	var got string
	r.must(r.DB.QueryRow(`SELECT TYPE_NAME(system_type_id) FROM sys.columns WHERE object_id = OBJECT_ID('replica.samples') AND name = 'id'`).Scan(&got))
	if got != "int" {
		r.t.Errorf("an integer is replayed into SQL Server as %s", got)
	}
}

func loadAndStreamSurviveKills(r *rig) {
	const seed, kills = 1, 10
	r.Set("batch-rows", strconv.Itoa(batchRows))
	r.Set("batches-per-commit", "2")
	r.Set("chunk-rows", "20")
	r.Set("snapshot-rate", "2000")
	w := r.workload(seed)
	stopWriting := w.Start(r.t.Context(), 40*time.Millisecond)
	defer func() { r.must(stopWriting()) }()

	random, loaded, duringLoad := rand.New(rand.NewPCG(seed, 0)), -1, 0
	loading := func() bool { return r.SettledOffsets().Tables[r.system.Name(withoutSchema(ledger.Bulk))].Has("load") }
	for kill := range kills {
		before := r.written()
		running := r.Start("run")
		r.Await("ctcast to write", func() bool {
			r.system.Capture()
			return r.written() > before && r.started(len(ledger.Tables())) && (kill < kills/2 || !loading())
		})
		if loaded < 0 {
			loaded = len(w.Ledger())
		}
		time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
		running.Kill()
		if loading() {
			duringLoad++
		}
	}
	r.must(w.Write(r.t.Context(), 20))
	r.must(stopWriting())
	r.publish(0)
	r.t.Logf("%d of %d kills came during the load", duringLoad, kills)
	r.verify(w, loaded)
}

// written adds up the ends of the tables' topics, committed or not.
func (r *rig) written() (sum int64) {
	r.t.Helper()
	ends, err := r.Admin.ListEndOffsets(r.t.Context())
	r.must(err)
	for topic, partitions := range ends {
		for _, end := range partitions {
			if strings.HasPrefix(topic, r.Name+".") && topic != r.OffsetsTopic() {
				sum += max(0, end.Offset)
			}
		}
	}
	return sum
}

// started reports whether so many tables have a place from which they stream.
func (r *rig) started(tables int) bool {
	for _, record := range r.SettledOffsets().Tables {
		if !record.Has("unstarted") {
			tables--
		}
	}
	return tables == 0
}

// insertApart commits rows at different times, as some systems prune by time.
func (r *rig) insertApart(table string, first, last int) {
	r.t.Helper()
	for id := first; id <= last; id++ {
		r.exec(fmt.Sprintf(`INSERT INTO {%s} VALUES (%d, 'x')`, table, id))
		time.Sleep(10 * time.Millisecond)
	}
}

func (r *rig) wantRows(table string, want int) {
	r.t.Helper()
	if rows := harness.Rebuild(r.log(table)); len(rows) != want {
		r.t.Fatalf("the topic of %s leads to %v, want %d rows", table, rows, want)
	}
}

// reloader is a fixture in which a table is only a load and its changes. Once some
// of those are gone, it takes a new load to have the table's rows again.
type reloader interface{ Reload(table string) }

func gapIsHeldAndRepaired(r *rig) {
	r.people("lossy")
	r.people("whole")
	r.publish(0)
	r.insertApart("lossy", 1, 3)
	r.publish(0)
	r.exec(`DELETE FROM {lossy} WHERE "id" = 1`)
	r.insertApart("lossy", 4, 6)
	r.insertApart("whole", 1, 2)
	r.system.Capture()
	r.system.Expire("lossy")
	r.insertApart("lossy", 7, 7)

	r.publish(3)
	if reason := r.record("lossy").Text("hold.reason"); !strings.Contains(reason, "snapshot") {
		r.t.Errorf("the hold does not give its remedy: %q", reason)
	}
	r.wantRows("lossy", 3)
	r.wantRows("whole", 2)

	if task, keeps := r.system.(reloader); keeps {
		task.Reload("lossy")
	}
	r.MustRun("snapshot", r.system.Name("lossy"), "--wait", "0")
	r.publish(0)
	r.wantRows("lossy", 6)
	r.insertApart("lossy", 8, 8)
	r.publish(0)
	r.wantRows("lossy", 7)
}

func pauseLosesNothing(r *rig) {
	r.Set("partitions", "1")
	r.people("people")
	r.people("others")
	r.publish(0)
	r.insertApart("people", 1, 2)
	r.publish(0)
	r.MustRun("pause", r.system.Name("people"), "--wait", "0")
	r.insertApart("people", 3, 4)
	r.insertApart("others", 1, 2)
	for range 2 {
		if logged := r.publish(3).Stderr; !strings.Contains(logged, "is paused") {
			r.t.Errorf("the run does not name the pause:\n%s", logged)
		}
	}
	r.MustRun("purge", "--purge-margin", "0", r.system.Name("people"))
	r.system.Capture()
	if retained := r.system.Retained("people"); retained != 4 {
		r.t.Errorf("a purge left %d of the paused table's 4 changes", retained)
	}
	r.wantRows("people", 2)
	r.wantRows("others", 2)

	r.MustRun("resume", "*", "--wait", "0")
	r.publish(0)
	r.wantLog("people", "c {id=1 name=x}", "c {id=2 name=x}", "c {id=3 name=x}", "c {id=4 name=x}")
}

func purgeKeepsTheUnpublished(r *rig) {
	const published, all = 6, 9
	r.people("people")
	r.publish(0)
	r.insertApart("people", 1, published)
	r.publish(0)
	r.insertApart("people", published+1, all)
	purge := func(flags ...string) (retained int) {
		r.system.Capture()
		r.MustRun(append([]string{"purge"}, flags...)...)
		r.system.Capture()
		return r.system.Retained("people")
	}
	if retained := purge(); retained != all {
		r.t.Errorf("%d of %d changes are left within the default margin", retained, all)
	}
	if retained := purge("--purge-margin", "0", "--dry-run"); retained != all {
		r.t.Errorf("%d of %d changes are left after a dry run", retained, all)
	}
	// The last published change may stay, to show that nothing after it is gone.
	if retained := purge("--purge-margin", "0"); retained < all-published || retained > all-published+1 {
		r.t.Errorf("%d changes are left, of which %d are unpublished", retained, all-published)
	}
	r.publish(0)
	if events := r.log("people"); len(events) != all {
		r.t.Errorf("got %d events, want %d", len(events), all)
	}
	if task, keeps := r.system.(reloader); keeps {
		task.Reload("people")
		r.loadAgain("people")
	}
}

func outboxSendsEachInsertOnce(r *rig) {
	r.Set("partitions", "1")
	r.people("people")
	r.system.Create("outbox", []column{{"id", integer}, {"name", text}})
	r.exec(`INSERT INTO {outbox} VALUES (1, 'order')`)
	r.system.Enable("outbox")
	name := r.system.Name("outbox")
	r.Set("config", r.WriteFile("outbox.yaml", fmt.Sprintf(
		"table-settings: {%q: {key-format: string, outbox: {key: id, payload: name, route-by: name, topic: '{prefix}.{route}'}}}", name)))
	r.publish(0)
	r.exec(`INSERT INTO {outbox} VALUES (2, 'order')`, `INSERT INTO {outbox} VALUES (3, 'customer')`, `INSERT INTO {outbox} VALUES (4, 'no name')`,
		`INSERT INTO {outbox} VALUES (5, 'order')`, `UPDATE {outbox} SET "name" = 'customer' WHERE "id" = 2`, `DELETE FROM {outbox} WHERE "id" = 3`)
	r.publish(3)
	_, skip, _ := strings.Cut(r.record("outbox").Text("hold.reason"), "`ctcast offsets set --to ")
	position, _, _ := strings.Cut(skip, " ")
	r.MustRun("offsets", "set", "--to", position, name, "--wait", "1ms")
	r.publish(0)
	for route, want := range map[string]string{"order": "25", "customer": "3"} {
		keys := ""
		for _, record := range r.Records(r.Name + "." + route) {
			keys += string(record.Key)
		}
		if keys != want {
			r.t.Errorf("route %s has the keys %q, want %q", route, keys, want)
		}
	}
}
