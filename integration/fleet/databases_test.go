package fleet_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestAnEntryFollowsItsDatabases(t *testing.T) {
	f := newFleet(t, tenants+"  exclude-databases: [tenant_template]\n")
	steady, asleep := f.tenant("tenant_1", "tenant_1"), f.tenant("tenant_2", "tenant_2")
	f.tenant("tenant_template", "tenant_template")
	unready := rig.On(t, f.Tenant("tenant_3", "tenant_3"))
	asleep.DB.SetMaxIdleConns(0)
	f.Exec("ALTER DATABASE tenant_2 SET OFFLINE WITH ROLLBACK IMMEDIATE")

	p := f.Start("run", "--listen", "127.0.0.1:0")
	wantFlow(steady)
	rig.AwaitProbe(t, f.Env, p, "/readyz", http.StatusOK)
	f.WantText(rig.AwaitProbe(t, f.Env, p, "/metrics", http.StatusOK), "ctcast_databases_waiting 2", "ctcast_pipelines 1")
	shown := f.Run("status", "--problems")
	rig.WantExit(t, shown, 3, "3 pipelines: 2 not running, 1 idle\n", "2 pipelines need attention", `database "tenant_2" is offline`, `not enabled for database "tenant_3"`)
	f.WantNoText(shown.Stdout, "Pipeline tenant_1")
	rig.WantExit(t, f.Run("check"), 3, "Pipeline tenant_1", "sp_cdc_enable_db")

	f.Exec("ALTER DATABASE tenant_2 SET ONLINE")
	unready.CreateWithRows(orders, 1)
	added := f.tenant("Tenant ü", "Tenant--20c3bc--")
	for _, r := range []*rig.Rig{asleep, unready, added} {
		wantFlow(r)
	}

	// A database that was published keeps its pipeline while it is offline, so that alerts see it.
	asleep.Exec("INSERT " + orders + " (id) VALUES (3)")
	f.Exec("ALTER DATABASE tenant_2 SET OFFLINE WITH ROLLBACK IMMEDIATE")
	f.WantText(rig.AwaitProbe(t, f.Env, p, "/readyz", http.StatusServiceUnavailable), "tenant_2")
	f.Exec("ALTER DATABASE tenant_2 SET ONLINE")
	wantFlow(asleep)

	f.Await("the drop", func() bool {
		return f.TryExec("ALTER DATABASE tenant_3 SET SINGLE_USER WITH ROLLBACK IMMEDIATE; DROP DATABASE tenant_3") == nil
	})
	f.awaitLogged(p, "so it stops", "tenant_3")
	rig.AwaitProbe(t, f.Env, p, "/readyz", http.StatusOK)
	wantFlow(steady)
	f.WantNoText(p.Stop().Stderr, "tenant_template")
	if starts, waits := logged(p, "pipeline started", "tenant_1"), logged(p, "waits for its database", "tenant_2"); starts != 1 || waits != 1 {
		t.Errorf("tenant_1 started %d times, and tenant_2 was said to wait %d times", starts, waits)
	}
	if len(unready.Events(orders)) != 2 {
		t.Error("the dropped database's events are gone")
	}
}

func TestARunningPipelineRefusesAnotherDatabaseOfItsName(t *testing.T) {
	f := newFleet(t, tenants+"  on-gap: snapshot\n")
	former := f.tenant("tenant_1", "tenant_1")
	p := f.Start("run")
	wantFlow(former)
	// No listing sees the name vanish, as when both statements fall between two.
	f.failListingsUntil(nil)
	p.AwaitOutput("cannot list")
	f.Await("the drop", func() bool {
		return f.TryExec("ALTER DATABASE tenant_1 SET SINGLE_USER WITH ROLLBACK IMMEDIATE; DROP DATABASE tenant_1") == nil
	})
	f.tenant("tenant_1", "tenant_1")
	p.AwaitOutput("belongs to another database")
	if events := former.Events(orders); len(events) != 2 {
		t.Errorf("the former database's topic has %v", harness.Strings(events))
	}
}

func TestCommandsTakeTheNameOfADatabasesPipeline(t *testing.T) {
	f := newFleet(t, "pipelines:\n- name: 'eu-{database}'\n  databases: [tenant*]\n")
	plain, odd := f.tenant("tenant_1", "eu-tenant_1"), f.tenant("tenant 2", "eu-tenant--20--2")
	p := f.Start("run")
	wantFlow(plain)
	wantFlow(odd)

	rig.WantExit(t, f.Run("snapshot", orders), 2, "eu-{database} (for a database that matches tenant*)")
	rig.WantExit(t, f.Run("snapshot", orders, "--name", "tenant 2"), 2, `is "eu-tenant--20--2"`)
	rig.WantExit(t, f.Run("run", "--name", "eu-TENANT_1"), 2, `as "tenant_1"`)
	f.MustRun("snapshot", orders, "--name", odd.Name)
	odd.AwaitEvents(orders, 4)
	odd.AwaitCaughtUp()
	f.MustRun("audit", "--name", odd.Name)
	f.WantText(f.MustRun("setup-sql", "--name", "eu-tenant_9", "--tables", orders, "--source", "sqlserver://ctcast@127.0.0.1:1").Stdout, "[tenant_9]")

	f.WantText(f.MustRun("status").Stdout, "2 pipelines: 2 idle\nNo pipeline needs attention\n\nPipeline ")
	f.WantNoText(f.MustRun("status", "--problems", "--json").Stdout, "pipeline")
	f.WantText(f.MustRun("status", "--source", "sqlserver://u@127.0.0.1:1").Stdout, "2 pipelines: 2 idle", "cannot list the server's databases")
	f.Set("source", "")
	f.WantText(f.MustRun("status").Stdout, "Pipeline "+plain.Name, "Pipeline "+odd.Name)
	p.Stop()
}

func TestAJobPublishesMoreTenantsThanMayLoadAtOnceToOneTopic(t *testing.T) {
	const many = 10
	f := newFleet(t, tenants+"  topic-prefix: shop\n  table-settings: {orders: {topic: orders, shared-topic: true}}\n")
	for i := range many {
		f.tenant(fmt.Sprint("tenant_", i), "")
	}
	f.Tenant("tenant_new", "")
	failed := f.Start("run", "--until-caught-up").WantExit(3, "pipeline tenant_new: change data capture is not enabled")
	f.WantTimes(failed.Stderr, `msg="caught up"`, many)
	keys := map[string]bool{}
	for _, record := range f.Records("orders") {
		keys[string(record.Key)] = true
	}
	if records := len(f.Records("orders")); records != many || len(keys) != many {
		t.Errorf("%d records with %d keys, want %d", records, len(keys), many)
	}
}

func TestDatabasesWhoseTopicsWouldCollideAreNeverMixed(t *testing.T) {
	f := newFleet(t, tenants+"  topic-prefix: shop\n")
	first := f.tenant("tenant_a", "shop")
	p := f.Start("run")
	wantFlow(first)
	f.tenant("tenant a", "")
	f.awaitLogged(p, "shop.tenant_a.dbo.orders", "tenant--20--a")
	rig.WantExit(t, f.Run("check"), 3, "would use the same topic")
	wantFlow(first)
}

func TestAnEntryThatMatchesNothingOrCannotBeListedSaysSo(t *testing.T) {
	f := newFleet(t, tenants)
	for command, code := range map[string]int{"check": 3, "status": 3, "run --until-caught-up": 2} {
		rig.WantExit(t, f.Run(strings.Fields(command)...), code, "no database matches `databases: [tenant*]`")
	}
	first := f.tenant("tenant_1", "tenant_1")
	heal := make(chan struct{})
	f.failListingsUntil(heal)
	p := f.Start("run", "--listen", "127.0.0.1:0")
	p.AwaitOutput("cannot list the server's databases")
	f.WantText(rig.AwaitProbe(t, f.Env, p, "/readyz", http.StatusServiceUnavailable), "has yet to list")
	close(heal)
	wantFlow(first)

	f.failListingsUntil(nil)
	f.Await("another warning", func() bool { return strings.Count(p.Stderr(), "cannot list") == 2 })
	wantFlow(first)
	p.Stop()
}

func TestAGroupSharesDatabasesThatItsMembersListDifferently(t *testing.T) {
	f := newFleet(t, tenants)
	all := []*rig.Rig{f.tenant("tenant_1", "tenant_1"), f.tenant("tenant_2", "tenant_2")}
	join := func(flags ...string) *harness.Process {
		return f.Start(append([]string{"run", "--group", "g", "--group-timeout", "6s"}, flags...)...)
	}
	// This member lists the databases only at its start.
	stale := join("--refresh-interval", "1h")
	f.awaitLogged(stale, "pipeline started", "tenant_2")
	all = append(all, f.tenant("tenant_3", "tenant_3"))
	fresh := join()
	f.awaitLogged(fresh, "pipeline started", "tenant_3")
	all = append(all, f.tenant("tenant_4", "tenant_4"))
	f.awaitLogged(fresh, "pipeline started", "tenant_4")
	for _, r := range all {
		wantFlow(r)
	}
	stale.Stop()
	for _, r := range all {
		wantFlow(r)
		f.awaitLogged(fresh, "pipeline started", r.Name)
	}
	fresh.Stop()
}
