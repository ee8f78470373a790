package snapshot_test

import (
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestAReloadMendsOnlyTheRowsThatMatch(t *testing.T) {
	for _, format := range []string{"avro", "debezium-json"} {
		t.Run(format, func(t *testing.T) {
			r := rig.New(t)
			r.Set("format", format)
			r.Exec(`CREATE TABLE dbo.items (id int PRIMARY KEY, shop varchar(5), n int);
				INSERT dbo.items SELECT value, CASE WHEN value <= 5 THEN 'north' ELSE 'south' END, 0 FROM GENERATE_SERIES(1, 9)`)
			r.EnableCDC("dbo.items")
			setFilter(r, "dbo.items", "n < 5")
			r.CatchUp()
			rig.SkipChanges(r.Env, `DELETE dbo.items WHERE id IN (1, 6); UPDATE dbo.items SET n = 1 WHERE id IN (2, 7);
				UPDATE dbo.items SET n = 9 WHERE id IN (3, 8); UPDATE dbo.items SET shop = 'south' WHERE id = 4`, "dbo.items")
			r.CatchUp()
			r.Queue("snapshot", "dbo.items", "--where", "shop = 'NORTH'")
			r.CatchUp()
			r.Stream()
			rig.Audit(t, r.Env, 3)["dbo.items"].Want(t, "differs", "extra id=6", "different id=7 [n]", "extra id=8")
		})
	}
}

func TestAReloadByKeyRangeVisitsOnlyThatRange(t *testing.T) {
	const rows, inRange = 5000, 300
	for name, c := range map[string]struct{ index, settings, where string }{
		"ascending":    {"UNIQUE CLUSTERED INDEX k ON dbo.items (id)", "{}", "id BETWEEN 2001 AND 2300 AND n = 0"},
		"descending":   {"UNIQUE CLUSTERED INDEX k ON dbo.items (id DESC)", "{}", "id > 2000 AND id <= 2300"},
		"composite":    {"UNIQUE CLUSTERED INDEX k ON dbo.items (shop, id)", "{}", "shop = 'b' AND id >= 2001 AND id < 2301"},
		"second index": {"UNIQUE CLUSTERED INDEX k ON dbo.items (shop, id); CREATE UNIQUE INDEX m ON dbo.items (id)", "{key: [id]}", "id BETWEEN 2001 AND 2300"},
		"vouched":      {"CLUSTERED INDEX k ON dbo.items (id)", "{key: [id], key-uniqueness: vouched}", "id BETWEEN 2001 AND 2300"},
		"shared":       {"UNIQUE CLUSTERED INDEX k ON dbo.items (id)", "{key: [shop], key-uniqueness: shared}", "id BETWEEN 2001 AND 2300"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewSimulated(t)
			r.Exec(fmt.Sprintf(`CREATE TABLE dbo.items (shop varchar(5) NOT NULL, id int NOT NULL, n int); CREATE %s;
				INSERT dbo.items SELECT CASE WHEN value <= 500 THEN 'a' WHEN value <= 4500 THEN 'b' ELSE 'c' END, value, 0 FROM GENERATE_SERIES(1, %d)`, c.index, rows))
			r.Configure("dbo.items", c.settings)
			r.EnableCDC("dbo.items")
			r.Set("refresh-interval", "1h")
			r.CatchUp()
			rig.SkipChanges(r.Env, "DELETE dbo.items WHERE id = 2100", "dbo.items")
			r.CatchUp()
			visitedBy := func(where string, flags ...string) int64 {
				r.Queue("snapshot", "dbo.items", "--where", where)
				before := r.Sim.Stats().RowsVisited
				r.CatchUp(flags...)
				return r.Sim.Stats().RowsVisited - before
			}
			visited := visitedBy(c.where, "--chunk-rows", "100")
			r.WantOps("dbo.items", fmt.Sprintf("r=%d d=1", rows+inRange-1))
			// The count includes the catalog's rows. A vouched key's range is also checked for duplicates, before and after.
			scanned := visitedBy("n = 1")
			t.Logf("%d rows visited for a range of %d, and %d for a condition outside the key", visited, inRange, scanned)
			if visited > 5*inRange || scanned < rows-1 {
				t.Errorf("a range of %d rows cost %d visits, and the whole table of %d cost %d", inRange, visited, rows, scanned)
			}
		})
	}
}

func TestAReloadThatCannotBeRightIsRefused(t *testing.T) {
	r := rig.New(t)
	r.Set("hash-key", rig.HashKey)
	r.Create("dbo.users", "id int PRIMARY KEY, pin int, email varchar(20)")
	r.Create("dbo.log", "id int")
	r.Configure("dbo.users", "{exclude: [pin], hash: [email]}")
	r.CatchUp()
	r.Stream()
	refused := func(code int, table, where, reason string, flags ...string) {
		t.Helper()
		rig.WantExit(t, r.Run(append([]string{"snapshot", table, "--where", where}, flags...)...), code, reason)
	}
	refused(2, "dbo.users", "id = 1; DELETE dbo.users", "character 7")
	refused(2, "dbo.users", " ", "empty")
	refused(2, "dbo.users", "", "empty")
	refused(2, "dbo.users", "id = 1", "--accept-schema", "--accept-schema")
	refused(1, "dbo.users", "idd = 1", `the nearest is "id"`)
	refused(1, "dbo.users", "pin = 1", "is not in the topic")
	refused(1, "dbo.users", "email = 'a'", "is not in the topic")
	refused(1, "dbo.log", "id = 1", "no key")
	if state := r.TableState("dbo.users"); state.Int("generation") != 1 {
		t.Errorf("a refused request has changed the table: %v", state)
	}
}
