package schemachange_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// swapTariffs publishes tariffs, and then gives its name to another table.
func swapTariffs(t *testing.T, captured, running bool) *rig.Rig {
	t.Helper()
	r := rig.New(t)
	r.Set("tables", "dbo.tariffs")
	r.CreateWithRows("dbo.tariffs", 2)
	r.Exec("CREATE TABLE dbo.next (id int PRIMARY KEY, n int NULL); INSERT dbo.next VALUES (2, 20), (3, 30)")
	if captured {
		r.EnableCDC("dbo.next")
	}
	const swap = "EXEC sp_rename 'dbo.next', 'tariffs'; UPDATE dbo.kept SET n = 9"
	r.CatchUp()
	r.Exec("EXEC sp_rename 'dbo.tariffs', 'kept'")
	if running {
		// No refresh comes between the swap and the change.
		p := r.Stream("--refresh-interval", "1h")
		r.AwaitTable("dbo.kept", "the rename", func(record harness.JSON) bool { return record.Has("first_name") })
		r.Exec(swap)
		r.AwaitHold("dbo.kept")
		p.Stop()
	} else {
		r.Exec(swap)
	}
	r.RunUntilHeld("dbo.kept", "`ctcast offsets follow name dbo.kept`", "`ctcast offsets follow table dbo.kept`")
	r.WantOps("dbo.tariffs", "r=2")
	return r
}

func TestATakenNameIsHeldUntilTheTopicFollowsTheName(t *testing.T) {
	r := swapTariffs(t, false, true)
	r.WantText(r.Start("check").WantExit(3).Stdout, "another table now has that name")
	rig.Audit(t, r.Env, 3)
	r.EnableCDC("dbo.tariffs", "@capture_instance = N'new_tariffs'")
	r.Queue("offsets", "follow", "name", "dbo.kept")
	r.CatchUp()
	r.Exec("INSERT dbo.tariffs VALUES (4, 40)")
	r.CatchUp()
	r.WantMirror("dbo.tariffs")
	rig.Audit(t, r.Env, 0)
}

func TestATakenNameIsHeldUntilTheTopicFollowsTheTable(t *testing.T) {
	r := swapTariffs(t, true, false)
	r.Queue("offsets", "follow", "table", "dbo.kept")
	r.CatchUp()
	r.WantOps("dbo.tariffs", "r=2 u=2")
	r.WantTopicHas(r.Topic("dbo.tariffs"), "SELECT * FROM dbo.kept")
	rig.Audit(t, r.Env, 0)
}

func TestTwoTablesThatSwapNamesCanBothFollowThem(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.blue", 1)
	r.CreateWithRows("dbo.green", 2)
	r.CatchUp()
	r.Exec("EXEC sp_rename 'dbo.blue', 'aside'; EXEC sp_rename 'dbo.green', 'blue'; EXEC sp_rename 'dbo.aside', 'green'")
	r.RunUntilHeld("dbo.blue", "offsets follow name dbo.blue")
	r.Queue("offsets", "follow", "name", "dbo.blue")
	r.Queue("offsets", "follow", "name", "dbo.green")
	r.CatchUp()
	r.WantMirror("dbo.blue")
	r.WantMirror("dbo.green")
}

func TestARenameAloneHoldsNothing(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.t", 1)
	r.CatchUp()
	for _, rename := range []string{"'dbo.t', 'T'", "'dbo.T', 'u'", "'dbo.u', 't'"} {
		r.Exec("EXEC sp_rename " + rename)
		r.CatchUp()
	}
	r.WantOps("dbo.t", "r=1")
}

// wantShownAsHeld looks for a hold wherever an operator would.
func wantShownAsHeld(r *rig.Rig, table, text string) {
	r.T.Helper()
	r.RunUntilHeld(table, text)
	r.WantText(r.Start("check").WantExit(3).Stdout, text)
	r.WantText(r.Start("audit").WantExit(3).Stdout, table)
	running := r.Start("run", "--listen", "127.0.0.1:0")
	r.EndpointOf(running).AwaitMetric("ctcast_table_state", `state="held"`, 1)
	r.WantText(r.Start("status").WantExit(3).Stdout, text)
	running.Stop()
	r.MustRun("tail", "--from", "earliest", "--until-end")
}

func TestANewTableWhoseTopicIsTakenIsListedAsHeld(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.a_b", 1)
	r.CatchUp()
	r.Exec("CREATE TABLE dbo.[a b] (id int PRIMARY KEY, n int); INSERT dbo.[a b] VALUES (5, 5)")
	r.EnableCDC("dbo.a b", "@capture_instance = N'spaced'")
	wantShownAsHeld(r, "dbo.a b", "another `topic` under table-settings")

	r.Queue("snapshot", "*")
	r.Configure("dbo.a b", "{topic: "+r.Name+".spaced}")
	r.CatchUp()
	r.WantTopicHas(r.Name+".spaced", "SELECT * FROM dbo.[a b]")
	r.WantOps("dbo.a_b", "r=2")
	if tables := r.Offsets().Pipeline.Int("tables"); tables != 2 {
		t.Errorf("the state has %d tables", tables)
	}
	r.CatchUp()
}

func TestANewTableThatTheLoginCannotSeeIsListedAsHeld(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.t", 1)
	rig.AsLeastLogin(r.Env, "SELECT ON SCHEMA::cdc", "SELECT ON dbo.t", "VIEW DATABASE STATE")
	r.CatchUp()
	r.CreateWithRows("dbo.late", 2)
	wantShownAsHeld(r, "dbo_late", "GRANT SELECT ON")
	r.CatchUp("--tables", "dbo.t")

	r.Exec("GRANT SELECT ON dbo.late TO " + r.Name)
	r.CatchUp()
	r.WantMirror("dbo.late")
}

func TestOneFaultyTableDoesNotStopAFirstStart(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.t", 1)
	r.Exec("CREATE TABLE dbo.cards (id int PRIMARY KEY, number varchar(9) MASKED WITH (FUNCTION = 'default()')); INSERT dbo.cards VALUES (1, '4111')")
	r.EnableCDC("dbo.cards")
	rig.AsLeastLogin(r.Env, "SELECT", "VIEW DATABASE STATE")
	r.RunUntilHeld("dbo.cards", "GRANT UNMASK")
	r.WantMirror("dbo.t")

	r.Exec("GRANT UNMASK TO " + r.Name)
	r.CatchUp()
	r.WantMirror("dbo.cards")
}
