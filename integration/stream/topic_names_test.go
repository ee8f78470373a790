package stream_test

import (
	"strings"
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

func TestTemplateNamesTheTopicsOfPresentAndLaterTables(t *testing.T) {
	r := rig.New(t, harness.Collation("Latin1_General_100_CI_AS"))
	r.CreateWithRows("dbo.orders", 2)
	settings := func(topic string) []string {
		return []string{"--config", r.WriteFile("ctcast.yaml", "table-settings:\n  '*':\n    topic: "+topic)}
	}
	r.Start(append([]string{"run"}, settings("'{prefix}.{tabel}'")...)...).WantExit(2, "line 3", "character 10", `"{prefix}.{table}"`)
	r.Start(append([]string{"run"}, settings("{prefix}.{table}")...)...).WantExit(2, "line 3", "single quotes")
	r.WantNoWarning(r.CatchUp(settings("'{prefix}.{table}'")...).Stderr)
	r.WantTopicHas(r.Name+".orders", "SELECT * FROM dbo.orders")

	r.CreateWithRows("dbo.仓库", 2)
	r.CreateWithRows("dbo.发票", 3)
	r.WantNoWarning(r.CatchUp(settings("'{prefix}.{table}'")...).Stderr)
	for _, table := range []string{"dbo.仓库", "dbo.发票"} {
		topic := r.TableState(table).Text("topic")
		r.WantTopicHas(topic, "SELECT * FROM "+table)
		if !strings.HasPrefix(topic, r.Name+".__-") {
			t.Errorf("%s has topic %s", table, topic)
		}
	}

	// A later table whose topic is taken is held, and does not keep the others from starting.
	r.CreateWithRows("dbo.requests", 1)
	r.Start(append([]string{"run", "--until-caught-up"}, settings("'{prefix}.{table}'")...)...).WantExit(3, "dbo.requests", "the pipeline's requests")
}
