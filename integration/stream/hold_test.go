package stream_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

const oversizedText = "REPLICATE(CAST('private-' AS varchar(max)), 655360)" // 5 MiB

func TestStreamHoldsATableAtAnOversizedRowAndRejoinsOnceItFits(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.docs", "id int PRIMARY KEY, body varchar(max)")
	r.CreateIDTables("dbo.other")
	r.Set("batch-rows", "7")
	r.Set("max-message-bytes", "1MB")
	running := r.Stream()
	r.Exec("BEGIN TRANSACTION;" + rig.InsertIDsSQL("dbo.docs", 1, 10) + rig.InsertIDsSQL("dbo.other", 1, 10) +
		"INSERT dbo.docs VALUES (11, " + oversizedText + ");" + rig.InsertIDsSQL("dbo.docs", 12, 30) + rig.InsertIDsSQL("dbo.other", 11, 20) + "COMMIT")
	reason := r.AwaitHold("dbo.docs")
	r.WantText(reason, `"body"`, "position", "5243", "max.message.bytes", "--on-oversize omit")
	r.InsertIDs("dbo.docs", 31, 40)
	r.InsertIDs("dbo.other", 21, 30)
	r.AwaitCaughtUp()
	r.WantIDs("dbo.docs", 1, 10)
	r.WantIDs("dbo.other", 1, 30)
	log := running.Stop().Stderr
	if n := strings.Count(log, "too large"); n != 1 {
		t.Errorf("the hold was logged %d times", n)
	}
	r.WantText(log, "dbo.docs")
	r.WantNoText(log+reason, "private-")

	// The table's place inside the transaction must outlast a restart.
	r.Stream()
	r.InsertIDs("dbo.other", 31, 40)
	r.SetTopicConfig(r.Topic("dbo.docs"), "max.message.bytes", "8000000")
	r.InsertIDs("dbo.docs", 41, 50)
	r.InsertIDs("dbo.other", 41, 50)
	r.AwaitTable("dbo.docs", "its release", func(record harness.JSON) bool { return !record.Has("hold") && !record.Has("position") })
	r.AwaitCaughtUp()
	r.WantIDs("dbo.docs", 1, 50)
	r.WantIDs("dbo.other", 1, 50)
	r.WantFlowing("dbo.docs")
	events := r.Events("dbo.docs")
	if events[10].After.Text("body") != strings.Repeat("private-", 655360) {
		t.Error("the large value was changed")
	}
	wantTableOrders(r, "dbo.docs")
	wantTableOrders(r, "dbo.other")
}

// wantTableOrders expects a table's events to count up from 1 in each transaction.
func wantTableOrders(r *rig.Rig, table string) {
	r.T.Helper()
	counts := map[string]int64{}
	for _, event := range r.Events(table) {
		id := event.Transaction.Text("id")
		counts[id]++
		if order := event.Transaction.Int("data_collection_order"); order != counts[id] {
			r.T.Fatalf("%s: key %s has data_collection_order %d, want %d", table, event.Key, order, counts[id])
		}
	}
}

func TestStreamKeepsCountingTablesHeldInsideDifferentTransactions(t *testing.T) {
	r := rig.NewStreaming(t)
	tables := []string{"dbo.a", "dbo.b"}
	for _, table := range tables {
		r.Create(table, "id int PRIMARY KEY, body varchar(8000)")
	}
	r.CatchUp("--max-message-bytes", "2000")
	for _, table := range tables {
		r.Exec("INSERT " + table + " VALUES (1, ''), (2, ''), (3, REPLICATE('x', 8000)), (4, '')")
	}
	r.CatchUpWithHold("dbo.b")
	r.CatchUp("--on-oversize", "omit")
	for _, table := range tables {
		r.WantIDs(table, 1, 4)
		wantTableOrders(r, table)
	}
}

func TestStreamKeepsCountingATableThatRejoinsInsideATransaction(t *testing.T) {
	r := rig.NewStreaming(t)
	r.CreateIDTables("dbo.ahead", "dbo.behind")
	r.Set("batch-rows", "10")
	r.CatchUp()
	r.Exec("BEGIN TRANSACTION;" + rig.InsertIDsSQL("dbo.ahead", 1, 100) + rig.InsertIDsSQL("dbo.behind", 1, 100) + "COMMIT")
	r.KillAfterEvents(20, "--tables", "dbo.ahead")
	r.CatchUp()
	for _, table := range []string{"dbo.ahead", "dbo.behind"} {
		r.WantIDs(table, 1, 100)
		r.WantFlowing(table)
		wantTableOrders(r, table)
	}
}

func TestStreamCountsAnOmittedValueOnceThoughItsBatchIsReadAgain(t *testing.T) {
	r := rig.NewStreamingWithQuirks(t, sqlsim.Quirks{})
	r.Create("dbo.docs", "id int PRIMARY KEY, body varchar(max)")
	r.CatchUp("--max-message-bytes", "2000")
	// A page ends after a few of these rows; the batch, which lacks their values, goes on.
	r.Exec("INSERT dbo.docs SELECT value, REPLICATE('x', 8000) FROM GENERATE_SERIES(1, 20)")
	var reads atomic.Int32
	r.Sim.Intercept(func(statement sqlsim.Statement) error {
		if rig.ReadsChangePage(statement, "dbo_docs") && reads.Add(1) == 2 {
			return &sqlsim.Error{Number: 1222, Message: "Lock request time out period exceeded."}
		}
		return nil
	})
	r.WantText(r.CatchUp("--on-oversize", "omit", "--batch-bytes", "32KiB").Stderr, "1222")
	r.WantIDs("dbo.docs", 1, 20)
	if omitted := r.Offsets().Tables["dbo.docs"].Int("omitted"); omitted != 20 {
		t.Errorf("%d events are counted as lacking a value, want 20", omitted)
	}
}

func TestStreamOmitsOversizedValuesOnlyWhenAskedAndCountsThem(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.docs", "id int PRIMARY KEY, title varchar(9), body varchar(max)")
	r.Exec("INSERT dbo.docs VALUES (1, 'a', " + oversizedText + "); UPDATE dbo.docs SET title = 'b'; UPDATE dbo.docs SET body = 'short'; DELETE dbo.docs")
	r.CatchUpWithHold("dbo.docs", "--from", "earliest", "--max-message-bytes", "1MB")
	r.WantEvents("dbo.docs")

	r.WantText(r.CatchUp("--on-oversize", "omit").Stderr, "left out")
	wantImages(r, "dbo.docs", []string{"title", "body"},
		"c {body=NULL title=a} without [after.body]",
		"u {body=NULL title=a} {body=NULL title=b} changed [title] without [before.body after.body]",
		"u {body=NULL title=b} {body=short title=b} changed [body] without [before.body]",
		"d {body=short title=b}")
	if omitted := r.Offsets().Tables["dbo.docs"].Int("omitted"); omitted != 3 {
		t.Errorf("%d events are counted as lacking a value, want 3", omitted)
	}
}

func TestStreamReplacesInvalidTextOnlyWhenAsked(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.posts", "id int PRIMARY KEY, body nvarchar(20)")
	r.Exec(`INSERT dbo.posts VALUES (1, N'ok'), (2, N'private' + CAST(0x3DD8 AS nvarchar(1))), (3, N'ok')`)
	reason := r.CatchUpWithHold("dbo.posts", "--from", "earliest")
	r.WantText(reason, "body", "--invalid-text replace")
	r.WantNoText(reason, "private")
	r.WantEvents("dbo.posts", "c {body=ok id=1}")

	r.CatchUp("--invalid-text", "replace")
	r.WantEvents("dbo.posts", "c {body=ok id=1}", "c {body=private\uFFFD id=2}", "c {body=ok id=3}")
	r.WantFlowing("dbo.posts")
}

func TestStreamNeverMergesKeysByReplacingInvalidText(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.tags", "tag nvarchar(9) COLLATE Latin1_General_BIN2 PRIMARY KEY")
	r.Exec(`INSERT dbo.tags VALUES (CAST(0x3DD8 AS nvarchar(1))), (CAST(0x3ED8 AS nvarchar(1)))`)
	r.WantText(r.CatchUpWithHold("dbo.tags", "--from", "earliest", "--invalid-text", "replace"), `"tag"`)
	r.WantEvents("dbo.tags")
}

func TestStreamBoundsKafkaTransactionsByBytesWhenRowsTurnLarge(t *testing.T) {
	const batchBytes, valueBytes, rows = 256 << 10, 100_000, 540
	r := rig.NewStreaming(t)
	r.Create("dbo.docs", "id int PRIMARY KEY, body varchar(max)")
	r.CatchUp("--partitions", "1")
	r.Exec(fmt.Sprintf(`INSERT dbo.docs SELECT value, REPLICATE(CAST('x' AS varchar(max)), CASE WHEN value > 500 THEN %d ELSE 1 END)
		FROM GENERATE_SERIES(1, %d) ORDER BY value`, valueBytes, rows))
	r.CatchUp("--batch-bytes", "256KiB", "--batches-per-commit", "1")

	r.WantIDs("dbo.docs", 1, rows)
	sizes := map[int]int{}
	for _, event := range r.Log(r.Topic("dbo.docs")) {
		if sizes[event.MarkersBefore] >= batchBytes {
			t.Fatalf("row %s joined a transaction that already had %d bytes", event.Key, sizes[event.MarkersBefore])
		}
		sizes[event.MarkersBefore] += len(event.Record.Key) + len(event.Record.Value)
	}
}
