package replay_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestReplayFollowsKeyChangesAndThreeSchemaVersions(t *testing.T) {
	rig.OnEveryTarget(t, func(r *rig.Replay) {
		r.Create("dbo.items", "id int PRIMARY KEY, old nvarchar(9), n int")
		r.Create("dbo.codes", "code nvarchar(9) PRIMARY KEY, n int")
		r.Create("dbo.empty", "id int PRIMARY KEY")
		r.Exec(`INSERT dbo.items VALUES (1, N'a', 1), (2, N'b', 2), (3, N'c', 3); INSERT dbo.codes VALUES (N'abc', 1), (N'XYZ', 2)`)
		r.Sync()
		r.Exec(`INSERT dbo.items VALUES (7, N'first', 0); UPDATE dbo.items SET n = 1 WHERE id = 7; DELETE dbo.items WHERE id = 7
			INSERT dbo.items VALUES (7, N'last', 7), (8, N'gone', 8); DELETE dbo.items WHERE id = 8
			UPDATE dbo.items SET id = id + 1 WHERE id < 7
			UPDATE dbo.codes SET code = N'ABC' WHERE n = 1; UPDATE dbo.codes SET code = N'xyz' WHERE n = 2`)
		var summary struct{ Batches, Written, Deleted int }
		r.Must(json.Unmarshal([]byte(r.Sync("--json")), &summary))
		if summary.Batches != 1 || summary.Written != 6 || summary.Deleted != 4 {
			r.T.Errorf("one batch should write 6 rows and delete 4 keys: %+v", summary)
		}
		r.WantEqual("items", "codes", "empty")

		r.Exec(`ALTER TABLE dbo.items ADD [größe] nvarchar(9)`)
		r.EnableCDC("dbo.items", "@capture_instance = N'items_2'")
		r.Exec(`UPDATE dbo.items SET [größe] = N'groß' WHERE id = 2; DELETE dbo.items WHERE id = 3`)
		r.CatchUp()
		r.DisableCDC("dbo.items", "dbo_items")
		r.Exec("ALTER TABLE dbo.items DROP COLUMN old\nGO\nALTER TABLE dbo.items ALTER COLUMN n bigint")
		r.EnableCDC("dbo.items", "@capture_instance = N'items_3'")
		r.Exec(`INSERT dbo.items VALUES (9, 9007199254740993, N'neu')`)
		r.Sync()
		r.WantEqual("items")

		versions := map[int]bool{}
		for _, event := range r.Events("dbo.items") {
			versions[event.ValueSchemaID] = true
		}
		if len(versions) < 3 {
			r.T.Errorf("the topic has %d schema versions", len(versions))
		}
		r.ReplayToEnd("--rebuild", "--batch-events", "3")
		r.WantEqual("items", "codes", "empty")
	})
}

func TestReplayKeepsValuesThatWereNotSuppliedAndLogsTablesWithoutAKey(t *testing.T) {
	rig.OnEveryTarget(t, func(r *rig.Replay) {
		r.Set("max-message-bytes", "4096")
		r.Set("on-oversize", "omit")
		r.Create("dbo.docs", "id int PRIMARY KEY, n int, body varchar(max)")
		r.Create("dbo.heap", "n int, note text")
		r.Exec(`INSERT dbo.docs VALUES (1, 1, 'small'); INSERT dbo.heap VALUES (1, 'a'), (1, 'a')`)
		r.Sync()
		r.Exec(`UPDATE dbo.docs SET n = 2, body = REPLICATE('x', 8000); INSERT dbo.docs VALUES (2, 2, REPLICATE('x', 8000))
			INSERT dbo.heap VALUES (2, 'b'); UPDATE dbo.heap SET n = 3, note = 'c' WHERE n = 2; DELETE dbo.heap WHERE n = 3`)
		r.Sync()
		copied := r.Copied("docs", "heap")
		r.WantLines("docs", rig.Lines(copied["docs"], "id", "n", "body"), "1 2 small", "2 2 NULL")
		r.WantLines("heap", rig.Lines(copied["heap"], "ctcast_op", "n", "note", "ctcast_unavailable"),
			`b 2 NULL ["note"]`, "c 2 b NULL", `d 3 NULL ["note"]`, "r 1 a NULL", "r 1 a NULL", "u 3 c NULL")
	})
}

func TestReplayKeepsHistoryAndRebuildsThePast(t *testing.T) {
	rig.OnEveryTarget(t, func(r *rig.Replay) {
		history := []string{"--history", "--target-table", "{table}_history"}
		r.Create("dbo.prices", "id int PRIMARY KEY, n int")
		r.Exec(`INSERT dbo.prices VALUES (1, 10), (2, 20)`)
		beforeLoad := time.Now()
		r.Sync(history...)
		r.Exec(`UPDATE dbo.prices SET n = 11 WHERE id = 1`)
		r.Capture()
		firstLSN := r.MaxLSN()
		r.Exec(`UPDATE dbo.prices SET n = 12 WHERE id = 1; DELETE dbo.prices WHERE id = 2`)
		r.CatchUp()
		between := time.Now()
		r.ReplayToEnd(history...)
		// Commit times are rounded to a three-hundredth of a second.
		r.Await("the clock to move on", func() bool { return time.Since(between) > 10*time.Millisecond })
		r.Exec(`INSERT dbo.prices VALUES (2, 21)`)
		r.Sync(history...)

		r.ReplayToEnd("--as-of", firstLSN, "--target-table", "at_lsn")
		r.ReplayToEnd("--as-of", between.Format(time.RFC3339Nano), "--target-table", "at_time")
		r.Start("replay", "--as-of", firstLSN, "--target-table", "at_time").WantExit(2, "dbo.at_time", "add --rebuild")
		r.Start("replay", "--as-of", beforeLoad.Format(time.RFC3339Nano), "--target-table", "at_time", "--rebuild").WantExit(1, "dbo.prices", "last load")
		r.ReplayToEnd("--as-of", firstLSN, "--target-table", "rolled_on")
		r.ReplayToEnd("--target-table", "rolled_on")

		copied := r.Copied("prices_history", "at_lsn", "at_time", "rolled_on")
		r.WantLines("as of the LSN", rig.Lines(copied["at_lsn"], "id", "n"), "1 11", "2 20")
		r.WantLines("as of the time", rig.Lines(copied["at_time"], "id", "n"), "1 12")
		r.WantLines("rolled on", rig.Lines(copied["rolled_on"], "id", "n"), "1 12", "2 21")
		r.WantLines("history", r.Versions(copied["prices_history"]), "1 10", "1 11", "1 12 current", "2 20", "2 20 deleted", "2 21 current")
		r.Start("replay", "--until-end", "--target-table", "{table}_history", "--rebuild").WantExit(0)
		r.WantLines("no more history", rig.Lines(r.Copied("prices_history")["prices_history"], "id", "n"), "1 12", "2 21")
	})
}

func TestReplayNeverShowsAnOrderWithoutItsLines(t *testing.T) {
	rig.OnSQLTargets(t, func(r *rig.Replay) {
		r.Create("dbo.orders", "id int PRIMARY KEY")
		r.Create("dbo.lines", "id int, line int, PRIMARY KEY (id, line)")
		r.Sync()
		order := func(id int) {
			r.Exec(fmt.Sprintf(`BEGIN TRANSACTION; INSERT dbo.orders VALUES (%d)
				INSERT dbo.lines SELECT %[1]d, value FROM GENERATE_SERIES(1, 9); COMMIT`, id))
		}
		const orders = 60
		for id := range orders / 2 {
			order(id)
		}
		// The pipeline splits every source transaction, and replay meets a backlog.
		r.Stream("--batch-rows", "4", "--batches-per-commit", "1")
		r.AwaitCaughtUp()
		replayer := r.Start("replay", "--batch-events", "40")
		for id := orders / 2; id < orders; id++ {
			order(id)
			wholeOrders(r)
		}
		r.Await("all orders", func() bool { return wholeOrders(r) == orders })
		replayer.Stop()
		r.WantEqual("orders", "lines")
		wantCutsAtSourceCommits(r, "dbo.orders", "dbo.lines")
	})
}

// wholeOrders counts the target's orders, and checks that each has nine lines.
func wholeOrders(r *rig.Replay) (orders int) {
	count := func(table string) string { return "(SELECT COUNT(*) FROM " + r.TableName("dbo", table) + ")" }
	if r.Kind == rig.ToSQLServer { // where one statement may see two moments
		r.Must(r.Copy.QueryRowContext(r.T.Context(), "SELECT "+count("orders")).Scan(&orders))
		return orders
	}
	var lines int
	r.Must(r.Copy.QueryRowContext(r.T.Context(), "SELECT "+count("orders")+", "+count("lines")).Scan(&orders, &lines))
	if lines != 9*orders {
		r.T.Errorf("a reader saw %d orders with %d lines", orders, lines)
	}
	return orders
}

// wantCutsAtSourceCommits checks that every batch in the load log is a cut, and
// left each table with exactly the inserts that the source had committed by then.
func wantCutsAtSourceCommits(r *rig.Replay, tables ...string) {
	written := map[string]map[string]int{}
	for _, row := range r.LoadLog() {
		var n int
		_, err := fmt.Sscan(row["written"], &n)
		r.Must(err)
		if written[row["cut"]] == nil {
			written[row["cut"]] = map[string]int{}
		}
		written[row["cut"]][row["table_name"]] += n
	}
	if written["NULL"] != nil || len(written) < 4 {
		r.T.Fatalf("the load log should have several batches, all of them cuts: %v", written)
	}
	for _, table := range tables {
		events, total := r.Events(table), 0
		for _, cut := range slices.Sorted(maps.Keys(written)) {
			later := func(e harness.Event) bool { return strings.ReplaceAll(e.Source.Text("commit_lsn"), ":", "") > cut }
			total += written[cut][table]
			if total != len(slices.DeleteFunc(slices.Clone(events), later)) {
				r.T.Errorf("at cut %s the target had %d rows of %s, which the source had not", cut, total, table)
			}
		}
	}
}
