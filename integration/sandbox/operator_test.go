package sandbox

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/deploy"
	"github.com/ctcast/ctcast/internal/cli"
)

func TestAnOperatorSteersAPipelineOnTheServers(t *testing.T) {
	_, at := serve(t)
	start(t, Run, args("sql", deploy.Shop)).exits(t, 0)
	environ := []string{"CTCAST_SOURCE=" + at.Source, "CTCAST_BROKERS=" + at.Brokers, "CTCAST_REGISTRY=" + at.Registry}
	ctcast := func(line string) *running {
		return start(t, cli.Run, cli.Process{Args: strings.Fields(line), Environ: environ})
	}

	ctcast("offsets show").exits(t, 1)
	ctcast("run --until-caught-up").exits(t, 0)
	ctcast("offsets show products").exits(t, 0).await(t, `dbo\.products +streaming +[0-9a-f]{8}:[0-9a-f]{8}:[0-9a-f]{4} +1 `)
	ctcast("snapshot dbo.absent").exits(t, 2).await(t, `no table "dbo.absent"`)
	ctcast("tail dbo.absent").exits(t, 2).await(t, `no table "dbo.absent"`)

	ctcast("offsets reset * --dry-run").exits(t, 0).await(t, `(?s)dbo\.customers.*dbo\.orders.*dbo\.products.*nothing was changed`)
	ctcast("snapshot products --wait 0").exits(t, 0).await(t, "Request 0 is queued")
	ctcast("run --until-caught-up").exits(t, 0)
	ctcast("offsets show").exits(t, 0).await(t, `dbo\.orders +streaming +[\w:]+ +1 +-\ndbo\.products +streaming +[\w:]+ +2 `)
	if events := ctcast("tail products --from earliest --until-end --json").exits(t, 0).stdout.String(); strings.Count(events, "Green tea") != 2 {
		t.Errorf("want each row from two loads:\n%s", events)
	}

	pipeline := ctcast("run")
	ctcast("offsets set orders --to now --wait 50s").exits(t, 0).await(t, "carried out")
	ctcast("offsets set orders --to ffffffff:ffffffff:ffff --wait 50s").exits(t, 1).await(t, "refused")
	pipeline.stop()
	pipeline.exits(t, 0)
}
