package integration_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

const oversizedText = "REPLICATE(CAST('private-' AS varchar(max)), 655360)" // 5 MiB

func (r streamRig) setTopicConfig(topic, name, value string) {
	r.t.Helper()
	altered, err := r.Admin.AlterTopicConfigs(r.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	r.must(err)
	r.must(altered[0].Err)
}

func TestStreamHoldsATableAtAnOversizedRowAndRejoinsOnceItFits(t *testing.T) {
	r := newStreamRig(t)
	r.create("dbo.docs", "id int PRIMARY KEY, body varchar(max)")
	r.createNumbered("dbo.other")
	r.Set("batch-rows", "7")
	r.Set("max-message-bytes", "1MB")
	running := r.Stream()
	r.Exec("BEGIN TRANSACTION;" + insertIDsSQL("dbo.docs", 1, 10) + insertIDsSQL("dbo.other", 1, 10) +
		"INSERT dbo.docs VALUES (11, " + oversizedText + ");" + insertIDsSQL("dbo.docs", 12, 30) + insertIDsSQL("dbo.other", 11, 20) + "COMMIT")
	reason := r.AwaitHold("dbo.docs")
	r.wantText(reason, `"body"`, "position", "5243", "max.message.bytes", "--on-oversize omit")
	r.insertIDs("dbo.docs", 31, 40)
	r.insertIDs("dbo.other", 21, 30)
	r.AwaitCaughtUp()
	r.wantIDs("dbo.docs", 1, 10)
	r.wantIDs("dbo.other", 1, 30)
	log := running.Stop().Stderr
	if n := strings.Count(log, "too large"); n != 1 {
		t.Errorf("the hold was logged %d times", n)
	}
	r.wantText(log, "dbo.docs")
	r.wantNoText(log+reason, "private-")

	// The table's place inside the transaction must outlast a restart.
	r.Stream()
	r.insertIDs("dbo.other", 31, 40)
	r.setTopicConfig(r.Topic("dbo.docs"), "max.message.bytes", "8000000")
	r.insertIDs("dbo.docs", 41, 50)
	r.insertIDs("dbo.other", 41, 50)
	r.AwaitTable("dbo.docs", "its release", func(record harness.JSON) bool { return !record.Has("hold") && !record.Has("position") })
	r.AwaitCaughtUp()
	r.wantIDs("dbo.docs", 1, 50)
	r.wantIDs("dbo.other", 1, 50)
	r.wantFlowing("dbo.docs")
	events := r.Events("dbo.docs")
	if events[10].After.Text("body") != strings.Repeat("private-", 655360) {
		t.Error("the large value was changed")
	}
	r.wantTableOrders("dbo.docs")
	r.wantTableOrders("dbo.other")
}

// wantTableOrders expects a table's events to count up from 1 in each transaction.
func (r streamRig) wantTableOrders(table string) {
	r.t.Helper()
	counts := map[string]int64{}
	for _, event := range r.Events(table) {
		id := event.Transaction.Text("id")
		counts[id]++
		if order := event.Transaction.Int("data_collection_order"); order != counts[id] {
			r.t.Fatalf("%s: key %s has data_collection_order %d, want %d", table, event.Key, order, counts[id])
		}
	}
}

func TestStreamKeepsCountingTablesHeldInsideDifferentTransactions(t *testing.T) {
	r := newStreamRig(t)
	tables := []string{"dbo.a", "dbo.b"}
	for _, table := range tables {
		r.create(table, "id int PRIMARY KEY, body varchar(8000)")
	}
	r.CatchUp("--max-message-bytes", "2000")
	for _, table := range tables {
		r.Exec("INSERT " + table + " VALUES (1, ''), (2, ''), (3, REPLICATE('x', 8000)), (4, '')")
	}
	r.catchUpWithHold("dbo.b")
	r.CatchUp("--on-oversize", "omit")
	for _, table := range tables {
		r.wantIDs(table, 1, 4)
		r.wantTableOrders(table)
	}
}

func TestStreamKeepsCountingATableThatRejoinsInsideATransaction(t *testing.T) {
	r := newStreamRig(t)
	r.createNumbered("dbo.ahead", "dbo.behind")
	r.Set("batch-rows", "10")
	r.CatchUp()
	r.Exec("BEGIN TRANSACTION;" + insertIDsSQL("dbo.ahead", 1, 100) + insertIDsSQL("dbo.behind", 1, 100) + "COMMIT")
	r.killAfterEvents(20, "--tables", "dbo.ahead")
	r.CatchUp()
	for _, table := range []string{"dbo.ahead", "dbo.behind"} {
		r.wantIDs(table, 1, 100)
		r.wantFlowing(table)
		r.wantTableOrders(table)
	}
}

func TestStreamCountsAnOmittedValueOnceThoughItsBatchIsReadAgain(t *testing.T) {
	r := newSimulatedStreamRig(t, sqlsim.Quirks{})
	r.create("dbo.docs", "id int PRIMARY KEY, body varchar(max)")
	r.CatchUp("--max-message-bytes", "2000")
	// A page ends after a few of these rows; the batch, which lacks their values, goes on.
	r.Exec("INSERT dbo.docs SELECT value, REPLICATE('x', 8000) FROM GENERATE_SERIES(1, 20)")
	var reads atomic.Int32
	r.Sim.Intercept(func(statement sqlsim.Statement) error {
		if readsChangePage(statement, "dbo_docs") && reads.Add(1) == 2 {
			return &sqlsim.Error{Number: 1222, Message: "Lock request time out period exceeded."}
		}
		return nil
	})
	r.wantText(r.CatchUp("--on-oversize", "omit", "--batch-bytes", "32KiB").Stderr, "1222")
	r.wantIDs("dbo.docs", 1, 20)
	if omitted := r.Offsets().Tables["dbo.docs"].Int("omitted"); omitted != 20 {
		t.Errorf("%d events are counted as lacking a value, want 20", omitted)
	}
}

func TestStreamOmitsOversizedValuesOnlyWhenAskedAndCountsThem(t *testing.T) {
	r := newStreamRig(t)
	r.create("dbo.docs", "id int PRIMARY KEY, title varchar(9), body varchar(max)")
	r.Exec("INSERT dbo.docs VALUES (1, 'a', " + oversizedText + "); UPDATE dbo.docs SET title = 'b'; UPDATE dbo.docs SET body = 'short'; DELETE dbo.docs")
	r.catchUpWithHold("dbo.docs", "--from", "earliest", "--max-message-bytes", "1MB")
	r.WantEvents("dbo.docs")

	r.wantText(r.CatchUp("--on-oversize", "omit").Stderr, "left out")
	r.wantImages("dbo.docs", []string{"title", "body"},
		"c {body=NULL title=a} without [after.body]",
		"u {body=NULL title=a} {body=NULL title=b} changed [title] without [before.body after.body]",
		"u {body=NULL title=b} {body=short title=b} changed [body] without [before.body]",
		"d {body=short title=b}")
	if omitted := r.Offsets().Tables["dbo.docs"].Int("omitted"); omitted != 3 {
		t.Errorf("%d events are counted as lacking a value, want 3", omitted)
	}
}

func TestStreamReplacesInvalidTextOnlyWhenAsked(t *testing.T) {
	r := newStreamRig(t)
	r.create("dbo.posts", "id int PRIMARY KEY, body nvarchar(20)")
	r.Exec(`INSERT dbo.posts VALUES (1, N'ok'), (2, N'private' + CAST(0x3DD8 AS nvarchar(1))), (3, N'ok')`)
	reason := r.catchUpWithHold("dbo.posts", "--from", "earliest")
	r.wantText(reason, "body", "--invalid-text replace")
	r.wantNoText(reason, "private")
	r.WantEvents("dbo.posts", "c {body=ok id=1}")

	r.CatchUp("--invalid-text", "replace")
	r.WantEvents("dbo.posts", "c {body=ok id=1}", "c {body=private\uFFFD id=2}", "c {body=ok id=3}")
	r.wantFlowing("dbo.posts")
}

func TestStreamNeverMergesKeysByReplacingInvalidText(t *testing.T) {
	r := newStreamRig(t)
	r.create("dbo.tags", "tag nvarchar(9) COLLATE Latin1_General_BIN2 PRIMARY KEY")
	r.Exec(`INSERT dbo.tags VALUES (CAST(0x3DD8 AS nvarchar(1))), (CAST(0x3ED8 AS nvarchar(1)))`)
	r.wantText(r.catchUpWithHold("dbo.tags", "--from", "earliest", "--invalid-text", "replace"), `"tag"`)
	r.WantEvents("dbo.tags")
}

func TestStreamBoundsKafkaTransactionsByBytesWhenRowsTurnLarge(t *testing.T) {
	const batchBytes, valueBytes, rows = 256 << 10, 100_000, 540
	r := newStreamRig(t)
	r.create("dbo.docs", "id int PRIMARY KEY, body varchar(max)")
	r.CatchUp("--partitions", "1")
	r.Exec(fmt.Sprintf(`INSERT dbo.docs SELECT value, REPLICATE(CAST('x' AS varchar(max)), CASE WHEN value > 500 THEN %d ELSE 1 END)
		FROM GENERATE_SERIES(1, %d) ORDER BY value`, valueBytes, rows))
	r.CatchUp("--batch-bytes", "256KiB", "--batches-per-commit", "1")

	r.wantIDs("dbo.docs", 1, rows)
	sizes := map[int]int{}
	for _, event := range r.Log(r.Topic("dbo.docs")) {
		if sizes[event.MarkersBefore] >= batchBytes {
			t.Fatalf("row %s joined a transaction that already had %d bytes", event.Key, sizes[event.MarkersBefore])
		}
		sizes[event.MarkersBefore] += len(event.Record.Key) + len(event.Record.Value)
	}
}
