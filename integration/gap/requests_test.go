package gap_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// shownOffsets returns what `ctcast offsets show --json` says of one table.
func shownOffsets(r *rig.Rig, table string) harness.JSON {
	r.T.Helper()
	var report struct{ Tables []harness.JSON }
	r.Must(json.Unmarshal([]byte(r.MustRun("offsets", "show", table, "--json").Stdout), &report))
	if len(report.Tables) != 1 {
		r.T.Fatalf("offsets show %s lists %d tables", table, len(report.Tables))
	}
	return report.Tables[0]
}

func TestRequestsThatOnlyLookChangeNothingAndFenceNobody(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 1)
	r.Start("offsets", "show").WantExit(1, r.Name)
	running := r.Stream()
	r.AwaitCaughtUp()
	for _, args := range [][]string{{"snapshot"}, {"offsets", "reset"}, {"offsets", "set", "--to", "earliest"}} {
		r.WantText(r.MustRun(append(args, "dbo.items", "--dry-run")...).Stdout, "dbo.items (streaming)", "Dry run")
	}
	r.Start("snapshot", "dbo.mistyped").WantExit(2, "dbo.mistyped")
	r.Start("offsets", "set", "dbo.items", "--to", "yesterday").WantExit(2, "yesterday")
	if shown := shownOffsets(r, "dbo.items"); shown.Text("status") != "streaming" || shown.Text("topic") != r.Topic("dbo.items") {
		t.Errorf("offsets show gives %v", shown)
	}
	if sent := r.Records(r.Name + ".requests"); len(sent) > 0 {
		t.Errorf("%d requests were sent", len(sent))
	}
	r.Exec("UPDATE dbo.items SET n = 1")
	r.AwaitCaughtUp()
	r.WantNoWarning(running.Stop().Stderr)
	r.WantOps("dbo.items", "r=1 u=1")
}

func TestRequestsRewindOneTableOfARunningPipelineToAShownPosition(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 0)
	r.CreateWithRows("dbo.other", 0)
	r.Stream("--snapshot", "never")
	r.Exec("INSERT dbo.items VALUES (1, 1)")
	r.AwaitCaughtUp()
	position := shownOffsets(r, "dbo.items").Text("position")
	r.Exec("INSERT dbo.items VALUES (2, 2); INSERT dbo.other VALUES (1, 1)")
	r.AwaitCaughtUp()

	for _, outside := range []string{"00000000000000000001", strings.Repeat("f", 20)} {
		r.Start("offsets", "set", "*", "--to", outside).WantExit(1, "refused", "choose a position in that range")
	}
	r.Request("offsets", "set", "dbo.items", "--to", position)
	r.AwaitCaughtUp()
	r.Request("offsets", "set", "dbo.items", "--to", "earliest")
	r.AwaitCaughtUp()
	r.WantEvents("dbo.items", "c {id=1 n=1}", "c {id=2 n=2}", "c {id=2 n=2}", "c {id=1 n=1}", "c {id=2 n=2}")
	r.WantMirror("dbo.items")
	r.WantOps("dbo.other", "c=1")
}

func TestRequestsToAStoppedPipelineTakeEffectOnceAndBeforeAnythingIsPublished(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.skipped", 1)
	r.CreateWithRows("dbo.reset", 2)
	r.CreateWithRows("dbo.other", 1)
	r.CatchUp()
	r.Exec("UPDATE dbo.skipped SET n = 1; UPDATE dbo.other SET n = 1")
	r.Queue("offsets", "set", "dbo.skipped", "--to", "now")
	r.Queue("offsets", "reset", "dbo.reset")
	r.CatchUp()
	r.Exec("UPDATE dbo.skipped SET n = 2")
	r.CatchUp()
	r.WantEvents("dbo.skipped", "r {id=1 n=0}", "u {id=1 n=1} {id=1 n=2}")
	r.WantOps("dbo.reset", "r=4")
	r.WantMirror("dbo.reset")
	r.WantOps("dbo.other", "r=1 u=1")
}

func TestRequestsResetATableWhoseTopicWasRecreatedUnderARunningPipeline(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 10)
	r.CreateWithRows("dbo.other", 1)
	running := r.Stream()
	r.AwaitCaughtUp()
	recreateTopic(r, "dbo.items")
	r.Exec("UPDATE dbo.items SET n = 1 WHERE id = 1; UPDATE dbo.other SET n = 1")
	r.AwaitHold("dbo.items")
	r.WantText(r.MustRun("offsets", "show").Stdout, "dbo.items is held", "deleted")
	r.Request("offsets", "reset", "dbo.items")
	r.AwaitCaughtUp()
	running.Stop()
	r.WantMirror("dbo.items")
	r.WantOps("dbo.other", "r=1 u=1")
}

func TestRequestsSetGoesOnWithoutTheChangesOfAGap(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 0)
	r.CatchUp()
	r.LoseChanges("dbo.items", "INSERT dbo.items VALUES (1, 1)")
	r.Exec("INSERT dbo.items VALUES (2, 2)")
	r.Stream()
	r.AwaitHold("dbo.items")
	r.Request("offsets", "set", "dbo.items", "--to", "earliest")
	r.AwaitCaughtUp()
	r.WantEvents("dbo.items", "c {id=2 n=2}")
}

func TestRequestsResetLetsGoOfATableThatIsGoneForGood(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 1)
	r.CreateWithRows("dbo.other", 1)
	r.CatchUp()
	r.Exec("DROP TABLE dbo.items")
	r.RunUntilHeld("dbo.items", "offsets reset")
	r.Queue("offsets", "reset", "dbo.items")
	r.CatchUp()

	r.Exec("CREATE TABLE dbo.items (id int PRIMARY KEY, n int NULL); INSERT dbo.items VALUES (7, 7)")
	r.EnableCDC("dbo.items")
	r.CatchUp()
	r.WantMirror("dbo.items")
}
