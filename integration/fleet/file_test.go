package fleet_test

import (
	"os"
	"strings"
	"testing"
)

func TestAChangedFileIsTakenAndAWrongOneStopsNothing(t *testing.T) {
	const (
		one   = "pipelines:\n- name: shop\n  source: SHOP\n  tables: [dbo.orders]\n"
		entry = "- name: '{database}'\n  databases: [tenant*]\n  batch-rows: 5\n"
	)
	f := newFleet(t, "")
	shop, tenant := f.tenant("shop", "shop"), f.tenant("tenant_1", "tenant_1")
	save := func(text string) { f.save(strings.ReplaceAll(text, "SHOP", shop.SourceURL)) }
	save(one)
	p := f.Start("run")
	wantFlow(shop)
	save(one + entry)
	wantFlow(tenant)

	for _, wrong := range [][2]string{
		{"", "lists no pipelines"},
		{one + entry + "  batch-rwos: 1\n", "unknown key"},
		{one, "looks cut off"},
		{"log-format: json\n" + one + entry, "takes a restart"},
		{strings.Replace(one, "orders", "odrers", 1) + entry, "goes on with the former ones"},
		{one + strings.Replace(entry, "tenant*", "tenatn*", 1), "no database matches"},
	} {
		save(wrong[0])
		p.AwaitOutput(wrong[1])
		wantFlow(shop)
		wantFlow(tenant)
	}
	f.Must(os.Remove(f.file))
	p.AwaitOutput("check the path")
	f.WantTimes(p.Stderr(), "pipeline started", 2)

	shop.CreateWithRows("dbo.users", 1)
	two := strings.Replace(one, "dbo.orders", "dbo.orders, dbo.users", 1)
	save(two + entry)
	shop.AwaitEvents("dbo.users", 1)
	wantFlow(shop)
	f.WantTimes(p.Stderr(), "pipeline started", 3)

	save(two + "...\n")
	f.awaitLogged(p, "so it stops", "tenant_1")
	f.Await("the pipeline to sign off", func() bool {
		return strings.Contains(f.Run("status", "--name", "tenant_1", "--config", os.DevNull, "--source", tenant.SourceURL).Stdout, "it was stopped")
	})
	tenant.Exec("INSERT " + orders + " (id) SELECT MAX(id) + 1 FROM " + orders)
	save(two + entry + "...\n")
	wantFlow(tenant)
	p.Stop()
}

func TestAListOfOnePipelineStillEndsTheProcessIfThatCannotStart(t *testing.T) {
	f := newFleet(t, "")
	f.save("pipelines:\n- name: shop\n  tables: [dbo.missing]\n  source: " + f.tenant("shop", "shop").SourceURL + "\n")
	f.Start("run").WantExit(2, "matches no table")
}
