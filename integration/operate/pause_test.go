package operate_test

import (
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestAPausedTableWaitsWhileTheOthersFlowAndIsNamedByEveryCommand(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders", "dbo.items")
	p := r.Stream()
	r.InsertIDs("dbo.orders", 1, 2)
	r.AwaitCaughtUp()
	r.AwaitStatus("idle", func(s rig.Status) bool { return s.Tables["dbo.orders"].Has("cleanup_seconds") })

	r.WantText(r.MustRun("pause", "orders").Stdout, "carried out", "cleanup may remove its unpublished changes in 2d2")
	r.InsertIDs("dbo.orders", 3, 5)
	r.InsertIDs("dbo.items", 1, 3)
	r.AwaitCaughtUp()
	p.Kill()
	r.Start("run", "--until-caught-up").WantExit(3, `table "dbo.orders" is paused`, "ctcast resume dbo.orders")
	r.WantIDs("dbo.orders", 1, 2)
	r.WantIDs("dbo.items", 1, 3)

	served := r.EndpointOf(r.Stream())
	r.AwaitStatus("idle", func(s rig.Status) bool { return s.Tables["dbo.orders"].Has("pause.cleanup_seconds") })
	served.AwaitMetric("ctcast_table_state", `state="paused"`, 1)
	served.AwaitMetric("ctcast_table_cleanup_margin_seconds", `table="dbo.orders"`, 2*24*3600)
	served.AwaitCode("/readyz", http.StatusOK)
	r.WantText(r.MustRun("offsets", "show").Stdout, "dbo.orders is paused", " in 2d2")
	r.WantText(r.MustRun("check").Stdout, "it is paused")
	r.WantText(r.MustRun("purge", "--purge-margin", "0").Stdout, "dbo.orders: skipped: it is paused")
	r.WantText(r.Start("audit").WantExit(3).Stdout, "the table is paused")
	target := "sqlite:" + filepath.Join(t.TempDir(), "copy.db")
	r.Start("replay", "--until-end", "--to", target).WantExit(3, `table "dbo.orders" is paused`)

	r.Request("resume", "*")
	r.AwaitCaughtUp()
	r.WantIDs("dbo.orders", 1, 5)
	r.MustRun("replay", "--until-end", "--to", target)
	r.MustRun("audit", "--against", target)
}

func TestAPauseBecomesAProblemAsCleanupDrawsNearAndAGapAfterIt(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders", "dbo.items")
	r.Stream()
	r.AwaitCaughtUp()
	r.Request("pause", "orders")
	r.InsertIDs("dbo.orders", 1, 1)
	r.Capture()
	passTime := func(d time.Duration, id int) {
		r.Clock.Advance(d)
		r.InsertIDs("dbo.items", id, id)
		r.AwaitCaughtUp()
	}
	passTime(30*time.Hour, 1)
	r.MustRun("status")
	passTime(10*time.Hour, 2)
	r.Start("status").WantExit(3, "cleanup draws near paused table dbo.orders")

	r.CleanUp("dbo_orders")
	r.Request("resume", "orders")
	r.WantText(r.AwaitHold("dbo.orders"), "Changes may be missing")
}

func TestATableCanBePausedWhileTheSourceIsDown(t *testing.T) {
	r := rig.NewWatch(t)
	r.CreateIDTables("dbo.orders")
	proxy := r.ProxySource()
	r.Stream("--source", proxy.URL)
	r.AwaitCaughtUp()
	proxy.Refuse()
	r.AwaitStatus("source_unreachable")
	r.Request("pause", "orders")
}
