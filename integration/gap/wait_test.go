package gap_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestWaitReportsARestoredDatabaseAndDoesNotAcceptIt(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 5)
	backUp(r, "old.bak")
	r.Exec("INSERT dbo.items VALUES (6, 0)")
	r.CatchUp()
	onMaster(r, "RESTORE DATABASE %s FROM DISK = 'old.bak' WITH REPLACE, KEEP_CDC")
	waiting := r.Start("wait", "--log-level", "debug")
	waiting.AwaitOutput("has not taken the request")
	r.RunUntilHeld("dbo.items", "restored")
	waiting.WantExit(3, "restored")
	if state := r.Offsets(); state.Pipeline.Int("waits.asked") != 1 || state.Tables["dbo.items"].Has("lost") {
		t.Errorf("the request was not counted, or had the other history adopted: %v", state)
	}
}
