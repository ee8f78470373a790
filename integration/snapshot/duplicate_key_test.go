package snapshot_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// The delete reaches the change table only after the first load.
func TestARowOutlivesADuplicateThatWasDeletedJustBeforeItsFirstLoad(t *testing.T) {
	r := rig.New(t, harness.Simulator(sqlsim.Options{}))
	r.Exec("CREATE TABLE dbo.badges (serial int NOT NULL, holder varchar(9))")
	r.EnableCDC("dbo.badges")
	r.Exec("INSERT dbo.badges VALUES (7, 'first'), (7, 'second')")
	r.Capture()
	r.StopCapture()
	r.Exec("DELETE dbo.badges WHERE holder = 'second'; CREATE UNIQUE INDEX one ON dbo.badges (serial)")
	r.Start("run")
	r.AwaitTable("dbo.badges", "the load", func(record harness.JSON) bool { return record.Has("since.loaded") })
	r.StartCapture()
	r.AwaitCaughtUp()
	r.WantMirror("dbo.badges")
}
