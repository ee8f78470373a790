package integration_test

import (
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// askToRepairAll requests a repair of every key in a table's topic, as an audit would of those that differ.
func (r *lifeRig) askToRepairAll(table string) {
	r.t.Helper()
	var keys [][]byte
	for _, record := range r.Records(r.Topic(table)) {
		keys = append(keys, record.Key)
	}
	request, err := json.Marshal(map[string]any{"version": 1, "action": "repair", "topics": []string{r.Topic(table)}, "keys": keys})
	r.must(err)
	r.must(r.Kafka.ProduceSync(r.t.Context(), &kgo.Record{Topic: r.Name + ".requests", Value: request}).FirstErr())
}

// lockBy runs a statement in a transaction that stays open, and returns its rollback.
func (r *lifeRig) lockBy(statement string) (unlock func()) {
	r.t.Helper()
	writer, err := r.DB.BeginTx(r.t.Context(), nil)
	r.must(err)
	_, err = writer.ExecContext(r.t.Context(), statement)
	r.must(err)
	return func() { r.must(writer.Rollback()) }
}

// awaitFlowing waits until a table's hold and load have ended.
func (r *lifeRig) awaitFlowing(table string) {
	r.t.Helper()
	r.AwaitTable(table, "the end of its hold", func(record harness.JSON) bool { return !record.Has("hold") && !record.Has("load") })
	r.AwaitCaughtUp()
}

func TestLockHoldsOnlyItsOwnTableWhichSaysWhyAndGoesOnAfterwards(t *testing.T) {
	const lockRow = "UPDATE dbo.items SET n = 666 WHERE id = 15"
	snapshot := func(r *lifeRig) { r.queue("snapshot", "dbo.items") }
	for name, c := range map[string]struct {
		key, gone, lock string
		ask             func(*lifeRig)
		want            string
	}{
		"chunk":  {"PRIMARY KEY", "", lockRow, snapshot, "r=60"},
		"scan":   {"", "", lockRow, snapshot, "r=60"},
		"sweep":  {"PRIMARY KEY", "DELETE dbo.items WHERE id = 30", "INSERT dbo.items VALUES (30, 666)", snapshot, "r=59 d=1"},
		"repair": {"PRIMARY KEY", "", lockRow, func(r *lifeRig) { r.askToRepairAll("dbo.items") }, "r=60"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHookedLifeRig(t)
			r.Set("chunk-rows", "10")
			r.Exec("CREATE TABLE dbo.items (id int " + c.key + ", n int); INSERT dbo.items SELECT value, 0 FROM GENERATE_SERIES(1, 30)")
			r.EnableCDC("dbo.items")
			r.heapOf("dbo.other", 2)
			r.CatchUp()
			if c.gone != "" {
				r.loseChanges("dbo.items", c.gone)
				// The chunks pass before the key is locked.
				c.ask(r)
				r.killAt(1, looksUpKeysOf("dbo.items"))
				r.Sim.Intercept(nil)
			} else {
				c.ask(r)
			}
			unlock := r.lockBy(c.lock)
			running := r.Stream()
			r.wantText("the hold", r.AwaitHold("dbo.items"), "could not be read", "end any transaction that locks it")
			r.Start("status").WantExit(3)
			r.Exec("INSERT dbo.other VALUES (3)")
			r.AwaitEvents("dbo.other", 3)
			r.request("snapshot", "dbo.other")
			r.AwaitEvents("dbo.other", 6)
			if name == "repair" {
				running.Stop() // its keys must outlast that
				r.Stream()
			}

			unlock()
			r.awaitFlowing("dbo.items")
			r.wantOps("dbo.items", c.want)
			if c.key != "" {
				r.wantMirror("dbo.items")
			}
		})
	}
}

func TestLockEndsACatchUpWithItsTableHeld(t *testing.T) {
	r := newHookedLifeRig(t)
	r.heapOf("dbo.heap", 5)
	unlock := r.lockBy("UPDATE dbo.heap SET n = 0 WHERE n = 3")
	r.runUntilHeld("dbo.heap", "end any transaction that locks it")
	unlock()
	r.CatchUp()
	r.wantPasses("dbo.heap", 1)
}

func TestHoldOfOneRangeIsNotLiftedByAnother(t *testing.T) {
	r := newHookedLifeRig(t)
	r.Exec(`CREATE TABLE dbo.items (id int PRIMARY KEY, body varchar(8000))
		INSERT dbo.items SELECT value, '' FROM GENERATE_SERIES(1, 600)
		UPDATE dbo.items SET body = REPLICATE('x', 8000) WHERE id = 12`)
	r.EnableCDC("dbo.items")
	var reads atomic.Int64
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if readsRowsOf("dbo.items")(s) {
			reads.Add(1)
		}
		return nil
	})
	running := r.Stream("--chunk-rows", "5", "--snapshot-workers", "3", "--max-message-bytes", "2000")
	running.AwaitOutput("table is held")
	held := reads.Load()
	r.Await("further tries", func() bool { return reads.Load() >= held+9 })
	if logged := running.Stop().Stderr; strings.Contains(logged, "flows again") || !r.record("dbo.items").Has("hold") {
		t.Fatalf("the hold was lifted:\n%s", logged)
	}

	r.Exec("UPDATE dbo.items SET body = '' WHERE id = 12")
	r.CatchUp("--on-oversize", "omit")
	r.wantMirror("dbo.items")
	if n := len(r.Events("dbo.items")); n != 601 {
		t.Errorf("%d events, want 600 rows and one update", n)
	}
}
