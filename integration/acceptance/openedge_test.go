package acceptance

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/child"
)

func TestOpenEdge(t *testing.T) { accept(t, openOpenEdge) }

func TestOpenEdgeCompacted(t *testing.T) { accept(t, openOpenEdge, harness.RealKafka()) }

// openEdgeRig has the stand-in, whose insides the traps need, and topics of one partition.
type openEdgeRig struct {
	*rig
	server *openEdge
}

func newOpenEdgeRig(t *testing.T) openEdgeRig {
	t.Helper()
	t.Parallel()
	r := newRig(t, openOpenEdgeStandIn)
	r.Set("partitions", "1")
	return openEdgeRig{r, r.system.(*openEdge)}
}

// stream returns once ctcast owns the pipeline, and its tables have started.
func (r openEdgeRig) stream(flags ...string) *harness.Process {
	r.t.Helper()
	previous := r.SettledOffsets().Pipeline.Text("owner")
	running := r.Start(append([]string{"run"}, flags...)...)
	r.Await("ctcast to start", func() bool {
		state := r.SettledOffsets()
		return state.Pipeline.Text("owner") != previous && len(state.Tables) > 0 && r.started(len(state.Tables))
	})
	return running
}

// begin leaves a transaction open after one insert.
func (r openEdgeRig) begin(table string, id int) *sql.Tx {
	r.t.Helper()
	tx, err := r.server.db.BeginTx(r.t.Context(), nil)
	r.must(err)
	_, err = tx.ExecContext(r.t.Context(), fmt.Sprintf(`INSERT INTO %s VALUES (%d, 'x')`, r.server.SQLName(table), id))
	r.must(err)
	return tx
}

func (r openEdgeRig) awaitSequence(table string, sequence int) {
	r.t.Helper()
	r.AwaitTable(r.server.Name(table), "its position", func(record harness.JSON) bool { return record.Text("position") == fmt.Sprintf("%016x", sequence) })
}

// awaitPolls returns once ctcast has had its chance at every earlier commit, by
// sending changes through the table "clock".
func (r openEdgeRig) awaitPolls() {
	r.t.Helper()
	for range 3 {
		next := r.server.Retained("clock") + 1
		r.insertApart("clock", next, next)
		r.awaitSequence("clock", next)
	}
}

// restrict gives ctcast a login with only the rights from the set-up script.
func (r openEdgeRig) restrict(flags ...string) {
	r.t.Helper()
	script := r.MustRun(append([]string{"setup-sql", "--source", r.server.url, "--login", r.Name, "--tables", "PUB.*"}, flags...)...).Stdout
	if r.server.number(`SELECT COUNT(*) FROM pg_roles WHERE rolname = '`+r.Name+`'`) == 0 {
		r.server.exec(`CREATE USER %s PASSWORD 'test'`, r.Name)
	}
	r.server.exec("%s", script)
	address, err := url.Parse(r.server.url)
	r.must(err)
	address.User = url.UserPassword(r.Name, "test")
	r.Set("source", address.String())
}

func creates(ids ...int) (events []string) {
	for _, id := range ids {
		events = append(events, fmt.Sprintf("c {id=%d name=x}", id))
	}
	return events
}

func TestOpenEdgeHoleIsAwaitedUntilItsTransactionEnds(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.people("people")
	r.people("clock")
	r.publish(0)
	running := r.stream()
	r.insertApart("people", 1, 1)
	committed := r.begin("people", 2)
	r.insertApart("people", 3, 3)
	rolledBack := r.begin("people", 4)
	r.insertApart("people", 5, 5)
	r.awaitPolls()
	r.wantLog("people", creates(1)...)

	running.Kill()
	r.stream()
	r.must(committed.Commit())
	r.awaitSequence("people", 3)
	r.awaitPolls()
	r.wantLog("people", creates(1, 2, 3)...)

	r.must(rolledBack.Rollback())
	r.awaitSequence("people", 5)
	r.wantLog("people", creates(1, 2, 3, 5)...)
}

func TestOpenEdgeLoadAwaitsTheTransactionsBeforeItsStart(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.people("people")
	r.people("clock")
	open := r.begin("people", 1)
	r.insertApart("people", 2, 2)
	r.stream()
	r.awaitPolls()
	r.wantLog("people")
	r.must(open.Commit())
	r.AwaitTable("PUB.people", "its load", func(record harness.JSON) bool { return !record.Has("load") })
	r.wantLog("people", "r {id=1 name=x}", "r {id=2 name=x}")
}

func TestOpenEdgeHoleIsPassedWithoutTransOnlyOnRequest(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.people("people")
	r.restrict()
	r.server.exec(`REVOKE SELECT ON "PUB"."_Trans" FROM %s`, r.Name)
	r.publish(0)
	r.insertApart("people", 1, 2)
	r.must(r.begin("people", 3).Rollback())
	r.insertApart("people", 4, 4)
	r.publish(3)
	r.wantHold("people", "--openedge-hole-delay")
	r.wantLog("people", creates(1, 2)...)
	r.publish(0, "--openedge-hole-delay", "50ms")
	r.wantLog("people", creates(1, 2, 4)...)
}

func TestOpenEdgeLockTimeoutDelaysOnlyItsTable(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.people("people")
	r.people("clock")
	r.restrict()
	r.publish(0)
	running := r.stream()
	r.server.exec(`INSERT INTO locked VALUES ((file_of('people'))."_File-Number", 100); INSERT INTO "PUB".people SELECT n, 'x' FROM generate_series(1, 100) n`)
	r.Await("the rows before the lock", func() bool { return len(r.log("people")) > 0 })
	r.awaitPolls()
	if record := r.record("people"); len(r.log("people")) >= 100 || record.Has("hold") || r.server.number(`SELECT last_value FROM lock_timeouts`) < 2 {
		t.Fatalf("the lock was not met, or was not taken for a passing one: %v", record)
	}
	r.server.exec(`DELETE FROM locked`)
	r.awaitSequence("people", 100)
	if events, log := r.log("people"), running.Stop().Stderr; len(events) != 100 || strings.Contains(log, "is held") {
		t.Errorf("got %d events, want 100 and no hold:\n%s", len(events), log)
	}
}

func TestOpenEdgePairIsNeverCutNorALongHoleWalked(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.people("people")
	r.publish(0)
	r.exec(`INSERT INTO {people} VALUES (1, 'v0')`)
	want := []string{"c {id=1 name=v0}"}
	for i := range 8 {
		if i == 5 {
			r.server.exec(`SELECT setval('changes_1', 1e15::bigint)`)
		}
		r.exec(fmt.Sprintf(`UPDATE {people} SET name = 'v%d'`, i+1))
		want = append(want, fmt.Sprintf("u {id=1 name=v%d} {id=1 name=v%d}", i, i+1))
	}
	r.publish(0, "--batch-rows", "2")
	r.wantLog("people", want...)
}

func TestOpenEdgePurgeByAnotherDuringAReadIsAGap(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.people("people")
	r.publish(0)
	r.insertApart("people", 1, 1)
	r.publish(0)
	r.insertApart("people", 2, 4)
	// Only a page's statement names the change table, so ctcast has its bound when it waits.
	purging, err := r.server.db.BeginTx(t.Context(), nil)
	r.must(err)
	_, err = purging.ExecContext(t.Context(), `LOCK "PUB"."CDC_people"`)
	r.must(err)
	running := r.Start("run", "--until-caught-up")
	r.Await("the read to begin", func() bool {
		return r.server.number(`SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%FieldMap%'`) > 0
	})
	_, err = purging.ExecContext(t.Context(), `DELETE FROM "PUB"."CDC_people" WHERE "_Change-Sequence" < 3; DELETE FROM "PUB"."_Cdc-Change-Tracking" WHERE "_Change-Sequence" < 3`)
	r.must(err)
	r.must(purging.Commit())
	running.WantExit(3, "someone else has purged")
	r.wantLog("people", creates(1)...)
}

func TestOpenEdgeInactivePolicyStaysAGapOnceItIsActiveAgain(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.people("people")
	r.publish(0)
	r.server.exec(`UPDATE "PUB"."_Cdc-Table-Policy" SET "_Policy-State" = 1`)
	r.insertApart("people", 1, 1)
	r.wantGap("people", "inactive")
	r.Start("check").WantExit(3)
	r.server.exec(`UPDATE "PUB"."_Cdc-Table-Policy" SET "_Policy-State" = 0`)
	r.insertApart("people", 2, 2)
	r.wantGap("people", "inactive")
	r.loadAgain("people")
	r.wantRows("people", 2)
}

func TestOpenEdgeChangesThatCannotBePublishedAreGapsThatALoadMends(t *testing.T) {
	r := newOpenEdgeRig(t)
	const restore = `UPDATE "PUB"."_Cdc-Change-Tracking" SET "_Tran-Id" = 1 WHERE "_Source-Table-Number" = (file_of('restored'))."_File-Number"`
	cases := map[string]struct{ damage, cause string }{
		"truncated": {`TRUNCATE "PUB".truncated; SELECT track((file_of('truncated'))."_File-Number", '', 7)`, "partition"},
		"halved":    {`UPDATE "PUB".halved SET name = 'y'; DELETE FROM "PUB"."CDC_halved" WHERE "_Operation" = 3`, "not in the change table"},
		"restored":  {restore, "restored"},
	}
	for table := range cases {
		r.people(table)
		r.insertApart(table, 1, 1)
	}
	r.publish(0)
	for table, c := range cases {
		r.server.exec("%s", c.damage)
		r.insertApart(table, 2, 2)
	}
	for table, c := range cases {
		r.wantGap(table, c.cause)
	}
	r.publish(0, "--on-gap", "snapshot")
	r.wantRows("truncated", 1)
	r.MustRun("audit")
}

func TestOpenEdgePoliciesThatCannotGiveAKeyAreRefused(t *testing.T) {
	r := newOpenEdgeRig(t)
	for level, table := range []string{"zero", "one", "two", "unkeyed", "pending"} {
		r.server.Create(table, []column{{"id", integer}, {"name", text}})
		r.server.exec(`SELECT activate_policy('%s', %d)`, table, min(level, 3))
	}
	r.server.exec(`UPDATE "PUB"."_Cdc-Field-Policy" f SET "_Identifying-Field" = 0 FROM "PUB"."_Cdc-Table-Policy" p
		WHERE p."_Policy-Id" = f."_Policy-Id" AND "_Change-Tablename" = 'CDC_unkeyed';
		UPDATE "PUB"."_Cdc-Table-Policy" SET "_Policy-Instance" = 2 WHERE "_Change-Tablename" = 'CDC_pending'`)
	report := strings.Join(strings.Fields(r.Start("check", "--tables", "zero,one,two,unkeyed,pending").WantExit(3).Stdout), " ")
	for _, want := range []string{"cannot be raised", "has level 1", "--openedge-fixed-keys", "not an identifying field", "activate its pending"} {
		if !strings.Contains(report, want) {
			t.Errorf("check does not say %q:\n%s", want, report)
		}
	}
	if result := r.Run("run", "--until-caught-up", "--tables", "two"); result.Code == 0 || !strings.Contains(result.Stderr, "has level 2") {
		t.Errorf("run accepts level 2: %+v", result)
	}

	r.Set("tables", "two")
	r.Set("openedge-fixed-keys", "PUB.t*")
	r.publish(0)
	r.exec(`INSERT INTO {two} VALUES (1, 'Ada')`, `UPDATE {two} SET name = 'Bo'`, `UPDATE {two} SET id = 2`)
	r.wantGap("two", "altered a key")
	r.wantLog("two", "c {id=1 name=Ada}", "u {id=1 name=Bo}")
}

func TestOpenEdgeRowsStayWholeAcrossPolicies(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.server.Create("people", []column{{"id", integer}, {"name", text}, {"city", text}, {"age", integer}})
	r.server.exec(`SELECT activate_policy('people', 3, '{age}')`)
	r.publish(0)
	running := r.stream()
	r.exec(`INSERT INTO {people} VALUES (1, 'Ada', 'Oslo', 36)`, `UPDATE {people} SET name = NULL`)
	r.awaitSequence("people", 2)
	if update := r.log("people")[1]; fmt.Sprint(update.After, update.Changed, update.Unavailable) != "{city=Oslo id=1 name=NULL} [name] []" {
		t.Errorf("the update to %v changed %v, and lacks %v", update.After, update.Changed, update.Unavailable)
	}
	// A new policy adds one field, and another is dropped.
	r.server.exec(`ALTER TABLE "PUB".people DROP name; SELECT describe('people'), track(1, '', 5);
		SELECT activate_policy('people', 3), track(1, '', 12); UPDATE "PUB".people SET age = 37`)
	r.awaitSequence("people", 5)
	running.Stop()
	r.publish(0)
	if rows := fmt.Sprint(harness.Rebuild(r.log("people"))); !strings.Contains(rows, "age=37") || !strings.Contains(rows, "city=Oslo") {
		t.Errorf("the topic leads to %s", rows)
	}
	r.replayAndAudit()
}

func TestOpenEdgeSplitRowOrUnknownKeyHoldsItsTable(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.people("split")
	r.people("unknown")
	r.exec(`INSERT INTO {unknown} VALUES (1, 'x'), (2, 'x'), (NULL, 'x')`)
	r.publish(3, "--chunk-rows", "2")
	r.wantHold("unknown", "unknown value")
	r.insertApart("split", 1, 2)
	r.exec(`INSERT INTO {CDC_split} ("_Change-Sequence", "_Operation", "_Continuation-Position") VALUES (2, 1, 9)`)
	r.publish(3)
	r.wantHold("split", "two parts")
	r.wantLog("split", creates(1)...)
}

func TestOpenEdgeSizeIsShownAndPurgedWithTheScriptsRights(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.people("people")
	r.restrict()
	r.Start("check", "--purge").WantExit(3)
	r.restrict("--purge", "--monitoring")
	r.MustRun("check", "--purge")
	r.publish(0)
	r.exec(`INSERT INTO {people} SELECT n, 'x' FROM generate_series(1, 700) n`)
	r.publish(0)
	used := r.server.number(`SELECT pg_relation_size('"PUB"."CDC_people"') + pg_relation_size('"PUB"."_Cdc-Change-Tracking"')`)
	status := r.Start("status", "--json").WantExit(3).Stdout // as it is not running
	for _, want := range []string{`rows": ?700\b`, fmt.Sprintf(`bytes": ?%d\b`, used)} {
		if !regexp.MustCompile(want).MatchString(status) {
			t.Errorf("status lacks %s:\n%s", want, status)
		}
	}

	r.MustRun("purge", "--purge-margin", "0")
	if left := r.server.Retained("people"); left != 1 {
		t.Errorf("%d changes are left, want the marker", left)
	}
	addrs, err := child.FreeAddrs(1)
	r.must(err)
	running := r.stream("--listen", addrs[0], "--status-interval", "200ms")
	sizes := regexp.MustCompile(`(?s)ctcast_change_table_bytes{[^}]*} [1-9].*ctcast_change_table_rows{[^}]*} 1\n`)
	r.Await("the sizes in /metrics", func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addrs[0]+"/metrics", nil)
		r.must(err)
		response, err := http.DefaultClient.Do(request)
		r.must(err)
		body, err := io.ReadAll(response.Body)
		r.must(err)
		r.must(response.Body.Close())
		return sizes.Match(body)
	})
	running.Stop()

	r.restrict("--undo")
	r.Start("check").WantExit(3)
}
