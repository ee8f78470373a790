package stream_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// underEachCommandID runs a test for each way in which servers number commands.
func underEachCommandID(t *testing.T, test func(*rig.Rig, sqlsim.Quirks)) {
	t.Parallel()
	t.Run("per transaction", func(t *testing.T) { test(rig.NewStreaming(t), sqlsim.Quirks{}) })
	for name, quirks := range map[string]sqlsim.Quirks{
		"per table from zero": {CommandIDPerTable: true, CommandIDFromZero: true},
		"without the column":  {NoCommandID: true},
	} {
		t.Run(name, func(t *testing.T) { test(rig.NewStreamingWithQuirks(t, quirks), quirks) })
	}
}

func TestStreamMatchesTheExampleRecordedOnARealServer(t *testing.T) {
	underEachCommandID(t, func(r *rig.Rig, quirks sqlsim.Quirks) {
		r.Exec(`CREATE TABLE dbo.Example (ID int IDENTITY PRIMARY KEY, Title varchar(200) NOT NULL);
			INSERT dbo.Example (Title) VALUES ('One'), ('Two'), ('Three'), ('Four'), ('Five')`)
		r.EnableCDC("dbo.Example", "@role_name = N'cdc_readers'")
		log := r.CatchUp().Stderr
		r.Exec(`UPDATE dbo.Example SET Title = REVERSE(Title) WHERE ID BETWEEN 2 AND 4;
			DELETE dbo.Example WHERE ID IN (1, 2);
			SET IDENTITY_INSERT dbo.Example ON;
			INSERT dbo.Example (ID, Title) VALUES (1, 'One'), (6, 'Six');
			SET IDENTITY_INSERT dbo.Example OFF`)
		r.CatchUp()

		r.WantEvents("dbo.Example",
			"u {ID=2 Title=Two} {ID=2 Title=owT}", "u {ID=3 Title=Three} {ID=3 Title=eerhT}", "u {ID=4 Title=Four} {ID=4 Title=ruoF}",
			"d {ID=1 Title=One}", "d {ID=2 Title=owT}", "c {ID=1 Title=One}", "c {ID=6 Title=Six}")
		var commits, places []string
		for _, event := range r.Events("dbo.Example") {
			commits = slices.Compact(append(commits, event.Transaction.Text("id")))
			places = append(places, fmt.Sprintf("%d.%d%v", len(commits), event.Transaction.Int("total_order"), event.Changed))
		}
		r.WantLines("transaction, order and changed fields", places, "1.1[Title]", "1.2[Title]", "1.3[Title]", "2.1[]", "2.2[]", "3.1[]", "3.2[]")
		if n := harness.Value[int](r.Env, "SELECT COUNT(*) FROM cdc.dbo_Example_CT WHERE __$update_mask = 0x02"); n != 6 {
			r.T.Errorf("%d change rows have mask 0x02, and 6 were recorded", n)
		}
		if warned := strings.Contains(log, "__$command_id"); warned != quirks.NoCommandID {
			r.T.Errorf("warned of a missing __$command_id: %t\n%s", warned, log)
		}
	})
}

func TestStreamResumesInsideASourceTransaction(t *testing.T) {
	const rows = 5000
	r := rig.NewStreaming(t)
	r.CreateIDTables("dbo.orders")
	r.Set("batch-rows", "500")
	r.Set("partitions", "1")
	r.CatchUp()
	r.InsertIDs("dbo.orders", 1, rows)
	r.KillAfterEvents(1500)
	if at := r.SettledOffsets().Pipeline.Text("watermark"); !strings.Contains(at, "/") {
		t.Errorf("the saved position %s is not inside the transaction", at)
	}
	r.CatchUp()

	r.WantIDs("dbo.orders", 1, rows)
	byPosition := func(a, b harness.Event) int { return strings.Compare(a.Position, b.Position) }
	if !slices.IsSortedFunc(r.Log(r.Topic("dbo.orders")), byPosition) {
		t.Error("the partition is not in the order of the log")
	}
}

func TestStreamNumbersATransactionsEventsAcrossRestarts(t *testing.T) {
	underEachCommandID(t, func(r *rig.Rig, quirks sqlsim.Quirks) {
		r.Create("dbo.a", "id int PRIMARY KEY, n int")
		r.CreateIDTables("dbo.b")
		r.Set("batch-rows", "7")
		r.CatchUp()
		r.Exec("BEGIN TRANSACTION;" + rig.InsertIDsSQL("dbo.b", 1, 10) + rig.InsertIDsSQL("dbo.a", 1, 10) +
			"UPDATE dbo.a SET n = 1;" + rig.InsertIDsSQL("dbo.b", 11, 20) + "DELETE dbo.a; COMMIT")
		r.KillAfterEvents(14)
		r.KillAfterEvents(30)
		r.CatchUp()

		r.WantIDs("dbo.b", 1, 20)
		byTotalOrder := slices.Repeat([]string{"?"}, 50)
		for _, table := range []string{"a", "b"} {
			for i, event := range r.Events("dbo." + table) {
				total, own := event.Transaction.Int("total_order"), event.Transaction.Int("data_collection_order")
				if own != int64(i+1) || total < 1 || total > 50 || byTotalOrder[total-1] != "?" {
					r.T.Fatalf("event %d of %s has total_order %d and data_collection_order %d", i+1, table, total, own)
				}
				byTotalOrder[total-1] = table + event.Op
			}
		}
		r.WantNoText(strings.Join(byTotalOrder, " "), "?")
		// Commands that are counted per table do not order one table against another.
		if !quirks.CommandIDPerTable {
			r.WantLines("statements by total_order", slices.Compact(byTotalOrder), "bc", "ac", "au", "bc", "ad")
		}
	})
}

func TestStreamPutsADeferredUpdatesDeleteBeforeItsInsert(t *testing.T) {
	for name, c := range map[string]struct{ assignment, rows string }{
		"unique column": {"pos = pos + 1", "{id=1 pos=2} {id=2 pos=3} {id=3 pos=4} {id=4 pos=5} {id=5 pos=6}"},
		"primary key":   {"id = id + 1", "{id=2 pos=1} {id=3 pos=2} {id=4 pos=3} {id=5 pos=4} {id=6 pos=5}"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewStreaming(t)
			r.Create("dbo.seats", "id int PRIMARY KEY, pos int UNIQUE")
			r.Exec("INSERT dbo.seats SELECT value, value FROM GENERATE_SERIES(1, 5); UPDATE dbo.seats SET " + c.assignment)
			r.CatchUp("--from", "earliest", "--batch-rows", "1")

			log, present := r.Log(r.Topic("dbo.seats")), map[string]bool{}
			for i, event := range log {
				key := event.Key.String()
				if (event.Op == "c" || event.Tombstone) == present[key] {
					t.Errorf("%s, while its key is present: %t", event, present[key])
				}
				if event.Op == "d" && (i+1 == len(log) || log[i+1].String() != "tombstone "+key) {
					t.Errorf("no tombstone follows %s", event)
				}
				present[key] = event.After != nil
			}
			var rows []string
			for row := range maps.Values(harness.Rebuild(log)) {
				rows = append(rows, row.String())
			}
			slices.Sort(rows)
			r.WantLines("the compacted topic", []string{strings.Join(rows, " ")}, c.rows)
		})
	}
}

func TestStreamGivesAKeysLastValueTheGreatestPosition(t *testing.T) {
	underEachCommandID(t, func(r *rig.Rig, _ sqlsim.Quirks) {
		r.Exec("CREATE TABLE dbo.jobs (id int PRIMARY KEY, status char(1)); INSERT dbo.jobs VALUES (1, 'z')")
		r.EnableCDC("dbo.jobs")
		r.CatchUp("--snapshot", "initial")
		r.Exec(`BEGIN TRANSACTION; UPDATE dbo.jobs SET status = 'a'; UPDATE dbo.jobs SET status = 'b'; UPDATE dbo.jobs SET status = 'c'; COMMIT`)
		r.CatchUp()

		r.WantEvents("dbo.jobs", "r {id=1 status=z}",
			"u {id=1 status=z} {id=1 status=a}", "u {id=1 status=a} {id=1 status=b}", "u {id=1 status=b} {id=1 status=c}")
		events := r.Events("dbo.jobs")
		for i, event := range events {
			if event.Source.Text("position") != event.Position || len(event.Position) != len(events[0].Position) ||
				i > 0 && event.Position == events[i-1].Position {
				r.T.Errorf("position %s of %s is not unique, of fixed width and equal to its header", event.Source.Text("position"), event)
			}
		}
	})
}

func TestStreamMovesAConfiguredKeyInOneKafkaTransaction(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.users", "id int PRIMARY KEY, handle varchar(20) UNIQUE")
	r.Configure("dbo.users", "{key: [handle], partitions: 1}")
	r.Exec("INSERT dbo.users VALUES (1, 'ann'); UPDATE dbo.users SET handle = 'bea'")
	r.CatchUp("--from", "earliest", "--batch-rows", "1", "--batches-per-commit", "1")

	var records []string
	log := r.Log(r.Topic("dbo.users"))
	for _, event := range log {
		records = append(records, fmt.Sprintf("commit %d, key %s: %s", event.MarkersBefore-log[0].MarkersBefore, event.Key, event))
	}
	r.WantLines("records", records,
		"commit 0, key {handle=ann}: c {handle=ann id=1}",
		"commit 1, key {handle=ann}: d {handle=ann id=1}",
		"commit 1, key {handle=ann}: tombstone {handle=ann}",
		"commit 1, key {handle=bea}: c {handle=bea id=1}")
}

func TestStreamStartsFromNowOrFromTheEarliestChangeAndSaysWhere(t *testing.T) {
	for from, first := range map[string]int{"now": 3, "earliest": 1} {
		t.Run(from, func(t *testing.T) {
			r := rig.NewStreaming(t)
			r.CreateIDTables("dbo.orders")
			r.InsertIDs("dbo.orders", 1, 2)
			r.Capture()
			history := harness.Shown(r.MaxLSN())
			_, start, _ := strings.Cut(r.CatchUp("--from", from).Stderr, "table starts")
			_, start, _ = strings.Cut(start, "position=")
			start, _, _ = strings.Cut(start, " ")
			if len(start) != len(history) || (start < history) != (from == "earliest") {
				t.Errorf("the start was printed as %q, and the history ends at %s", start, history)
			}
			r.InsertIDs("dbo.orders", 3, 3)
			r.CatchUp("--from", from)
			r.WantIDs("dbo.orders", first, 3)
		})
	}
}

func TestStreamSeeksEachPageOfAHugeTransaction(t *testing.T) {
	t.Parallel()
	for name, quirks := range map[string]sqlsim.Quirks{"with command ids": {}, "without": {NoCommandID: true}} {
		t.Run(name, func(t *testing.T) {
			const rows = 6000
			r := rig.NewStreamingWithQuirks(t, quirks)
			r.CreateIDTables("dbo.orders")
			r.CatchUp()
			r.InsertIDs("dbo.orders", 1, rows)
			r.Capture()
			before := r.Sim.Stats().RowsVisited
			r.CatchUp("--batch-rows", "200", "--refresh-interval", "1h")
			// Reading from the transaction's start for each of the 30 pages would visit 15 times its rows.
			if visited := r.Sim.Stats().RowsVisited - before; visited < rows || visited > 2*rows {
				t.Errorf("%d rows were visited for %d changes", visited, rows)
			}
			if n := len(r.Records(r.Topic("dbo.orders"))); n != rows {
				t.Errorf("%d events, want %d", n, rows)
			}
		})
	}
}
