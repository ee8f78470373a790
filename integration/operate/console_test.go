package operate_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestTheConsoleFindsPipelinesAndShowsThemBesideOneWithDamagedState(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	tenant := r.Name + "_tenant"
	r.CatchUp()
	r.CatchUp("--name", tenant)
	r.StoreOffsets("pipeline", []byte("{"))
	_, err := r.Admin.CreateTopic(t.Context(), 1, 1, nil, r.Name+"_connect.offsets")
	r.Must(err)
	r.Set("name", "")
	r.Set("source", "")

	all := rig.StartConsole(t, r.Env)
	if page := all.AwaitPage("?q="+r.Name, "name="+tenant); !strings.Contains(page, "restore that topic") || strings.Contains(page, "_connect") {
		t.Errorf("the overview is\n%s", page)
	}
	all.AwaitPage("pipeline?name="+r.Name, "it is not a JSON object")
	all.AwaitPage("pipeline?name="+tenant, "dbo.orders")
	if stopped := all.Stop(); strings.Contains(stopped.Stderr, "token") {
		t.Errorf("the log is\n%s", stopped.Stderr)
	}

	// The file has no source, so the entry's pipelines can only be found by their topics.
	file := r.WriteFile("ctcast.yaml", "pipelines: [{name: unstarted}, {name: '{database}', databases: ['"+r.Name+"_*']}]")
	listed := rig.StartConsole(t, r.Env, "--config", file)
	r.WantText(listed.AwaitPage("", "name="+tenant), "<b>2</b> in all", `pipeline "unstarted" has never run`)
	listed.AwaitPage("pipeline?name="+r.Name, "No such pipeline")
}

func TestTheConsoleSaysThatKafkaIsDownUntilItIsBack(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	r.CatchUp()
	proxy := r.ProxyKafka()
	proxy.Refuse()
	console := rig.StartConsole(t, r.Env, "--brokers", proxy.URL)
	console.AwaitPage("", "Kafka cannot be read")
	proxy.Heal()
	console.AwaitPage("pipeline?name="+r.Name, "dbo.orders")
	proxy.Refuse()
	console.AwaitPage("", "Kafka") // is slow to answer, or refusing, whichever shows first
}

func TestARunServesTheOverviewWithoutTheCauseOfAHold(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	served := r.EndpointOf(r.Stream())
	r.Exec("DROP TABLE dbo.orders")
	r.WantText(r.AwaitHold("dbo.orders"), "dropped")
	var page string
	r.Await("the overview to count the hold", func() bool {
		page = served.AwaitCode("/", http.StatusOK)
		return strings.Contains(page, "1 held")
	})
	if !strings.Contains(page, r.Name) || strings.Contains(page, "dropped") {
		t.Errorf("the overview is\n%s", page)
	}
}
