package integration_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// looksUpKeysOf matches the sweep's reads, which unlike chunks have no order.
func looksUpKeysOf(table string) func(sqlsim.Statement) bool {
	return func(s sqlsim.Statement) bool { return readsRowsOf(table)(s) && !strings.Contains(s.Text, "ORDER BY") }
}

// wantDeleted compares the keys that have a delete event, and wants a tombstone after each.
func (r *lifeRig) wantDeleted(table string, want ...string) {
	r.t.Helper()
	var deleted []string
	log := r.Log(r.Topic(table))
	for i, event := range log {
		if event.Op != "d" {
			continue
		}
		deleted = append(deleted, event.Key.String())
		if i+1 == len(log) || log[i+1].String() != "tombstone "+event.Key.String() {
			r.t.Errorf("no tombstone follows %s", event)
		}
	}
	if slices.Sort(deleted); !slices.Equal(deleted, want) {
		r.t.Fatalf("the deleted keys of %s are %q, want %q", table, deleted, want)
	}
}

func TestGapSweepDeletesStaleKeysButNotOneInsertedMeanwhile(t *testing.T) {
	r := newHookedLifeRig(t)
	r.Set("partitions", "1")
	r.numbered("dbo.items", 6)
	r.CatchUp()
	r.loseChanges("dbo.items", "DELETE dbo.items WHERE id BETWEEN 2 AND 4")
	await, resume := r.pauseAt(1, looksUpKeysOf("dbo.items"))
	r.Stream()
	r.request("snapshot", "dbo.items")
	await()
	r.StopCapture()
	r.Exec("INSERT dbo.items VALUES (3, 33)")
	resume()
	r.AwaitTable("dbo.items", "the end of the sweep", func(record harness.JSON) bool { return !record.Has("load") })
	r.AwaitCaughtUp()
	r.wantMirror("dbo.items")
	r.wantDeleted("dbo.items", "{id=2}", "{id=4}")
	for _, event := range r.Events("dbo.items") {
		if event.Op == "d" && !slices.Equal(event.Unavailable, []string{"before.n"}) {
			t.Errorf("%s lists %q as unavailable, want before.n", event, event.Unavailable)
		}
	}
}

func TestGapSweepTellsApartKeysThatTheServerTakesForEqual(t *testing.T) {
	r := newLifeRig(t, harness.Collation("SQL_Latin1_General_CP1_CI_AS"))
	r.Exec("CREATE TABLE dbo.users (name varchar(9) PRIMARY KEY); INSERT dbo.users VALUES ('ada'), ('bob'), ('cy')")
	r.EnableCDC("dbo.users")
	r.CatchUp()
	r.loseChanges("dbo.users", "DELETE dbo.users WHERE name <> 'cy'; INSERT dbo.users VALUES ('ADA'), ('bob ')")
	r.CatchUp("--on-gap", "snapshot")
	r.wantMirror("dbo.users")
	r.wantDeleted("dbo.users", "{name=ada}", "{name=bob}")
}

func TestGapSweepDeletesKeysThatNoLongerFitTheirColumn(t *testing.T) {
	r := newLifeRig(t)
	r.Exec("CREATE TABLE dbo.items (id int PRIMARY KEY); INSERT dbo.items VALUES (1), (100000)")
	r.EnableCDC("dbo.items")
	r.CatchUp()
	r.loseChanges("dbo.items", "DROP TABLE dbo.items\nGO\nCREATE TABLE dbo.items (id smallint PRIMARY KEY); INSERT dbo.items VALUES (1)")
	r.CatchUp("--on-gap", "snapshot", "--catch-up-timeout", "20s")
	r.wantDeleted("dbo.items", "{id=100000}")
}

func TestGapSweepDeletesKeysOfEveryKind(t *testing.T) {
	r := newLifeRig(t)
	r.Exec(`CREATE TABLE dbo.items (n int, a bit, b real, c decimal(38,10), d money, e nchar(3), f binary(2), g uniqueidentifier, h date,
			i time(7), j datetime, k datetime2(3), l datetimeoffset(7), m hierarchyid, UNIQUE (a, b, c, d, e, f, g, h, i, j, k, l, m))
		INSERT dbo.items VALUES (1, 1, 0.1, -1.28, -0.0001, N'日', 0x01, NEWID(), '0001-01-01', '23:59:59.9999999',
			'1899-12-31T23:59:59.003', '1969-12-31T23:59:59.999', '2031-03-04T01:02:03.4567891-08:00', '/2/5/')
		INSERT dbo.items (n) VALUES (2)
		INSERT dbo.items (n, a) VALUES (3, 0)`)
	r.EnableCDC("dbo.items")
	r.setTable("dbo.items", "key: [a, b, c, d, e, f, g, h, i, j, k, l, m]")
	r.CatchUp()
	r.loseChanges("dbo.items", "DELETE dbo.items WHERE n < 3")
	r.CatchUp("--on-gap", "snapshot")
	r.wantTopicHas(r.Topic("dbo.items"), "SELECT n FROM dbo.items")
	r.wantOps("dbo.items", "r=4 d=2")
}

func TestGapSweepResumesAfterKillsAndDeletesEachKeyOnce(t *testing.T) {
	r := newHookedLifeRig(t)
	r.Set("chunk-rows", "5")
	r.numbered("dbo.items", 70)
	r.CatchUp()
	r.loseChanges("dbo.items", "DELETE dbo.items WHERE id > 10")
	r.queue("snapshot", "dbo.items")
	for range 2 {
		r.killAt(5, looksUpKeysOf("dbo.items"))
		if record := r.record("dbo.items"); !record.Has("load") || record.Has("load.ranges") {
			t.Fatalf("the kill did not interrupt the sweep: %v", record)
		}
	}
	r.CatchUp()
	r.wantMirror("dbo.items")
	r.wantOps("dbo.items", "r=80 d=60")
}

func TestGapLostStateIsRefusedUntilTheTopicsAreAdopted(t *testing.T) {
	r := newLifeRig(t)
	r.numbered("dbo.items", 6)
	r.CatchUp()
	r.queue("snapshot", "dbo.items")
	r.CatchUp()
	r.deleteTopic(r.OffsetsTopic())
	r.Exec("DELETE dbo.items WHERE id = 2; UPDATE dbo.items SET n = 1 WHERE id = 3")
	r.Start("run").WantExit(1, r.Topic("dbo.items"), "--adopt-topics")
	r.wantOps("dbo.items", "r=12")

	r.CatchUp("--adopt-topics", "--partitions", "5")
	r.wantMirror("dbo.items")
	r.wantDeleted("dbo.items", "{id=2}")
	r.CatchUp("--adopt-topics")
	r.wantOps("dbo.items", "r=17 d=1")
}
