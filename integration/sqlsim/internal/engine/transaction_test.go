package engine_test

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
)

const counters = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT t VALUES (1, 0), (2, 0), (3, 0)"

func TestRollbackUndoesRowsAndDefinitions(t *testing.T) {
	c := start(t, counters)
	c.expect("BEGIN TRAN; DELETE t; CREATE TABLE u (n int); BEGIN TRAN; COMMIT; SELECT @@TRANCOUNT, COUNT(*) FROM t; ROLLBACK", "1,0")
	c.expect("SELECT COUNT(*), OBJECT_ID('u') FROM t", "3,NULL")
	c.expect("BEGIN TRAN; DELETE t WHERE id = 1; SAVE TRAN s; DELETE t; ROLLBACK TRAN s; COMMIT; SELECT COUNT(*) FROM t", "2")
	c.refuse("COMMIT", 3902)
	c.refuse("SET XACT_ABORT ON; BEGIN TRAN; DELETE t WHERE id = 2; INSERT t VALUES (3, 0); COMMIT", 2627)
	c.expect("SELECT @@TRANCOUNT, COUNT(*) FROM t", "0,2")
}

func TestOpenTransactionBlocksOnlyThoseWhoReachItsRows(t *testing.T) {
	writer := start(t, counters, "BEGIN TRAN; UPDATE t SET n = 1 WHERE id = 2; INSERT t VALUES (9, 1)")
	c := writer.open("sa", "shop")
	c.expect("SET LOCK_TIMEOUT 0; SELECT TOP (1) id FROM t ORDER BY id", "1")
	c.expect("UPDATE t SET n = 5 WHERE id = 3; SELECT n FROM t WHERE id BETWEEN 3 AND 8", "5")
	for _, text := range []string{
		"SELECT n FROM t WHERE id = 2", "SELECT n FROM t WHERE id > 3", "DELETE t WHERE id = 2", "INSERT t VALUES (9, 2)", "DROP TABLE t",
	} {
		c.refuse(text, 1222)
	}
	writer.expect("SELECT SUM(n) FROM t; COMMIT", "7")
	c.expect("SELECT SUM(n) FROM t", "7")
}

func TestWaitingReaderGoesOnWithWhatWasCommitted(t *testing.T) {
	for order, want := range map[string]string{"ASC": "1,0 2,1 4,1", "DESC": "4,1 2,1 1,0"} {
		synctest.Test(t, func(t *testing.T) {
			writer := start(t, counters, "BEGIN TRAN; UPDATE t SET n = 1 WHERE id = 2; UPDATE t SET id = 4, n = 1 WHERE id = 3")
			c := writer.open("sa", "shop")
			var reader sync.WaitGroup
			reader.Go(func() { c.expect("SELECT * FROM t ORDER BY id "+order, want) })
			synctest.Wait()
			writer.exec("COMMIT")
			reader.Wait()
		})
	}
}

func TestRowVersioningReadsWithoutWaiting(t *testing.T) {
	writer := start(t, counters, "ALTER DATABASE shop SET READ_COMMITTED_SNAPSHOT ON", "BEGIN TRAN; UPDATE t SET n = 1")
	c := writer.open("sa", "shop")
	c.expect("SET LOCK_TIMEOUT 0; SELECT SUM(n) FROM t", "0")
	c.refuse("SELECT SUM(n) FROM t WITH (READCOMMITTEDLOCK)", 1222)
}

func TestDeadlockRollsBackTheSecondWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := start(t, counters, "BEGIN TRAN; UPDATE t SET n = 1 WHERE id = 1")
		second := first.open("sa", "shop")
		second.exec("BEGIN TRAN; UPDATE t SET n = 2 WHERE id = 2")
		var waiter sync.WaitGroup
		waiter.Go(func() { first.expect("UPDATE t SET n += 1 WHERE id = 2; COMMIT; SELECT n FROM t ORDER BY id", "1 1 0") })
		synctest.Wait()
		second.refuse("UPDATE t SET n = 2 WHERE id = 1", 1205)
		waiter.Wait()
	})
}

func TestStalledReaderBlocksNobody(t *testing.T) {
	c := start(t, counters)
	other := c.open("sa", "shop")
	r := c.runInto(&result{onRow: func() { other.exec("DROP TABLE IF EXISTS t") }}, "SELECT id FROM t ORDER BY id")
	if r.String() != "1 2 3" {
		t.Errorf("got %q %v", r, r.errors)
	}
}

func TestConcurrentWritersLoseNoUpdate(t *testing.T) {
	c := start(t, counters, "CREATE TABLE journal (id int IDENTITY PRIMARY KEY, writer int)")
	var writers sync.WaitGroup
	for w := range 4 {
		writer := c.open("sa", "shop")
		writers.Go(func() {
			for i := range 150 {
				writer.expect(fmt.Sprintf("BEGIN TRAN; INSERT journal VALUES (%d); UPDATE t SET n += 1 WHERE id = %d", w, 1+i%3), "")
				writer.expect("COMMIT", "")
			}
		})
	}
	writers.Wait()
	c.expect("SELECT n FROM t; SELECT COUNT(*) FROM journal", "200 200 200 600")
}
