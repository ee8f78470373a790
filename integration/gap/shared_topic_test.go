package gap_test

import (
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

// newNeighboursRig has the pipelines a and b, which publish dbo.users and
// dbo.orders. configure gives b more settings.
func newNeighboursRig(t *testing.T) (r *rig.Rig, configure func(ofB string)) {
	r = rig.NewStreaming(t)
	r.CreateIDTables("dbo.users", "dbo.orders")
	r.Set("name", "")
	r.Set("topic-prefix", r.Name)
	return r, func(ofB string) {
		r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf(
			"pipelines: [{name: %[1]s-a, tables: [dbo.users]}, {name: %[1]s-b, %[2]s}]", r.Name, ofB)))
	}
}

func TestPipelinesThatStartTogetherNeverShareATopic(t *testing.T) {
	r, configure := newNeighboursRig(t)
	configure("tables: [dbo.*]")
	r.Capture()
	r.Start("run", "--until-caught-up").WantExit(3, `table "dbo.users" is held`, "topic "+r.Topic("dbo.users"), "of pipeline")
	r.InsertIDs("dbo.users", 1, 2)
	r.InsertIDs("dbo.orders", 1, 2)
	r.Capture()
	r.Start("run", "--until-caught-up").WantExit(3, "of pipeline")
	r.WantIDs("dbo.orders", 1, 2)
}

func TestATableIsHeldWhileAnotherPipelineHasItsTopic(t *testing.T) {
	r, configure := newNeighboursRig(t)
	a, b := r.Name+"-a", r.Name+"-b"
	configure("tables: [dbo.orders], table-settings: {dbo.orders: {topic: " + r.Topic("dbo.users") + "}}")
	// The topic is still empty, so no record shows whose it is.
	r.CatchUp("--name", a)
	r.Start("run", "--until-caught-up").WantExit(3, "pipeline "+b+`: table "dbo.orders" is held`, `table "dbo.users" of pipeline "`+a+`"`)
	r.InsertIDs("dbo.users", 1, 2)
	r.InsertIDs("dbo.orders", 1, 3)
	r.Capture()
	r.Start("run", "--until-caught-up").WantExit(3, "of pipeline")
	r.WantIDs("dbo.users", 1, 2)

	// The table that has the topic keeps it through a new load, and the other cannot sweep it.
	r.MustRun("snapshot", "dbo.users", "--name", a, "--wait", "0")
	r.MustRun("snapshot", "dbo.orders", "--name", b, "--wait", "0")
	r.WantNoText(r.Start("run", "--until-caught-up").WantExit(3, "of pipeline").Stderr, `table "dbo.users" is held`)
	if events := r.Events("dbo.users"); len(events) != 4 {
		t.Errorf("want two inserts and two loaded rows, got %d events", len(events))
	}

	configure("tables: [dbo.orders]")
	r.MustRun("offsets", "reset", "dbo.orders", "--name", b, "--wait", "0")
	r.CatchUp()
	r.InsertIDs("dbo.orders", 4, 4)
	r.CatchUp()
	r.WantIDs("dbo.orders", 4, 4)
}
