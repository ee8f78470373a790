package integration_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// shown returns what `ctcast offsets show --json` says of one table.
func (r *lifeRig) shown(table string) harness.JSON {
	r.t.Helper()
	var report struct{ Tables []harness.JSON }
	r.must(json.Unmarshal([]byte(r.MustRun("offsets", "show", table, "--json").Stdout), &report))
	if len(report.Tables) != 1 {
		r.t.Fatalf("offsets show %s lists %d tables", table, len(report.Tables))
	}
	return report.Tables[0]
}

func TestRequestsThatOnlyLookChangeNothingAndFenceNobody(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.items", 1)
	r.Start("offsets", "show").WantExit(1, r.Name)
	running := r.Stream()
	r.AwaitCaughtUp()
	for _, args := range [][]string{{"snapshot"}, {"offsets", "reset"}, {"offsets", "set", "--to", "earliest"}} {
		r.wantText("the answer", r.MustRun(append(args, "dbo.items", "--dry-run")...).Stdout, "dbo.items (streaming)", "Dry run")
	}
	r.Start("snapshot", "dbo.mistyped").WantExit(2, "dbo.mistyped")
	r.Start("offsets", "set", "dbo.items", "--to", "yesterday").WantExit(2, "yesterday")
	if shown := r.shown("dbo.items"); shown.Text("status") != "streaming" || shown.Text("topic") != r.Topic("dbo.items") {
		t.Errorf("offsets show gives %v", shown)
	}
	if sent := r.Records(r.Name + ".requests"); len(sent) > 0 {
		t.Errorf("%d requests were sent", len(sent))
	}
	r.Exec("UPDATE dbo.items SET n = 1")
	r.AwaitCaughtUp()
	r.wantNoWarning(running.Stop().Stderr)
	r.wantOps("dbo.items", "r=1 u=1")
}

func TestRequestsRewindOneTableOfARunningPipelineToAShownPosition(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.items", 0)
	r.numbered("dbo.other", 0)
	r.Stream("--snapshot", "never")
	r.Exec("INSERT dbo.items VALUES (1, 1)")
	r.AwaitCaughtUp()
	position := r.shown("dbo.items").Text("position")
	r.Exec("INSERT dbo.items VALUES (2, 2); INSERT dbo.other VALUES (1, 1)")
	r.AwaitCaughtUp()

	for _, outside := range []string{"00000000000000000001", strings.Repeat("f", 20)} {
		r.Start("offsets", "set", "*", "--to", outside).WantExit(1, "refused", "choose a position in that range")
	}
	r.request("offsets", "set", "dbo.items", "--to", position)
	r.AwaitCaughtUp()
	r.request("offsets", "set", "dbo.items", "--to", "earliest")
	r.AwaitCaughtUp()
	r.WantEvents("dbo.items", "c {id=1 n=1}", "c {id=2 n=2}", "c {id=2 n=2}", "c {id=1 n=1}", "c {id=2 n=2}")
	r.wantMirror("dbo.items")
	r.wantOps("dbo.other", "c=1")
}

func TestRequestsToAStoppedPipelineTakeEffectOnceAndBeforeAnythingIsPublished(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.skipped", 1)
	r.numbered("dbo.reset", 2)
	r.numbered("dbo.other", 1)
	r.CatchUp()
	r.Exec("UPDATE dbo.skipped SET n = 1; UPDATE dbo.other SET n = 1")
	r.queue("offsets", "set", "dbo.skipped", "--to", "now")
	r.queue("offsets", "reset", "dbo.reset")
	r.CatchUp()
	r.Exec("UPDATE dbo.skipped SET n = 2")
	r.CatchUp()
	r.WantEvents("dbo.skipped", "r {id=1 n=0}", "u {id=1 n=1} {id=1 n=2}")
	r.wantOps("dbo.reset", "r=4")
	r.wantMirror("dbo.reset")
	r.wantOps("dbo.other", "r=1 u=1")
}

func TestRequestsResetATableWhoseTopicWasRecreatedUnderARunningPipeline(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.items", 10)
	r.numbered("dbo.other", 1)
	running := r.Stream()
	r.AwaitCaughtUp()
	r.recreateTopic("dbo.items")
	r.Exec("UPDATE dbo.items SET n = 1 WHERE id = 1; UPDATE dbo.other SET n = 1")
	r.AwaitHold("dbo.items")
	r.wantText("offsets show", r.MustRun("offsets", "show").Stdout, "dbo.items is held", "deleted")
	r.request("offsets", "reset", "dbo.items")
	r.AwaitCaughtUp()
	running.Stop()
	r.wantMirror("dbo.items")
	r.wantOps("dbo.other", "r=1 u=1")
}

func TestRequestsSetGoesOnWithoutTheChangesOfAGap(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.items", 0)
	r.CatchUp()
	r.loseChanges("dbo.items", "INSERT dbo.items VALUES (1, 1)")
	r.Exec("INSERT dbo.items VALUES (2, 2)")
	r.Stream()
	r.AwaitHold("dbo.items")
	r.request("offsets", "set", "dbo.items", "--to", "earliest")
	r.AwaitCaughtUp()
	r.WantEvents("dbo.items", "c {id=2 n=2}")
}

func TestRequestsResetLetsGoOfATableThatIsGoneForGood(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.items", 1)
	r.numbered("dbo.other", 1)
	r.CatchUp()
	r.Exec("DROP TABLE dbo.items")
	r.runUntilHeld("dbo.items", "offsets reset")
	r.queue("offsets", "reset", "dbo.items")
	r.CatchUp()

	r.Exec("CREATE TABLE dbo.items (id int PRIMARY KEY, n int NULL); INSERT dbo.items VALUES (7, 7)")
	r.EnableCDC("dbo.items")
	r.CatchUp()
	r.wantMirror("dbo.items")
}
