package integration_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestTopicNamesOfTablesInOtherAlphabetsAreDistinct(t *testing.T) {
	r := newLifeRig(t, harness.Collation("Latin1_General_100_CI_AS"))
	r.numbered("dbo.仓库", 2)
	r.numbered("dbo.发票", 3)
	r.wantNoWarning(r.CatchUp().Stderr)
	for _, table := range []string{"dbo.仓库", "dbo.发票"} {
		r.wantTopicHas(r.record(table).Text("topic"), "SELECT * FROM "+table)
	}
}

func TestTopicNameThatATableHasIsKept(t *testing.T) {
	const table = "dbo.仓库"
	r := newLifeRig(t)
	r.numbered(table, 2)
	r.CatchUp("--config", r.WriteFile("ctcast.yaml", "table-settings: {"+table+": {topic: "+r.Topic(table)+"}}"))
	r.wantNoWarning(r.CatchUp().Stderr)
	r.queue("offsets", "reset", table)
	r.CatchUp()
	r.wantOps(table, "r=4")

	r.deleteTopic(r.OffsetsTopic())
	r.UseBrokers(r.Brokers)
	r.Start("run", "--until-caught-up").WantExit(1, r.Topic(table), "--adopt-topics")
	r.CatchUp("--adopt-topics")
	r.wantOps(table, "r=6")
}
