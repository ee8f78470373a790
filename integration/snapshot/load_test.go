package snapshot_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestLoadConvergesWhenRowsChangeAroundTheirChunkAndCaptureIsLate(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 30)
	r.Exec("UPDATE dbo.items SET n = 1 WHERE id = 30")
	r.StopCapture()
	await, resume := r.PauseAtStatement(2, rig.ReadsRowsOf("dbo.items"))
	r.Stream("--chunk-rows", "10", "--snapshot-workers", "1")
	await()
	r.Exec(`UPDATE dbo.items SET n = 2 WHERE id IN (9, 12); UPDATE dbo.items SET n = 3 WHERE id IN (9, 12)
		DELETE dbo.items WHERE id IN (10, 11)
		UPDATE dbo.items SET id = -25 WHERE id = 25; UPDATE dbo.items SET id = 105 WHERE id = 5`)
	resume()
	r.AwaitTable("dbo.items", "the end of the load", func(record harness.JSON) bool { return !record.Has("load") })
	r.Exec("DELETE dbo.items WHERE id = 13; UPDATE dbo.items SET n = 4 WHERE id = 14")
	r.StartCapture()
	r.AwaitCaughtUp()
	r.WantMirror("dbo.items")
	r.WantOps("dbo.items", "r=29 c=2 u=5 d=5")
}

func TestLoadOfRandomGUIDsSurvivesWritesAndARestart(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Set("chunk-rows", "25")
	r.Exec(`CREATE TABLE dbo.items (id uniqueidentifier PRIMARY KEY, serial int, n int)
		INSERT dbo.items SELECT NEWID(), value, 0 FROM GENERATE_SERIES(1, 2000)`)
	r.EnableCDC("dbo.items")
	for round := range 2 {
		r.KillAtStatement(25, rig.ReadsRowsOf("dbo.items"))
		r.Exec("DELETE dbo.items WHERE serial % 50 = @p1; UPDATE dbo.items SET n = n + 1 WHERE serial % 31 = @p1", round)
	}
	if !r.TableState("dbo.items").Has("load.ranges") {
		t.Fatal("the load was over before the last kill")
	}
	r.CatchUp()
	r.WantTopicHas(r.Topic("dbo.items"), "SELECT LOWER(CAST(id AS char(36))) AS id, serial, n FROM dbo.items")
	r.WantNoRowLoadedTwice("dbo.items")
}

// Work is counted from one read of the table to the next, catalog checks included.
func TestLoadSeeksSoThatLateChunksCostWhatEarlyOnesDo(t *testing.T) {
	for name, c := range map[string]struct{ columns, values string }{
		"datetime and int": {
			"a datetime, b int, PRIMARY KEY (a, b)",
			"DATEADD(millisecond, value % 3 * 3, CAST('2031-01-01T00:00:00.003' AS datetime)), value",
		},
		"varchar in a legacy collation": {
			"a varchar(30) COLLATE SQL_Latin1_General_CP1_CI_AS PRIMARY KEY, b int",
			"CONCAT('o', SUBSTRING('-''a ', value % 4 + 1, 1), value / 4 % 10, SUBSTRING('-''z', value % 3 + 1, 1), value), value",
		},
	} {
		t.Run(name, func(t *testing.T) {
			const rows, chunk = 4000, 200
			r := rig.NewSimulated(t)
			r.Exec(fmt.Sprintf("CREATE TABLE dbo.items (%s); INSERT dbo.items SELECT %s FROM GENERATE_SERIES(1, %d)", c.columns, c.values, rows))
			r.EnableCDC("dbo.items")
			visitedBefore, reads := make(chan int64, rows), rig.ReadsRowsOf("dbo.items")
			r.Sim.Intercept(func(s sqlsim.Statement) error {
				if reads(s) {
					visitedBefore <- r.Sim.Stats().RowsVisited
				}
				return nil
			})
			r.Set("refresh-interval", "1h")
			r.CatchUp("--chunk-rows", fmt.Sprint(chunk), "--snapshot-workers", "1")
			r.WantTopicHas(r.Topic("dbo.items"), "SELECT b FROM dbo.items")
			r.WantOps("dbo.items", fmt.Sprintf("r=%d", rows))
			if len(visitedBefore) < rows/chunk {
				t.Fatalf("the load took only %d statements", len(visitedBefore))
			}
			for last := <-visitedBefore; len(visitedBefore) > 0; {
				next := <-visitedBefore
				if next-last > 3*chunk {
					t.Errorf("a chunk of %d rows visited %d, with %d statements to go", chunk, next-last, len(visitedBefore))
				}
				last = next
			}
		})
	}
}

func TestLoadOutlastsRetentionAndResumesAfterAKill(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Set("chunk-rows", "10")
	r.Set("snapshot-workers", "1")
	r.CreateWithRows("dbo.items", 100)
	// A lock timeout keeps the load at 80%, and leaves the stream free.
	var chunks atomic.Int64
	reads := rig.ReadsRowsOf("dbo.items")
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if reads(s) && chunks.Add(1) > 8 {
			return &sqlsim.Error{Number: 1222, Message: "Lock request time out period exceeded."}
		}
		return nil
	})
	running := r.Stream()
	r.AwaitEvents("dbo.items", 80)
	for range 3 {
		r.Exec("WAITFOR DELAY '00:00:00.010'; UPDATE dbo.items SET n = n + 1 WHERE id IN (1, 100)")
	}
	r.AwaitEvents("dbo.items", 86)
	r.CleanUp("dbo_items")
	if left := harness.Value[int](r.Env, "SELECT COUNT(*) FROM cdc.dbo_items_CT"); left > 4 {
		t.Fatalf("cleanup left %d rows", left)
	}
	running.Kill()
	r.Sim.Intercept(nil)
	r.CatchUp()
	r.WantMirror("dbo.items")
	r.WantOps("dbo.items", "r=100 u=6")
}

func TestLoadStartsOverWhenItsIndexIsRebuiltInAnotherOrder(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Set("chunk-rows", "10")
	r.Exec(`CREATE TABLE dbo.items (id int NOT NULL); CREATE UNIQUE INDEX by_id ON dbo.items (id)
		INSERT dbo.items SELECT value FROM GENERATE_SERIES(1, 100)`)
	r.EnableCDC("dbo.items")
	r.KillAtStatement(5, rig.ReadsRowsOf("dbo.items"))
	r.Exec("DROP INDEX by_id ON dbo.items; CREATE UNIQUE INDEX by_id ON dbo.items (id DESC)")
	r.WantText(r.CatchUp().Stderr, "starts over")
	r.WantMirror("dbo.items")
}

func TestLoadWaitsForAnOpenTransactionAndNeverShowsItsRows(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 30)
	r.CreateWithRows("dbo.other", 0)
	r.Capture()
	r.UseLockingReads()
	writer, err := r.DB.BeginTx(t.Context(), nil)
	r.Must(err)
	_, err = writer.ExecContext(t.Context(), "UPDATE dbo.items SET n = 666 WHERE id = 15")
	r.Must(err)
	r.Stream("--chunk-rows", "10")
	r.AwaitEvents("dbo.items", 10)
	r.Exec("INSERT dbo.other VALUES (1, 1)")
	r.AwaitEvents("dbo.other", 1)
	r.WantOps("dbo.items", "r=10")
	r.Must(writer.Rollback())
	r.AwaitCaughtUp()
	r.WantMirror("dbo.items")
	r.WantOps("dbo.items", "r=30")
}

func TestLoadRetriesAChunkAfterDeadlocksAndOnlyEverSelects(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 30)
	r.Exec(`CREATE LOGIN reader WITH PASSWORD = 'Reader-Pass1'; CREATE USER reader
		GRANT SELECT ON dbo.items TO reader; GRANT SELECT ON SCHEMA::cdc TO reader`)
	var tries atomic.Int64
	reads := rig.ReadsRowsOf("dbo.items")
	onCatalogView := regexp.MustCompile(`sys\.\w+ (\w+ )?WITH \(NOLOCK\)`)
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		for _, hint := range []string{"NOLOCK", "UNCOMMITTED", "TABLOCK", "HOLDLOCK", "UPDLOCK", "SERIALIZABLE", "REPEATABLE"} {
			if s.Login == "reader" && strings.Contains(onCatalogView.ReplaceAllString(s.Text, ""), hint) {
				t.Errorf("ctcast sent %s", s.Text)
			}
		}
		if reads(s) && slices.Contains([]int64{2, 3, 4, 5, 7}, tries.Add(1)) {
			return &sqlsim.Error{Number: 1205, Message: "Transaction was deadlocked and has been chosen as the deadlock victim."}
		}
		return nil
	})
	r.Stream("--source", r.SourceURLAs("reader", "Reader-Pass1"), "--chunk-rows", "10")
	r.AwaitCaughtUp()
	r.WantMirror("dbo.items")
	r.WantOps("dbo.items", "r=30")
}

func TestLoadThatCannotGoOnEndsACatchUpAndResumesOnceItCan(t *testing.T) {
	for name, c := range map[string]struct {
		key, want string
		fails     func(sqlsim.Statement) bool
	}{
		"chunks":   {"PRIMARY KEY", "r=3 c=1 d=1", rig.ReadsRowsOf("dbo.items")},
		"one pass": {"", "r=3 c=1", rig.ReadsRowsOf("dbo.items")},
		"sweep":    {"PRIMARY KEY", "r=3 c=1 d=1", rig.LooksUpKeysOf("dbo.items")},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewSimulated(t)
			r.Exec("CREATE TABLE dbo.items (id int " + c.key + "); INSERT dbo.items VALUES (1), (2)")
			r.EnableCDC("dbo.items")
			r.CatchUp()
			r.LoseChanges("dbo.items", "DELETE dbo.items")
			r.Exec("INSERT dbo.items VALUES (1)")
			r.Sim.Intercept(func(s sqlsim.Statement) error {
				if c.fails(s) {
					return &sqlsim.Error{Number: 229, Message: "The SELECT permission was denied on the object 'items'."}
				}
				return nil
			})
			r.Capture()
			r.Start("run", "--until-caught-up", "--on-gap", "snapshot", "--catch-up-timeout", "20s").
				WantExit(3, `table "dbo.items" is held: its load cannot go on`, "GRANT SELECT")
			r.Sim.Intercept(nil)
			r.CatchUp()
			r.WantOps("dbo.items", c.want)
		})
	}
}

func TestLoadTakesUpOnlyTheTableThatGainsCDCLater(t *testing.T) {
	const tables = 8
	r := rig.New(t)
	for i := range tables {
		r.CreateWithRows(fmt.Sprintf("dbo.shop%d", i), 1)
	}
	r.Stream("--tables", "dbo.shop*")
	r.AwaitCaughtUp()
	r.CreateWithRows("dbo.unwanted", 5)
	r.CreateWithRows("dbo.shop_late", 20)
	r.Exec("UPDATE dbo.shop_late SET n = 1 WHERE id = 1")
	for i := range tables {
		r.Exec(fmt.Sprintf("UPDATE dbo.shop%d SET n = 1", i))
	}
	r.AwaitEvents("dbo.shop_late", 21)
	r.AwaitCaughtUp()
	r.WantMirror("dbo.shop_late")
	r.WantOps("dbo.shop_late", "r=20 u=1")
	r.WantOps("dbo.unwanted", "")
	for i := range tables {
		r.WantOps(fmt.Sprintf("dbo.shop%d", i), "r=1 u=1")
	}
}

func TestLoadOfATableWithoutAKeyLetsOthersFlowAndStartsOverAfterAKill(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Exec("CREATE TABLE dbo.heap (n int); INSERT dbo.heap SELECT value / 2 FROM GENERATE_SERIES(1, 400)")
	r.EnableCDC("dbo.heap")
	r.CreateWithRows("dbo.other", 0)
	// At this rate the pass cannot end before the kill.
	running := r.Stream("--snapshot-rate", "4")
	r.AwaitEvents("dbo.heap", 1)
	r.Exec("INSERT dbo.other VALUES (1, 1)")
	r.AwaitEvents("dbo.other", 1)
	running.Kill()

	r.WantText(r.CatchUp().Stderr, "starts over")
	r.Exec("DELETE TOP (1) dbo.heap WHERE n = 7")
	r.CatchUp()
	events := r.Events("dbo.heap")
	last := events[len(events)-1]
	const generationDigits = 8
	events = slices.DeleteFunc(events, func(e harness.Event) bool { return e.Position[:generationDigits] != last.Position[:generationDigits] })
	if len(events) != 401 || last.String() != "d {n=7}" || last.Record.Key != nil {
		t.Errorf("the last generation has %d events and ends with %s, want 400 rows and one delete without a key", len(events), last)
	}
}

func TestLoadReadsSeveralTablesAndRangesAtOnce(t *testing.T) {
	for name, tables := range map[string][]string{"ranges": {"dbo.a"}, "tables": {"dbo.a", "dbo.b", "dbo.c"}} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewSimulated(t)
			r.Set("chunk-rows", "5")
			r.Set("snapshot-workers", "3")
			rows := 360 / len(tables)
			for _, table := range tables {
				r.CreateWithRows(table, rows)
			}
			r.Capture()
			// The first turn reads one chunk of each table. Later chunks are held
			// up, so three of them can only arrive together.
			var chunks atomic.Int64
			_, resume := r.PauseAtStatement(1, func(s sqlsim.Statement) bool {
				return strings.Contains(s.Text, "TOP") && strings.Contains(s.Text, "FROM [dbo].") && chunks.Add(1) > int64(len(tables))
			})
			running := r.Start("run")
			r.Await("three reads at once", func() bool { return chunks.Load() >= int64(len(tables))+3 })
			running.Kill()
			resume()
			r.CatchUp()
			for _, table := range tables {
				r.WantMirror(table)
				r.WantOps(table, fmt.Sprintf("r=%d", rows))
			}
		})
	}
}

// Only the least time is checked, which a slow machine cannot undercut.
func TestLoadKeepsAllTablesTogetherUnderTheSnapshotRate(t *testing.T) {
	const rate = 100
	r := rig.New(t)
	r.CreateWithRows("dbo.a", 60)
	r.CreateWithRows("dbo.b", 60)
	logged := r.CatchUp("--snapshot-rate", fmt.Sprint(rate)).Stderr
	r.WantText(logged, "table is loaded")
	var published []int64
	for _, event := range slices.Concat(r.Events("dbo.a"), r.Events("dbo.b")) {
		published = append(published, event.PublishMillis)
	}
	slices.Sort(published)
	if len(published) != 120 {
		t.Fatalf("%d rows were loaded, want 120", len(published))
	}
	for i, at := range published {
		const burst = rate / 2
		if allowed := burst + int(time.Duration(at-published[0])*time.Millisecond*rate/time.Second); i > allowed {
			t.Fatalf("%d rows were published in %d ms", i, at-published[0])
		}
	}
}

func TestGuardLoadThatKeepsFailingLeavesOtherTablesAlone(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 3)
	r.CreateWithRows("dbo.other", 3)
	const serviceError = 40197
	await := r.FailStatements("FROM [dbo].[items]", serviceError)
	running := r.Stream()
	await(3)
	r.AwaitEvents("dbo.other", 3)
	r.Exec("DELETE dbo.other WHERE id = 1")
	r.AwaitEvents("dbo.other", 4)
	r.Sim.Intercept(nil)
	r.AwaitCaughtUp()
	r.WantOps("dbo.items", "r=3")
	r.WantTimes(running.Stop().Stderr, "cannot read the source", 0)
}

func TestGuardLoadInOnePassOutwaitsTheSourceTimeout(t *testing.T) {
	r := rig.NewSimulated(t)
	// The simulator scans backwards, and these rows fill packets before it meets the lock.
	r.Exec("CREATE TABLE dbo.log (n int, filler char(8000)); INSERT dbo.log SELECT value, '' FROM GENERATE_SERIES(1, 40) ORDER BY value")
	r.EnableCDC("dbo.log")
	r.UseLockingReads()
	writer, err := r.DB.BeginTx(t.Context(), nil)
	r.Must(err)
	_, err = writer.ExecContext(t.Context(), "UPDATE dbo.log SET filler = 'x' WHERE n = 1")
	r.Must(err)
	r.Stream("--source-timeout", "1s", "--chunk-rows", "5")
	r.AwaitEvents("dbo.log", 5)
	_, err = writer.ExecContext(t.Context(), "WAITFOR DELAY '00:00:01.500'")
	r.Must(err)
	r.Must(writer.Rollback())
	r.AwaitCaughtUp()
	r.WantOps("dbo.log", "r=40")
}

func TestChunksShrinkWhereEachRecordCarriesItsSchema(t *testing.T) {
	const rows, batchBytes = 300, 64 << 10
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", rows)
	var reads atomic.Int64
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if rig.ReadsRowsOf("dbo.items")(s) {
			reads.Add(1)
		}
		return nil
	})
	r.CatchUp("--format", "debezium-json", "--snapshot-workers", "1", "--batch-bytes", fmt.Sprint(batchBytes))
	records, bytes := r.Records(r.Topic("dbo.items")), 0
	for _, record := range records {
		bytes += len(record.Key) + len(record.Value)
	}
	if perRead := bytes / int(reads.Load()); len(records) != rows || perRead > 2*batchBytes {
		t.Errorf("got %d records, and %d bytes of them for each read", len(records), perRead)
	}
}
