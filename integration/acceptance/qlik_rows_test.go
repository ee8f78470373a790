package acceptance

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func (r *replicate) items(table, values string) {
	r.t.Helper()
	r.Create(table, []column{{"id", integer}, {"name", text}, {"price", integer}})
	r.exec(`INSERT INTO %s VALUES %s`, r.SQLName(table), values)
	r.Enable(table)
}

func TestQlikPartialRowsGetTheValuesOfTheirTime(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("masked", `(1, 'pen', 5), (2, NULL, 6)`)
	q.headersOff = []string{"change_mask"}
	q.items("unmasked", `(1, 'pen', 5), (2, NULL, 6)`)
	r.publish(0)
	for _, table := range []string{"masked", "unmasked"} {
		for _, change := range []string{"price = 7 WHERE id = 1", "price = 8 WHERE id = 2", "name = 'ink' WHERE id = 2", "id = 3 WHERE id = 1", "name = NULL WHERE id = 3"} {
			r.exec("UPDATE {" + table + "} SET " + change)
		}
	}
	r.publish(0, "--batch-rows", "3")
	for _, table := range []string{"masked", "unmasked"} {
		r.wantLog(table, "r {id=1 name=pen price=5}", "r {id=2 name=NULL price=6}",
			"u {id=1 name=pen price=5} {id=1 name=pen price=7}", "u {id=2 name=NULL price=6} {id=2 name=NULL price=8}",
			"u {id=2 name=NULL price=8} {id=2 name=ink price=8}",
			"d {id=1 name=pen price=7}", "tombstone {id=1}", "c {id=3 name=pen price=7}", "u {id=3 name=pen price=7} {id=3 name=NULL price=7}")
		r.wantLastEvents(table, "{id=2 name=ink price=8}", "{id=3 name=NULL price=7}")
	}
}

func TestQlikMaskThatDoesNotFitLeavesNoUnknownAsNull(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("items", `(1, 'pen', 5), (2, 'ink', 6)`)
	r.publish(0)
	q.store("items", 1, "UPDATE", "0004", "1, NULL, 7")
	q.store("items", 2, "UPDATE", "0004", "2, 'cap', NULL")
	q.apply(`UPDATE items SET price = 7 WHERE id = 1; UPDATE items SET name = 'cap', price = NULL WHERE id = 2`)
	r.publish(0)
	r.wantLastEvents("items", "{id=1 name=pen price=7}", "{id=2 name=cap price=NULL}")
}

func TestQlikPartialRowWaitsForATableThatLags(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("items", `(1, 'pen', 5)`)
	r.publish(0)
	q.store("items", 1, "UPDATE", "0003", "1, 'ink', 6")
	r.publish(0)
	q.store("items", 2, "INSERT", "8003", "2, 'cap', 1")
	q.store("items", 3, "UPDATE", "0002", "1, NULL, 7")
	r.publish(3)
	r.wantHold("items", "--qlik-whole-rows")
	r.wantLastEvents("items", "{id=1 name=ink price=6}", "{id=2 name=cap price=1}")
	q.apply(`UPDATE items SET name = 'ink', price = 7; INSERT INTO items VALUES (2, 'cap', 1)`)
	r.publish(0)
	r.wantLastEvents("items", "{id=1 name=ink price=7}", "{id=2 name=cap price=1}")

	q.store("items", 4, "UPDATE", "0002", "9, NULL, 7")
	r.publish(0, "--qlik-whole-rows")
	r.wantLastEvents("items", "{id=1 name=ink price=7}", "{id=2 name=cap price=1}", "{id=9 name=NULL price=7}")
}

func TestQlikPartialRowOfATableThatWasSinceTruncatedIsAGap(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("items", `(1, 'pen', 5)`)
	r.publish(0)
	r.exec(`UPDATE {items} SET price = 6`, `TRUNCATE {items}`, `INSERT INTO {items} VALUES (2, 'ink', 1)`)
	r.wantGap("items", "truncated")
	r.loadAgain("items")
	r.wantLastEvents("items", "{id=2 name=ink price=1}")
}

func TestQlikRowsThatLookAlikeSurviveMovingOntoEachOthersKeys(t *testing.T) {
	r, q := newQlikRig(t)
	tables := []string{"partial", "anonymous"}
	for _, table := range tables {
		q.items(table, `(1, 'a', 1), (2, 'b', NULL), (3, 'c', 3), (4, 'd', 4)`)
		q.exec(`ALTER TABLE %[1]s DROP CONSTRAINT %[1]s_pkey, ADD PRIMARY KEY (id) DEFERRABLE`, table)
		q.headersOff = []string{"transaction_id"}
	}
	r.publish(0)
	for round, batchRows := range []string{"1000", "3"} {
		for _, table := range tables {
			r.exec(`UPDATE {`+table+`} SET price = price + 1 WHERE name = 'c'`, `UPDATE {`+table+`} SET id = id + 1`, `UPDATE {`+table+`} SET id = id + 1`)
		}
		r.publish(0, "--batch-rows", batchRows)
		for _, table := range tables {
			id := 3 + 2*round
			r.wantLastEvents(table, fmt.Sprintf("{id=%d name=a price=1}", id), fmt.Sprintf("{id=%d name=b price=NULL}", id+1),
				fmt.Sprintf("{id=%d name=c price=%d}", id+2, 4+round), fmt.Sprintf("{id=%d name=d price=4}", id+3))
		}
	}
	// One row that passes through a key has the same changes, and must leave it.
	r.exec(`DELETE FROM {partial} WHERE name <> 'a'; UPDATE partial SET id = 1; UPDATE partial SET id = 2`)
	r.publish(0)
	r.wantLastEvents("partial", "{id=2 name=a price=1}")
}

func TestQlikRowsThatMoveSurviveARestartInsideTheirTransaction(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("items", `(1, 'a', 1), (2, 'a', 1)`)
	r.publish(0)
	q.apply(`UPDATE items SET id = 3 WHERE id = 1`)
	for id := 1; id <= 2; id++ {
		q.store("items", id, "BEFOREIMAGE", "", fmt.Sprintf("%d, 'a', 1", id))
		q.store("items", id, "UPDATE", "80", fmt.Sprintf("%d, 'a', 1", id+1))
		r.publish(0)
	}
	r.wantLastEvents("items", "{id=2 name=a price=1}", "{id=3 name=a price=1}")
}

func TestQlikRowThatATransformationAltersLeavesTheKeyThatItPassesThrough(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("items", `(1, 'a', 1)`)
	r.publish(0)
	for id := 1; id <= 2; id++ {
		q.store("items", id, "BEFOREIMAGE", "", fmt.Sprintf("%d, 'a', %d", id, 10*id))
		q.store("items", id, "UPDATE", "8002", fmt.Sprintf("%d, 'a', %d", id+1, id+1))
	}
	q.apply(`UPDATE items SET id = 3, price = 3`)
	r.publish(0)
	r.wantLastEvents("items", "{id=3 name=a price=3}")
}

func TestQlikOnPostgreSQLHoldsWhatTheTableHidesFromTheLogin(t *testing.T) {
	r, q := newQlikRig(t)
	r.people("people")
	q.report("shop", "CHANGE PROCESSING") // which the login may not read
	q.exec(`CREATE ROLE "%[1]s" LOGIN PASSWORD 'secret'; GRANT SELECT ON people, people__ct TO "%[1]s"`, r.Name)
	address, err := url.Parse(q.url)
	r.must(err)
	address.User = url.UserPassword(r.Name, "secret")
	r.Set("source", address.String())
	r.publish(0)
	r.exec(`INSERT INTO {people} VALUES (1, 'Ada')`, `ALTER TABLE {people} ENABLE ROW LEVEL SECURITY`)
	r.publish(3)
	r.wantHold("people", "BYPASSRLS")

	// These are the rows that SECURITY LABEL FOR anon writes, which needs the extension.
	q.exec(`ALTER TABLE people DISABLE ROW LEVEL SECURITY;
		INSERT INTO pg_seclabel VALUES ('people'::regclass, 'pg_class'::regclass, 2, 'anon', 'MASKED WITH VALUE NULL');
		INSERT INTO pg_shseclabel VALUES ('"%s"'::regrole, 'pg_authid'::regclass, 'anon', 'MASKED')`, r.Name)
	r.publish(3)
	r.wantHold("people", "is masked")
	r.wantLog("people")
	q.exec(`DELETE FROM pg_shseclabel WHERE objoid = '"%s"'::regrole`, r.Name)
	r.publish(0)
	r.wantLog("people", "c {id=1 name=Ada}")
}

func TestQlikPartialRowsAreFoundByAKeyOfSeveralColumnsOnEachDriver(t *testing.T) {
	for _, driver := range []string{"native", "odbc"} {
		t.Run(driver, func(t *testing.T) {
			r, q := newQlikRig(t)
			if driver == "odbc" {
				r.Set("source", harness.ThroughODBC(t, "odbc", q.url))
			}
			q.wholeRows = true
			q.Create("stock", []column{{"id", integer}, {"day", "date"}, {"note", text}, {"n", integer}})
			r.exec(`ALTER TABLE {stock} DROP CONSTRAINT stock_pkey, ADD PRIMARY KEY (day, id)`,
				`INSERT INTO {stock} VALUES (1, '2030-01-01', NULL, 1), (1, '2030-01-02', NULL, 1)`)
			q.Enable("stock")
			r.publish(0)
			r.exec(`UPDATE {stock} SET n = 2`, `UPDATE {stock} SET note = 'late' WHERE day = '2030-01-01'`)
			r.publish(0, "--batch-rows", "3")
			if update := r.log("stock")[2]; update.After.Text("note") != "NULL" || len(update.Unavailable) > 0 {
				t.Errorf("the first update is %s and lacks %q, want the NULL of its time", update, update.Unavailable)
			}
			r.wantLastEvents("stock", "{day=2030-01-01 id=1 n=2 note=late}", "{day=2030-01-02 id=1 n=2 note=NULL}")
		})
	}
}

func TestQlikPartialRowIsFollowedToAKeyThatAnotherRowHadMeanwhile(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("items", `(1, 'pen', 5), (2, 'ink', 6)`)
	r.publish(0)
	r.exec(`UPDATE {items} SET price = 7 WHERE id = 1`, `UPDATE {items} SET name = 'cap' WHERE id = 2`, `DELETE FROM {items} WHERE id = 2`,
		`UPDATE {items} SET id = 2`, `UPDATE {items} SET price = 8`, `UPDATE {items} SET price = 9`)
	r.publish(0, "--batch-rows", "3")
	r.wantLastEvents("items", "{id=2 name=pen price=9}")
	r.exec(`UPDATE {items} SET price = 1`, `INSERT INTO {items} VALUES (3, 'ink', 6)`, `DELETE FROM {items} WHERE id = 3`,
		`UPDATE {items} SET id = 3, price = 2`, `UPDATE {items} SET price = 3`)
	r.publish(0, "--batch-rows", "3")
	r.wantLastEvents("items", "{id=3 name=pen price=3}")
}

func TestQlikPartialRowsOfAFewBusyKeysAreAllExact(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("items", `(1, 'a', 1), (2, 'b', NULL), (3, NULL, 3)`)
	q.exec(`CREATE TABLE history (n serial, image text);
		CREATE FUNCTION remember() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		  INSERT INTO history (image) VALUES (format('{id=%%s name=%%s price=%%s}', NEW.id, COALESCE(NEW.name, 'NULL'), COALESCE(NEW.price::text, 'NULL')));
		  RETURN NULL;
		END $$;
		CREATE TRIGGER remember AFTER INSERT OR UPDATE ON items FOR EACH ROW EXECUTE FUNCTION remember()`)
	r.publish(0)
	random := rand.New(rand.NewPCG(1, 2))
	for n := range 400 {
		id, other := random.IntN(5), random.IntN(5)
		statements := []string{
			`INSERT INTO {items} VALUES (%[1]d, 'n%[3]d', NULL) ON CONFLICT DO NOTHING`,
			`DELETE FROM {items} WHERE id = %[1]d AND id <> %[2]d`,
			`UPDATE {items} SET id = %[2]d WHERE id = %[1]d AND NOT EXISTS (SELECT FROM items WHERE id = %[2]d)`,
			`UPDATE {items} SET price = %[3]d WHERE id = %[1]d`,
			`UPDATE {items} SET name = NULLIF('n%[2]d', 'n0') WHERE id = %[1]d`,
		}
		r.exec(fmt.Sprintf(statements[random.IntN(len(statements))], id, other, n))
	}
	r.publish(0, "--batch-rows", "7")
	var got []string
	for _, event := range r.log("items")[3:] {
		if len(event.After) > 0 {
			got = append(got, event.After.String())
		}
	}
	var want string
	r.must(q.DB().QueryRow(`SELECT string_agg(image, E'\n' ORDER BY n) FROM history`).Scan(&want))
	if strings.Join(got, "\n") != want {
		t.Errorf("got the images\n%s\nwant\n%s", strings.Join(got, "\n"), want)
	}
}
