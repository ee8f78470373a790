package gap_test

import (
	"slices"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestGapSweepDeletesStaleKeysButNotOneInsertedMeanwhile(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Set("partitions", "1")
	r.CreateWithRows("dbo.items", 6)
	r.CatchUp()
	r.LoseChanges("dbo.items", "DELETE dbo.items WHERE id BETWEEN 2 AND 4")
	await, resume := r.PauseAtStatement(1, rig.LooksUpKeysOf("dbo.items"))
	r.Stream()
	r.Request("snapshot", "dbo.items")
	await()
	r.StopCapture()
	r.Exec("INSERT dbo.items VALUES (3, 33)")
	resume()
	r.AwaitTable("dbo.items", "the end of the sweep", func(record harness.JSON) bool { return !record.Has("load") })
	r.AwaitCaughtUp()
	r.WantMirror("dbo.items")
	r.WantDeleted("dbo.items", "{id=2}", "{id=4}")
	for _, event := range r.Events("dbo.items") {
		if event.Op == "d" && !slices.Equal(event.Unavailable, []string{"before.n"}) {
			t.Errorf("%s lists %q as unavailable, want before.n", event, event.Unavailable)
		}
	}
}

func TestGapSweepTellsApartKeysThatTheServerTakesForEqual(t *testing.T) {
	r := rig.New(t, harness.Collation("SQL_Latin1_General_CP1_CI_AS"))
	r.Exec("CREATE TABLE dbo.users (name varchar(9) PRIMARY KEY); INSERT dbo.users VALUES ('ada'), ('bob'), ('cy')")
	r.EnableCDC("dbo.users")
	r.CatchUp()
	r.LoseChanges("dbo.users", "DELETE dbo.users WHERE name <> 'cy'; INSERT dbo.users VALUES ('ADA'), ('bob ')")
	r.CatchUp("--on-gap", "snapshot")
	r.WantMirror("dbo.users")
	r.WantDeleted("dbo.users", "{name=ada}", "{name=bob}")
}

func TestGapSweepDeletesKeysThatNoLongerFitTheirColumn(t *testing.T) {
	r := rig.New(t)
	r.Exec("CREATE TABLE dbo.items (id int PRIMARY KEY); INSERT dbo.items VALUES (1), (100000)")
	r.EnableCDC("dbo.items")
	r.CatchUp()
	r.LoseChanges("dbo.items", "DROP TABLE dbo.items\nGO\nCREATE TABLE dbo.items (id smallint PRIMARY KEY); INSERT dbo.items VALUES (1)")
	r.CatchUp("--on-gap", "snapshot", "--catch-up-timeout", "20s")
	r.WantDeleted("dbo.items", "{id=100000}")
}

func TestGapSweepDeletesKeysOfEveryKind(t *testing.T) {
	r := rig.New(t)
	r.Exec(`CREATE TABLE dbo.items (n int, a bit, b real, c decimal(38,10), d money, e nchar(3), f binary(2), g uniqueidentifier, h date,
			i time(7), j datetime, k datetime2(3), l datetimeoffset(7), m hierarchyid, UNIQUE (a, b, c, d, e, f, g, h, i, j, k, l, m))
		INSERT dbo.items VALUES (1, 1, 0.1, -1.28, -0.0001, N'日', 0x01, NEWID(), '0001-01-01', '23:59:59.9999999',
			'1899-12-31T23:59:59.003', '1969-12-31T23:59:59.999', '2031-03-04T01:02:03.4567891-08:00', '/2/5/')
		INSERT dbo.items (n) VALUES (2)
		INSERT dbo.items (n, a) VALUES (3, 0)`)
	r.EnableCDC("dbo.items")
	r.Configure("dbo.items", "{key: [a, b, c, d, e, f, g, h, i, j, k, l, m]}")
	r.CatchUp()
	r.LoseChanges("dbo.items", "DELETE dbo.items WHERE n < 3")
	r.CatchUp("--on-gap", "snapshot")
	r.WantTopicHas(r.Topic("dbo.items"), "SELECT n FROM dbo.items")
	r.WantOps("dbo.items", "r=4 d=2")
}

func TestGapSweepResumesAfterKillsAndDeletesEachKeyOnce(t *testing.T) {
	r := rig.NewSimulated(t)
	r.Set("chunk-rows", "5")
	r.CreateWithRows("dbo.items", 70)
	r.CatchUp()
	r.LoseChanges("dbo.items", "DELETE dbo.items WHERE id > 10")
	r.Queue("snapshot", "dbo.items")
	for range 2 {
		r.KillAtStatement(5, rig.LooksUpKeysOf("dbo.items"))
		if record := r.TableState("dbo.items"); !record.Has("load") || record.Has("load.ranges") {
			t.Fatalf("the kill did not interrupt the sweep: %v", record)
		}
	}
	r.CatchUp()
	r.WantMirror("dbo.items")
	r.WantOps("dbo.items", "r=80 d=60")
}

func TestGapLostStateIsRefusedUntilTheTopicsAreAdopted(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 6)
	r.CatchUp()
	r.Queue("snapshot", "dbo.items")
	r.CatchUp()
	r.DeleteTopic(r.OffsetsTopic())
	r.Exec("DELETE dbo.items WHERE id = 2; UPDATE dbo.items SET n = 1 WHERE id = 3")
	r.Start("run").WantExit(1, r.Topic("dbo.items"), "--adopt-topics")
	r.WantOps("dbo.items", "r=12")

	r.CatchUp("--adopt-topics", "--partitions", "5")
	r.WantMirror("dbo.items")
	r.WantDeleted("dbo.items", "{id=2}")
	r.CatchUp("--adopt-topics")
	r.WantOps("dbo.items", "r=17 d=1")
}
