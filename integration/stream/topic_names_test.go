package stream_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestTopicNamesOfTablesInOtherAlphabetsAreDistinct(t *testing.T) {
	r := rig.New(t, harness.Collation("Latin1_General_100_CI_AS"))
	r.CreateWithRows("dbo.仓库", 2)
	r.CreateWithRows("dbo.发票", 3)
	r.WantNoWarning(r.CatchUp().Stderr)
	for _, table := range []string{"dbo.仓库", "dbo.发票"} {
		r.WantTopicHas(r.TableState(table).Text("topic"), "SELECT * FROM "+table)
	}
}

func TestTopicNameThatATableHasIsKept(t *testing.T) {
	const table = "dbo.仓库"
	r := rig.New(t)
	r.CreateWithRows(table, 2)
	r.CatchUp("--config", r.WriteFile("ctcast.yaml", "table-settings: {"+table+": {topic: "+r.Topic(table)+"}}"))
	r.WantNoWarning(r.CatchUp().Stderr)
	r.Queue("offsets", "reset", table)
	r.CatchUp()
	r.WantOps(table, "r=4")

	r.DeleteTopic(r.OffsetsTopic())
	r.UseBrokers(r.Brokers)
	r.Start("run", "--until-caught-up").WantExit(1, r.Topic(table), "--adopt-topics")
	r.CatchUp("--adopt-topics")
	r.WantOps(table, "r=6")
}
