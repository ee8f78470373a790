package acceptance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// residents makes a captured table whose first row is there before its changes are.
func (r openEdgeRig) residents(table string, level int) {
	r.t.Helper()
	r.server.Create(table, []column{{"id", integer}, {"name", text}, {"city", text}})
	r.exec(`INSERT INTO {` + table + `} VALUES (1, 'Ada', 'Oslo')`)
	r.server.exec(`SELECT activate_policy('%s', %d)`, table, level)
}

func (r openEdgeRig) wantTable(table, want string) {
	r.t.Helper()
	if got := fmt.Sprint(harness.Rebuild(r.log(table))); got != "map["+want+"]" {
		r.t.Fatalf("the topic of %s leads to %s, want %s", table, got, want)
	}
}

func TestOpenEdgeEachUpdateOfABacklogShowsItsRowAsItWasThen(t *testing.T) {
	const keys, steps = 300, 1200
	r := newOpenEdgeRig(t)
	r.server.Create("wide", []column{{"id", integer}, {"a", integer}, {"b", integer}, {"c", integer}})
	r.exec(fmt.Sprintf(`INSERT INTO {wide} SELECT n, n, -n, NULL FROM generate_series(1, %d) n`, keys))
	r.server.Enable("wide")
	r.publish(0)
	r.server.exec(`CREATE TABLE versions (n serial, image text);
		CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO versions (image) VALUES (format('{a=%%s b=%%s c=%%s id=%%s}', NEW.a, NEW.b, coalesce(NEW.c::text, 'NULL'), NEW.id));
			RETURN NULL;
		END $$;
		CREATE TRIGGER keep AFTER INSERT OR UPDATE ON "PUB".wide FOR EACH ROW EXECUTE FUNCTION keep()`)
	random := rand.New(rand.NewPCG(1, 0))
	var script strings.Builder
	for step := range steps {
		statements := []string{
			`UPDATE "PUB".wide SET a = %[2]d WHERE id = %[1]d;`,
			`UPDATE "PUB".wide SET b = %[2]d WHERE id = %[1]d;`,
			`UPDATE "PUB".wide SET c = CASE WHEN c IS NULL THEN %[2]d END WHERE id = %[1]d;`,
			`UPDATE "PUB".wide SET id = %[3]d WHERE id = %[1]d AND NOT EXISTS (SELECT FROM "PUB".wide WHERE id = %[3]d);`,
			`DELETE FROM "PUB".wide WHERE id = %[1]d;`,
			`INSERT INTO "PUB".wide VALUES (%[1]d, %[2]d, %[2]d, %[2]d) ON CONFLICT DO NOTHING;`,
		}
		fmt.Fprintf(&script, statements[random.IntN(len(statements))], random.IntN(keys), step, random.IntN(keys))
	}
	r.server.exec("%s", script.String())
	r.publish(0, "--batch-rows", "250")

	var versions string
	r.must(r.server.db.QueryRowContext(t.Context(), `SELECT string_agg(image, ';' ORDER BY n) FROM versions`).Scan(&versions))
	want := strings.Split(versions, ";")
	events := slices.DeleteFunc(r.log("wide")[keys:], func(e harness.Event) bool { return e.After == nil })
	if len(events) != len(want) {
		t.Fatalf("got %d new rows, want %d", len(events), len(want))
	}
	for i, event := range events {
		if event.After.String() != want[i] || len(event.Unavailable) > 0 {
			t.Fatalf("event %d is %v without %v, want %s", i, event, event.Unavailable, want[i])
		}
	}
}

func TestOpenEdgeUpdateIsWholeInDebeziumsFormatAndAtLevelTwo(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.Set("format", "debezium-json")
	r.Set("openedge-fixed-keys", "PUB.two")
	r.residents("two", 2)
	r.residents("three", 3)
	r.publish(0)
	r.exec(`UPDATE {two} SET name = 'Al'`, `UPDATE {three} SET name = 'Al'`)
	r.publish(0)
	for _, table := range []string{"two", "three"} {
		records := r.Records(r.record(table).Text("topic"))
		if last := string(records[len(records)-1].Value); !strings.Contains(last, `"after":{"id":1,"name":"Al","city":"Oslo"}`) {
			t.Errorf("the update of %s is %s", table, last)
		}
	}
}

func TestOpenEdgeUpdateThatCannotBeCompletedIsAGap(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.residents("vanished", 3)
	r.server.exec(`CREATE TABLE "PUB".heap (name varchar(9), city varchar(9)); SELECT describe('heap'), activate_policy('heap', 3)`)
	r.publish(0)
	r.exec(`UPDATE {vanished} SET name = 'Al'`, `TRUNCATE {vanished}`, `INSERT INTO {heap} VALUES ('Ada', 'Oslo')`, `UPDATE {heap} SET name = 'Al'`)
	r.wantGap("vanished", "a delete was not recorded")
	r.wantGap("heap", "no key")
	r.wantLog("vanished", "r {city=Oslo id=1 name=Ada}")
	r.wantLog("heap", "c {city=Oslo name=Ada}")
	r.publish(0, "--on-gap", "snapshot")
	r.wantRows("vanished", 0)
}

func TestOpenEdgeLockedRowDelaysOnlyItsTable(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.residents("people", 3)
	r.people("clock")
	r.restrict()
	r.publish(0)
	r.stream()
	r.server.exec(`ALTER TABLE "PUB".people ENABLE ROW LEVEL SECURITY; CREATE POLICY locks ON "PUB".people USING (unlocked(0, id));
		INSERT INTO locked VALUES (0, 1); UPDATE "PUB".people SET name = 'Al'`)
	r.Await("the lock to be met again", func() bool { return r.server.number(`SELECT last_value FROM lock_timeouts`) > 1 })
	r.awaitPolls()
	r.wantTable("people", "{id=1}:{city=Oslo id=1 name=Ada}")
	r.server.exec(`DELETE FROM locked`)
	r.awaitSequence("people", 1)
	r.wantTable("people", "{id=1}:{city=Oslo id=1 name=Al}")
}

func TestOpenEdgeStreamedUnknownKeyHoldsItsTable(t *testing.T) {
	r := newOpenEdgeRig(t)
	r.people("people")
	r.publish(0)
	r.exec(`INSERT INTO {people} VALUES (1, 'x')`, `INSERT INTO {people} VALUES (NULL, 'y'), (NULL, 'z')`)
	r.wantGap("people", "unknown value")
	r.wantLog("people", creates(1)...)
	r.publish(3, "--on-gap", "snapshot")
	r.wantHold("people", "unknown value")
	r.exec(`UPDATE {people} SET id = ascii(name) WHERE id IS NULL`)
	r.publish(0, "--on-gap", "snapshot")
	r.wantRows("people", 3)
	r.MustRun("audit")
}
