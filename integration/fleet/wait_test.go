package fleet_test

import (
	"fmt"
	"testing"
)

func TestWaitWakesAnIdlePipelineOfAFleet(t *testing.T) {
	f := newFleet(t, tenants)
	r := f.tenant("tenant_1", "tenant_1")
	f.tenant("tenant_2", "tenant_2")
	f.Set("status-interval", status.String())
	p := f.Start("run", "--idle-slowdown", fmt.Sprint(slowdown), "--exclude-tables", "dbo.ignored")
	wantFlow(r)
	f.awaitSlow(r)

	r.InsertIDs(orders, 3, 5)
	r.CreateWithRows("dbo.users", 2)
	// The fence lies beyond the last event.
	r.CreateWithRows("dbo.ignored", 1)
	r.InsertIDs("dbo.ignored", 2, 2)
	waited := f.Waited(f.Start("wait", "--json", "--name", r.Name))
	for table, want := range map[string]int{orders: 5, "dbo.users": 2} {
		if covered := waited.Covered(r.TableLog(table)); len(covered) != want || !waited.Consistent {
			t.Errorf("wait covers %v of %s, consistent=%v; want %d events", covered, table, waited.Consistent, want)
		}
	}
	p.Stop()
}
