package fleet_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

const status, slowdown = 100 * time.Millisecond, 8

// awaitSlow waits until a pipeline has slowed down. A report expires after three of its intervals and five seconds.
func (f *fleet) awaitSlow(r *rig.Rig) {
	f.T.Helper()
	seen := len(r.Records(r.OffsetsTopic()))
	f.Await("a report that promises the next one later", func() bool {
		records := r.Records(r.OffsetsTopic())
		var report struct{ Time, Expires time.Time }
		f.Must(json.Unmarshal(records[len(records)-1].Value, &report))
		return len(records) > seen && report.Expires.Sub(report.Time) == 3*slowdown*status+5*time.Second
	})
}

func TestAnIdlePipelineSlowsDownAndStillTakesChangesTablesAndRequests(t *testing.T) {
	f := newFleet(t, tenants)
	r := f.tenant("tenant_1", "tenant_1")
	f.Set("status-interval", status.String())
	p := f.Start("run", "--idle-slowdown", fmt.Sprint(slowdown))
	wantFlow(r)
	f.awaitSlow(r)
	f.WantText(f.MustRun("status").Stdout, "1 pipeline: 1 idle")
	wantFlow(r)
	f.awaitSlow(r)
	r.CreateWithRows("dbo.users", 1)
	r.AwaitEvents("dbo.users", 1)

	// The fleet's watch on the requests topics has to notice that this one is another.
	f.MustRun("pause", "dbo.users", "--name", r.Name)
	r.DeleteTopic(r.Name + ".requests")
	p.AwaitOutput("the topic has been deleted")
	wantFlow(r)
	f.awaitSlow(r)
	f.MustRun("snapshot", "dbo.users", "--name", r.Name, "--wait", "0")
	f.WantText(f.MustRun("resume", "dbo.users", "--name", r.Name).Stdout, "dbo.users")
	r.AwaitEvents("dbo.users", 2)
	p.Stop()
}
