package schemachange_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// runAdvisedSQL runs the statement that `ctcast offsets show` gives for a table.
func runAdvisedSQL(r *rig.Rig, table, procedure string) {
	r.T.Helper()
	shown := r.MustRun("offsets", "show", table).Stdout
	r.WantText(shown, "EXEC sys."+procedure)
	statement, _, _ := strings.Cut(shown[strings.Index(shown, "EXEC sys."+procedure):], ";")
	r.Exec(statement)
}

func wantInstances(r *rig.Rig, want ...string) {
	r.T.Helper()
	r.Await(fmt.Sprint("the capture instances to be ", want), func() bool {
		_, found := r.QueryAsText("SELECT capture_instance AS name FROM cdc.change_tables")
		return len(found) == len(want) && !slices.ContainsFunc(want, func(name string) bool { return !found["{name="+name+"}"] })
	})
}

func TestSchemaChangeUncapturedColumnIsReportedWithSQLThatWorks(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.orders", 1)
	r.Stream()
	r.AwaitCaughtUp()
	r.Exec("ALTER TABLE dbo.orders ADD note varchar(50) NULL\nGO\nUPDATE dbo.orders SET n = 1, note = 'a'")
	r.AwaitNote("dbo.orders", `"note"`)
	r.AwaitCaughtUp()
	r.Request("snapshot", "dbo.orders")
	r.AwaitCaughtUp()
	r.WantEvents("dbo.orders", "r {id=1 n=0}", "u {id=1 n=0} {id=1 n=1}", "r {id=1 n=1}")

	runAdvisedSQL(r, "dbo.orders", "sp_cdc_enable_table")
	r.AwaitNote("dbo.orders", "may be dropped")
	runAdvisedSQL(r, "dbo.orders", "sp_cdc_disable_table")
	r.AwaitTable("dbo.orders", "the notes to go", func(record harness.JSON) bool { return !record.Has("notes") })
	r.AwaitCaughtUp()
	wantInstances(r, "dbo_orders_v2")
	r.WantMirror("dbo.orders")
}

func TestSchemaChangeUncapturedColumnIsReportedWhileTwoInstancesExist(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.orders", 1)
	r.AddInstance("dbo.orders", "orders_v2")
	r.Exec("ALTER TABLE dbo.orders ADD note varchar(50) NULL")
	r.CatchUp()
	r.WantText(r.TableState("dbo.orders").Text("notes"), "may be dropped", `"note"`)
}

func TestSchemaChangeFarBehindDrainsTheOldInstanceAndSwitchesOnce(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Set("batch-rows", "2")
	r.CreateWithRows("dbo.orders", 0)
	r.CatchUp()
	var want []string
	insert := func(from, to int, columns, values, fields string) {
		for id := from; id <= to; id++ {
			r.Exec(fmt.Sprintf("INSERT dbo.orders (id%s) VALUES (%d%s)", columns, id, values))
			want = append(want, fmt.Sprintf("c {id=%d n=NULL%s}", id, fields))
		}
	}
	insert(1, 10, "", "", "")
	r.Exec("ALTER TABLE dbo.orders ADD note varchar(9) NULL")
	insert(11, 15, "", "", "")
	r.AddInstance("dbo.orders", "orders_v2")
	insert(16, 30, ", note", ", 'x'", " note=x")

	readsChanges := func(instance string) func(sqlsim.Statement) bool {
		return func(s sqlsim.Statement) bool {
			return strings.Contains(s.Text, instance+"_CT") && strings.Contains(s.Text, "__$update_mask")
		}
	}
	r.KillAtStatement(3, readsChanges("dbo_orders"))
	if notes := r.TableState("dbo.orders").Text("notes"); strings.Contains(notes, "may be dropped") {
		t.Fatalf("with unread changes in the old instance, the notes say %s", notes)
	}
	r.KillAtStatement(1, readsChanges("orders_v2"))
	r.KillAtStatement(3, readsChanges("orders_v2"))
	r.CatchUp()
	r.WantText(r.TableState("dbo.orders").Text("notes"), `"dbo_orders"`, "may be dropped")
	streamed := slices.DeleteFunc(r.Events("dbo.orders"), func(e harness.Event) bool { return e.Op == "r" })
	if got := harness.Strings(streamed); !slices.Equal(got, want) {
		t.Fatalf("got %q\nwant %q", got, want)
	}
	r.DisableCDC("dbo.orders", "dbo_orders")
	r.CatchUp()
	r.WantMirror("dbo.orders")
}

func TestSchemaChangeBackfillsOnlyTheRowsFilledBeforeTheNewInstance(t *testing.T) {
	r := rig.New(t)
	r.Set("chunk-rows", "30")
	r.CreateWithRows("dbo.orders", 200)
	r.CatchUp()
	r.Exec("ALTER TABLE dbo.orders ADD note varchar(9) NULL\nGO\nUPDATE dbo.orders SET note = CONCAT('n', id) WHERE id % 4 = 1")
	r.AddInstance("dbo.orders", "orders_v2")
	r.CatchUp()
	r.WantMirror("dbo.orders")
	r.WantOps("dbo.orders", "r=250 u=50")
}

func TestSchemaChangeDuringTheFirstLoadIsBackfilledAfterIt(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Set("chunk-rows", "10")
	r.CreateWithRows("dbo.orders", 60)
	r.KillAtStatement(4, rig.ReadsRowsOf("dbo.orders"))
	r.Exec("ALTER TABLE dbo.orders ADD tier int NOT NULL DEFAULT 3")
	r.AddInstance("dbo.orders", "orders_v2")
	r.CatchUp()
	r.WantMirror("dbo.orders")
}

func TestSchemaChangeRequiredColumnWithADefaultReachesOldRows(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.orders", 10)
	r.Stream()
	r.AwaitCaughtUp()
	r.Exec("ALTER TABLE dbo.orders ADD tier int NOT NULL DEFAULT 3")
	r.AddInstance("dbo.orders", "orders_v2")
	r.AwaitInstance("dbo.orders", "orders_v2")
	r.AwaitCaughtUp()
	r.Exec("UPDATE dbo.orders SET n = 1 WHERE id <= 3; DELETE dbo.orders WHERE id IN (3, 4)")
	r.AwaitCaughtUp()
	r.WantMirror("dbo.orders")
	r.WantOps("dbo.orders", "r=20 u=3 d=2")
}

func TestSchemaChangeOfTwoEmptyColumnsPublishesNoRowAgain(t *testing.T) {
	r := rig.New(t)
	r.Set("chunk-rows", "100")
	r.CreateWithRows("dbo.orders", 500)
	r.CatchUp()
	r.Exec("ALTER TABLE dbo.orders ADD note varchar(9) NULL, rank int NULL")
	r.AddInstance("dbo.orders", "orders_v2")
	r.CatchUp()
	r.Exec("INSERT dbo.orders VALUES (501, 0, 'x', 7)")
	r.CatchUp()
	r.WantMirror("dbo.orders")
	r.WantOps("dbo.orders", "r=500 c=1")
}

func TestSchemaChangeColumnDroppedAndAddedAgainLosesItsOldValues(t *testing.T) {
	for name, between := range map[string]func(*rig.Rig){
		"under one instance": func(*rig.Rig) {},
		"with an instance in between": func(r *rig.Rig) {
			r.AddInstance("dbo.orders", "orders_v2")
			r.CatchUp()
			r.DisableCDC("dbo.orders", "dbo_orders")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			r.CreateWithRows("dbo.orders", 4)
			r.CatchUp()
			r.Exec("ALTER TABLE dbo.orders DROP COLUMN n")
			between(r)
			r.Exec("ALTER TABLE dbo.orders ADD n int NULL\nGO\nUPDATE dbo.orders SET n = 5 WHERE id = 1")
			r.AddInstance("dbo.orders", "orders_v3")
			r.CatchUp()
			r.WantMirror("dbo.orders")
		})
	}
}

func TestSchemaChangeInstanceWithoutAStartYetTakesOverWhereCaptureStartsIt(t *testing.T) {
	r := rig.New(t, harness.Simulator(sqlsim.Options{Quirks: sqlsim.Quirks{NullStartLSNUntilScan: true}}))
	r.CreateWithRows("dbo.orders", 0)
	r.Stream()
	r.AwaitCaughtUp()
	r.StopCapture()
	r.Exec("INSERT dbo.orders VALUES (1, 1); ALTER TABLE dbo.orders ADD note varchar(9) NULL")
	r.AddInstance("dbo.orders", "orders_v2")
	r.Exec("INSERT dbo.orders VALUES (2, 2, NULL)")
	// The second listing from now follows a whole refresh with the new instance.
	await, resume := r.PauseAtStatement(2, func(s sqlsim.Statement) bool { return strings.Contains(s.Text, "ct.capture_instance") })
	await()
	resume()
	r.StartCapture()
	r.AwaitCaughtUp()
	r.WantEvents("dbo.orders", "c {id=1 n=1}", "c {id=2 n=2 note=NULL}")
}

func TestSchemaChangeDroppedColumnIsNullUntilANewInstanceRemovesIt(t *testing.T) {
	r := rig.New(t)
	r.Exec("CREATE TABLE dbo.orders (id int PRIMARY KEY, gone int NOT NULL, n int); INSERT dbo.orders VALUES (1, 9, 0)")
	r.EnableCDC("dbo.orders")
	r.Stream()
	r.AwaitCaughtUp()
	r.Exec("ALTER TABLE dbo.orders DROP COLUMN gone")
	r.Request("snapshot", "dbo.orders")
	r.AwaitCaughtUp()
	r.Exec("INSERT dbo.orders VALUES (2, 2)")
	r.AddInstance("dbo.orders", "orders_v2")
	r.Exec("INSERT dbo.orders VALUES (3, 3)")
	r.AwaitCaughtUp()
	r.WantEvents("dbo.orders", "r {gone=9 id=1 n=0}", "r {gone=NULL id=1 n=0}", "c {gone=NULL id=2 n=2}", "c {id=3 n=3}")
}

func TestSchemaChangeRenamedTableKeepsItsTopicAndSelection(t *testing.T) {
	r := rig.New(t)
	r.Set("tables", "dbo.orders")
	r.CreateWithRows("dbo.orders", 1)
	running := r.Stream()
	r.AwaitCaughtUp()
	r.Exec("UPDATE dbo.orders SET n = 1; EXEC sp_rename 'dbo.orders', 'sales'\nGO\nUPDATE dbo.sales SET n = 2")
	r.AwaitTable("dbo.sales", "the new name", func(harness.JSON) bool { return true })
	running.Stop()
	r.Exec("UPDATE dbo.sales SET n = 3")
	r.CatchUp()
	r.Queue("snapshot", "dbo.sales")
	r.CatchUp()
	r.WantOps("dbo.orders", "r=2 u=3")
	r.WantOps("dbo.sales", "")
	r.WantTopicHas(r.Topic("dbo.orders"), "SELECT * FROM dbo.sales")
	if table := r.Events("dbo.orders")[4].Source.Text("table"); table != "sales" {
		t.Errorf("source.table is %s after the rename", table)
	}
}

// A common way to rebuild a table: set the old one aside, and drop it later.
func TestSchemaChangeTableThatTakesARenamedOnesNameGetsItsTopicOnceThatIsDropped(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.orders", 3)
	r.CatchUp()
	r.Exec("EXEC sp_rename 'dbo.orders', 'orders_old'")
	r.CatchUp()
	r.Exec("CREATE TABLE dbo.orders (id int PRIMARY KEY, n int NULL); INSERT dbo.orders VALUES (1, 1); DROP TABLE dbo.orders_old")
	r.EnableCDC("dbo.orders")
	r.CatchUp("--on-gap", "snapshot")
	r.WantMirror("dbo.orders")
}

func TestSchemaChangeNewTableWhoseTopicIsTakenDoesNotKeepTheOthersFromRestarting(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.orders", 1)
	r.CreateWithRows("dbo.other", 1)
	r.CatchUp()
	r.Exec("EXEC sp_rename 'dbo.orders', 'orders_old'\nGO\nCREATE TABLE dbo.orders (id int PRIMARY KEY); UPDATE dbo.other SET n = 1")
	r.AddInstance("dbo.orders", "orders_new")
	r.Capture()
	r.Start("run", "--until-caught-up").WantExit(3, "would share topic")
	r.WantMirror("dbo.other")
}

func TestSchemaChangeColumnAddedToTheSettingsIsBackfilled(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.orders", 3)
	r.Exec("UPDATE dbo.orders SET n = NULL WHERE id = 2")
	r.Configure("dbo.orders", "{columns: [id]}")
	r.CatchUp()
	r.Configure("dbo.orders", "{columns: [id, n]}")
	r.CatchUp()
	r.WantMirror("dbo.orders")
	r.WantOps("dbo.orders", "r=5")
}
