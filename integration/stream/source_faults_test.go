package stream_test

import (
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestGuardRefusedLoginsAreRiddenOutOnceOneHasWorked(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 0)
	r.AsReader()
	running := r.Stream()
	r.AwaitCaughtUp()
	r.Exec("ALTER LOGIN reader WITH PASSWORD = 'Another-Pass1'")
	// A failed statement costs its connection, and this error is tried again at once.
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if s.Login == "reader" {
			return &sqlsim.Error{Number: 1205, Message: "Transaction was deadlocked."}
		}
		return nil
	})
	running.AwaitOutput("18456")
	r.Sim.Intercept(nil)
	r.Exec("INSERT dbo.items VALUES (1, 1)")
	r.Exec("ALTER LOGIN reader WITH PASSWORD = 'Reader-Pass1'")
	r.AwaitEvents("dbo.items", 1)
	running.Stop()
}

func TestGuardLockedCatalogLetsKnownTablesFlow(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 0)
	running := r.Stream()
	r.AwaitCaughtUp()
	const lockTimeout = 1222
	await := r.FailStatements("ct.supports_net_changes", lockTimeout)
	await(1)
	r.Exec("INSERT dbo.items VALUES (1, 1)")
	r.AwaitEvents("dbo.items", 1)
	await(3)

	// No position may pass the start of an unknown capture instance, so this must wait.
	r.CreateWithRows("dbo.later", 1)
	r.Exec("INSERT dbo.items VALUES (2, 2)")
	running.AwaitOutput("the capture instances have changed")
	r.Sim.Intercept(nil)
	r.AwaitEvents("dbo.later", 1)
	r.AwaitCaughtUp()
	r.WantOps("dbo.items", "c=2")
	r.WantTimes(running.Stop().Stderr, "the catalog is locked", 1)
}

func TestGuardHalfAnUpdateHoldsQuietlyAndItsRemedyWorks(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.items", 3)
	r.CatchUp()
	r.Exec("DELETE dbo.items WHERE id = 1; UPDATE dbo.items SET n = 1 WHERE id = 2; INSERT dbo.items VALUES (4, 4)")
	r.Capture()
	r.Exec("DELETE cdc.dbo_items_CT WHERE __$operation = 4")
	var reads atomic.Int64
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if rig.ReadsChangePage(s, "dbo_items") {
			reads.Add(1)
		}
		return nil
	})
	running := r.Stream("--on-gap", "snapshot")
	reason := r.AwaitHold("dbo.items")
	r.Await("further tries", func() bool { return reads.Load() >= 3 })
	advice := regexp.MustCompile("offsets set --to ([^`]+)`").FindStringSubmatch(reason)
	if generation := r.TableState("dbo.items").Int("generation"); advice == nil || generation != 1 {
		t.Fatalf("the table is held in generation %d because %s", generation, reason)
	}
	r.WantTimes(running.Stderr(), "table is held", 1)
	r.Request("offsets", "set", "dbo.items", "--to", advice[1])
	r.Request("snapshot", "dbo.items")
	r.AwaitCaughtUp()
	r.WantMirror("dbo.items")
}

func TestGuardAnyRefusalOfTheOptionalRightIsHarmless(t *testing.T) {
	for name, number := range map[string]int{"denied in the database": 262, "not in this edition": 40514} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewSimulated(t)
			r.CreateWithRows("dbo.items", 1)
			await := r.FailStatements("dm_cdc_log_scan_sessions", number)
			running := r.Stream()
			await(1)
			r.Exec("INSERT dbo.items VALUES (2, 2)")
			r.AwaitCaughtUp()
			r.WantMirror("dbo.items")
			running.Stop()
		})
	}
}
