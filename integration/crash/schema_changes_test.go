package crash_test

import (
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// Each process is killed in the commit that has a schema change. That commit is lost and arrives by turns.
func TestEachSchemaChangeIsPublishedOnceThroughKills(t *testing.T) {
	r := rig.NewCrash(t)
	topic := r.Name + ".ddl"
	r.Set("format", "debezium-json")
	r.Set("json-value-schemas", "off")
	r.Set("schema-change-topic", topic)
	r.Create("dbo.items", "id int PRIMARY KEY")
	killAtNextChange := func(fate harness.Fate) {
		r.Capture()
		written := len(r.UncommittedRecords(topic))
		running := r.StartGated()
		running.PassCommits(1)
		for {
			held := running.HoldCommit()
			if len(r.UncommittedRecords(topic)) > written {
				running.KillAndCount()
				held.Fate <- fate
				return
			}
			held.Fate <- harness.Deliver
		}
	}
	want := []string{"CREATE of 1 columns"}
	for n := range 3 {
		if n > 0 {
			r.Exec(fmt.Sprintf("ALTER TABLE dbo.items ADD c%d int", n))
			r.AddInstance("dbo.items", fmt.Sprint("items_", n))
			r.Exec("INSERT dbo.items (id) VALUES (@p1)", n)
			want = append(want, fmt.Sprintf("ALTER of %d columns", n+1))
		}
		killAtNextChange(harness.LoseRequest)
		killAtNextChange(harness.Deliver)
		r.CatchUp()
		if n == 1 {
			r.DisableCDC("dbo.items", "dbo_items")
		}
	}
	r.Queue("snapshot", "dbo.items")
	r.CatchUp()
	r.WantLines("the schema changes", rig.SchemaChanges(t, r.Env, topic)["items"], want...)
	r.WantKills(6)
}
