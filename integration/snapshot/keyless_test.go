package snapshot_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// heapOf creates a captured table without a key, with n from 1 to rows.
func heapOf(r *rig.Rig, table string, rows int) {
	r.T.Helper()
	r.Exec(fmt.Sprintf("CREATE TABLE %[1]s (n int NOT NULL); INSERT %[1]s SELECT value FROM GENERATE_SERIES(1, %d)", table, rows))
	r.EnableCDC(table)
	r.Capture()
}

// passesOf returns the index of each pass's first row among a table's events.
func passesOf(events []harness.Event) (firsts []int) {
	const generationDigits = 8
	generation := ""
	for i, event := range events {
		if event.Op == "r" && event.Position[:generationDigits] != generation {
			firsts, generation = append(firsts, i), event.Position[:generationDigits]
		}
	}
	return firsts
}

// wantPasses wants a number of passes, of which the last and the changes after it
// add up to the table. Its rows must all differ.
func wantPasses(r *rig.Rig, table string, want int) {
	r.T.Helper()
	events := r.Events(table)
	firsts := passesOf(events)
	if len(firsts) != want {
		r.T.Fatalf("%s was loaded %d times, want %d", table, len(firsts), want)
	}
	surplus := map[string]int{}
	for _, event := range events[firsts[want-1]:] {
		if event.Before != nil {
			surplus[event.Before.String()]--
		}
		if event.After != nil {
			surplus[event.After.String()]++
		}
	}
	_, rows := r.QueryAsText("SELECT * FROM " + table)
	for row := range rows {
		surplus[row]--
	}
	maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 })
	if len(surplus) > 0 {
		r.T.Fatalf("the last pass of %s and its changes have these rows too often or too seldom: %.600s", table, fmt.Sprint(surplus))
	}
}

// writeBeforeEachRead inserts a new row before each of the product's reads of a table.
func writeBeforeEachRead(r *rig.Rig, table string) {
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if rig.ReadsRowsOf(table)(s) {
			return r.TryExec(fmt.Sprintf("INSERT %[1]s SELECT MAX(n) + 1 FROM %[1]s", table))
		}
		return nil
	})
}

func TestKeylessLoadIsNotExactUntilCaptureHasPassedItAndIsMadeAgainIfWritten(t *testing.T) {
	r := rig.NewSimulated(t)
	heapOf(r, "dbo.heap", 5)
	r.StopCapture()
	await, resume := r.PauseAtStatement(1, rig.ReadsRowsOf("dbo.heap"))
	r.Stream()
	await()
	r.Exec("INSERT dbo.heap VALUES (6)")
	resume()
	r.AwaitEvents("dbo.heap", 6)
	r.AwaitTable("dbo.heap", "the end of the load", func(record harness.JSON) bool { return !record.Has("load") })
	r.WantText(r.Run("status").Stdout, "verifying")

	r.StartCapture()
	r.AwaitCaughtUp()
	wantPasses(r, "dbo.heap", 2)
	r.WantText(r.Run("status").Stdout, "streaming")
}

func TestKeylessLoadThatIsAlwaysWrittenIsHeldUntilARemedyIsFollowed(t *testing.T) {
	snapshot := func(r *rig.Rig) {
		r.Queue("snapshot", "dbo.heap")
		r.CatchUp()
		wantPasses(r, "dbo.heap", 4)
	}
	for name, c := range map[string]struct {
		chunks bool
		mend   func(*rig.Rig)
	}{
		"one pass":  {mend: snapshot},
		"in chunks": {chunks: true, mend: snapshot},
		"given a key": {mend: func(r *rig.Rig) {
			r.Exec("CREATE UNIQUE INDEX by_n ON dbo.heap (n)")
			r.Configure("dbo.heap", "{topic: "+r.Name+".keyed}")
			r.Queue("offsets", "reset", "dbo.heap")
			r.CatchUp()
			r.WantTopicHas(r.Name+".keyed", "SELECT * FROM dbo.heap")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewSimulated(t)
			heapOf(r, "dbo.heap", 5)
			if c.chunks {
				r.Exec("CREATE UNIQUE INDEX by_n ON dbo.heap (n)")
				r.Configure("dbo.heap", "{key: []}")
			}
			writeBeforeEachRead(r, "dbo.heap")
			r.RunUntilHeld("dbo.heap", "not exact", "ctcast snapshot dbo.heap", "unique index")
			r.Sim.Intercept(nil)

			r.Exec("INSERT dbo.heap VALUES (0)")
			r.RunUntilHeld("dbo.heap", "not exact")
			events := r.Events("dbo.heap")
			if last := events[len(events)-1].String(); last != "c {n=0}" || len(passesOf(events)) != 3 {
				t.Fatalf("%d passes end with %s, want 3 and the change that came after the hold", len(passesOf(events)), last)
			}
			r.WantText(r.Run("status").Stdout, "not exact")
			c.mend(r)
		})
	}
}

func TestKeylessLoadIsExactThoughTheTableIsWrittenBeforeItsFence(t *testing.T) {
	r := rig.NewSimulated(t)
	heapOf(r, "dbo.heap", 5)
	r.StopCapture()
	r.Stream()
	r.AwaitEvents("dbo.heap", 5)
	// The delay is a few ticks of the server's clock.
	r.Exec("WAITFOR DELAY '00:00:00.010'; INSERT dbo.heap VALUES (6)")
	r.StartCapture()
	r.AwaitCaughtUp()
	wantPasses(r, "dbo.heap", 1)
}

func TestKeylessPassThatBrokeOffIsNeverWhole(t *testing.T) {
	r := rig.NewSimulated(t)
	heapOf(r, "dbo.heap", 400)
	running := r.Stream("--snapshot-rate", "4")
	r.AwaitEvents("dbo.heap", 1)
	running.Kill()
	broken := r.TableState("dbo.heap")
	if !broken.Has("pass") || broken.Has("pass.whole") {
		t.Fatalf("the broken pass is recorded as %v", broken["pass"])
	}
	r.Exec("DELETE dbo.heap WHERE n = 1")
	r.Capture()
	r.CatchUp()
	wantPasses(r, "dbo.heap", 2)
	if whole := r.TableState("dbo.heap"); !whole.Has("pass.exact") || whole.Int("pass.generation") <= broken.Int("pass.generation") {
		t.Fatalf("the whole pass is recorded as %v", whole["pass"])
	}
}

func TestKeylessTableIsLoadedAgainOnlyIfItsRowsChangedUncaptured(t *testing.T) {
	for name, c := range map[string]struct {
		alter  string
		passes int
	}{
		"a column with a default": {"ADD extra int NOT NULL DEFAULT 7", 2},
		"a type that pads":        {"ALTER COLUMN word char(6)", 2},
		"an empty column":         {"ADD extra int", 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			r.Exec("CREATE TABLE dbo.heap (word varchar(6)); INSERT dbo.heap VALUES ('a'), ('b')")
			r.EnableCDC("dbo.heap")
			r.CatchUp()
			r.Exec("ALTER TABLE dbo.heap " + c.alter)
			r.AddInstance("dbo.heap", "second")
			r.Capture()
			r.CatchUp()
			if c.passes == 1 {
				r.WantOps("dbo.heap", "r=2")
			} else {
				wantPasses(r, "dbo.heap", c.passes)
			}
		})
	}
}

func TestSweepDeletesKeysThatCannotBeLookedUpAndKeepsOneThatComesBack(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Exec("CREATE TABLE dbo.items (id sql_variant PRIMARY KEY, n int); INSERT dbo.items SELECT value, value FROM GENERATE_SERIES(1, 6)")
	r.EnableCDC("dbo.items")
	r.CatchUp()
	r.LoseChanges("dbo.items", "DELETE dbo.items WHERE n BETWEEN 2 AND 4")
	r.StopCapture()
	r.Queue("snapshot", "dbo.items")
	r.Stream()
	r.AwaitEvents("dbo.items", 9)
	r.Exec("INSERT dbo.items SELECT value, 33 FROM GENERATE_SERIES(3, 3)")
	r.StartCapture()
	r.AwaitCaughtUp()
	r.WantTopicHas(r.Topic("dbo.items"), "SELECT n FROM dbo.items")
	if !slices.ContainsFunc(r.Events("dbo.items"), func(e harness.Event) bool { return e.Op == "d" }) {
		t.Error("no key was swept")
	}
}

func TestKeylessPassThatARowStopsHalfwayStartsOverOnceTheRowFits(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Exec(`CREATE TABLE dbo.heap (n int, body varchar(8000)); CREATE CLUSTERED INDEX by_n ON dbo.heap (n)
		INSERT dbo.heap SELECT value, '' FROM GENERATE_SERIES(1, 20); UPDATE dbo.heap SET body = REPLICATE('x', 8000) WHERE n = 15`)
	r.EnableCDC("dbo.heap")
	r.Stream("--chunk-rows", "5", "--max-message-bytes", "2000")
	r.WantText(r.AwaitHold("dbo.heap"), "too large", "max.message.bytes")
	r.SetTopicConfig(r.Topic("dbo.heap"), "max.message.bytes", "20000")
	r.AwaitFlowing("dbo.heap")
	wantPasses(r, "dbo.heap", 2)
}
