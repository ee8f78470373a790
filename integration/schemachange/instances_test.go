package schemachange_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestSchemaChangePinnedInstanceIsTheOnlyOneTouched(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.orders", 1)
	r.AddInstance("dbo.orders", "narrow", "@captured_column_list = N'id'", "@role_name = N'auditors'")
	r.Exec(`CREATE LOGIN reader WITH PASSWORD = 'Reader-Pass1'; CREATE USER reader
		GRANT SELECT ON dbo.orders TO reader; GRANT SELECT ON SCHEMA::cdc TO reader; DENY SELECT ON cdc.narrow_CT TO reader`)
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if strings.Contains(s.Text, "narrow") {
			t.Errorf("ctcast sent %s", s.Text)
		}
		return nil
	})
	r.Configure("dbo.orders", "{capture-instance: dbo_orders}")
	running := r.Stream("--source", r.SourceURLAs("reader", "Reader-Pass1"))
	r.AwaitCaughtUp()
	r.Exec("UPDATE dbo.orders SET n = 1")
	r.AwaitCaughtUp()
	r.WantNoWarning(running.Stop().Stderr)
	r.Exec("UPDATE dbo.orders SET n = 2")
	r.CatchUp("--manage-capture")
	r.WantEvents("dbo.orders", "r {id=1 n=0}", "u {id=1 n=0} {id=1 n=1}", "u {id=1 n=1} {id=1 n=2}")
	wantInstances(r, "dbo_orders", "narrow")

	r.Configure("dbo.orders", "{capture-instance: mistyped}")
	r.RunUntilHeld("dbo.orders", `"mistyped"`, "capture-instance")
}

func TestSchemaChangeHistoryOfADroppedInstanceIsIgnored(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.orders", 2)
	r.CatchUp()
	r.Exec("ALTER TABLE dbo.orders ADD note varchar(9) NULL")
	r.AddInstance("dbo.orders", "orders_v2", "@captured_column_list = N'id, n'")
	r.CatchUp()
	const history = "source_object_id, object_id, required_column_update, ddl_command, ddl_lsn, ddl_time"
	r.Exec(`CREATE TABLE dbo.history (source_object_id int, object_id int, required_column_update bit,
		ddl_command nvarchar(max), ddl_lsn binary(10), ddl_time datetime)`)
	r.Exec("INSERT dbo.history SELECT " + history + " FROM cdc.ddl_history")
	r.DisableCDC("dbo.orders", "dbo_orders")
	r.Exec("IF NOT EXISTS (SELECT 1 FROM cdc.ddl_history) INSERT cdc.ddl_history (" + history + ") SELECT * FROM dbo.history")
	if harness.Value[int](r.Env, "SELECT COUNT(*) FROM cdc.ddl_history WHERE object_id NOT IN (SELECT object_id FROM cdc.change_tables)") == 0 {
		t.Fatal("the history has no row of the dropped instance")
	}
	r.CatchUp("--manage-capture")
	r.WantNoWarning(r.CatchUp("--manage-capture").Stderr)
	wantInstances(r, "orders_v2")
	r.WantOps("dbo.orders", "r=2")
}

func TestSchemaChangeManagedCaptureRotatesInstancesAndKeepsLeftOutColumnsOut(t *testing.T) {
	r := rig.New(t)
	r.Exec("CREATE TABLE dbo.people (id int PRIMARY KEY, secret varchar(9), n int); INSERT dbo.people VALUES (1, 'hush', 0), (2, 'hush', 0)")
	r.EnableCDC("dbo.people", "@captured_column_list = N'id, n'", "@role_name = N'gate'")
	r.Stream("--manage-capture")
	r.AwaitCaughtUp()
	for i, column := range []string{"city", "land"} {
		r.Exec(fmt.Sprintf("ALTER TABLE dbo.people ADD %s varchar(9) NULL\nGO\nUPDATE dbo.people SET %[1]s = 'x', n = n + 1 WHERE id = 1", column))
		wantInstances(r, fmt.Sprintf("dbo_people_v%d", i+2))
	}
	r.AwaitCaughtUp()
	r.WantTopicHas(r.Topic("dbo.people"), "SELECT id, n, city, land FROM dbo.people")
	// Whether a backfill finds a value depends on who was first, so only updates are counted.
	if events := strings.Join(harness.Strings(r.Events("dbo.people")), "\n"); strings.Contains(events, "secret") || strings.Count(events, "\nu ") != 2 {
		t.Errorf("want two updates, and nothing of the column that was left out:\n%s", events)
	}
	if role := harness.Value[string](r.Env, "SELECT role_name FROM cdc.change_tables"); role != "gate" {
		t.Errorf("the new instance has the gating role %q", role)
	}
}

func TestSchemaChangeManagedCaptureWithoutTheRightSaysSoAndKeepsFlowing(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.orders", 0)
	r.Exec(`CREATE LOGIN reader WITH PASSWORD = 'Reader-Pass1'; CREATE USER reader
		GRANT SELECT ON dbo.orders TO reader; GRANT SELECT ON SCHEMA::cdc TO reader`)
	r.Stream("--manage-capture", "--source", r.SourceURLAs("reader", "Reader-Pass1"))
	r.AwaitCaughtUp()
	r.Exec("ALTER TABLE dbo.orders ADD note varchar(9) NULL")
	r.WantText(r.AwaitNote("dbo.orders", "db_owner"), "sp_cdc_enable_table")
	r.Exec("INSERT dbo.orders VALUES (1, 1, 'x')")
	r.AwaitCaughtUp()
	r.WantEvents("dbo.orders", "c {id=1 n=1}")
}

func TestSchemaChangeManagedCaptureIsDoneWithinOneCatchUp(t *testing.T) {
	r := rig.New(t, harness.SlowCapture())
	r.CreateWithRows("dbo.orders", 3)
	r.CatchUp()
	r.Exec("ALTER TABLE dbo.orders ADD note varchar(9) NULL\nGO\nUPDATE dbo.orders SET note = 'x' WHERE id = 2")
	r.MustRun("run", "--until-caught-up", "--manage-capture")
	r.WantMirror("dbo.orders")
}

func TestSchemaChangeIsFollowedAgainAfterARewindIntoTheOldInstance(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.orders", 3)
	r.CatchUp()
	r.Exec("ALTER TABLE dbo.orders ADD note varchar(9) NULL\nGO\nUPDATE dbo.orders SET note = 'x', n = 1 WHERE id = 2")
	r.AddInstance("dbo.orders", "orders_v2")
	r.Exec("UPDATE dbo.orders SET n = 1 WHERE id = 3")
	r.CatchUp()
	r.Queue("offsets", "set", "dbo.orders", "--to", "earliest")
	r.CatchUp()
	r.WantMirror("dbo.orders")
	// The second switch brings back a name that the topic has had, so every row comes again.
	r.WantOps("dbo.orders", "r=7 u=4")
}
