package acceptance

import (
	"slices"
	"strings"
	"testing"
)

func TestQlikChangesThatASnapshotSkipsArriveOnceTheTableHasThem(t *testing.T) {
	r, q := newQlikRig(t)
	for _, table := range []string{"deleted", "moved", "truncated"} {
		q.items(table, `(1, 'pen', 5), (2, 'cap', 1)`)
	}
	q.store("deleted", 1, "INSERT", "8003", "2, 'cap', 1")
	q.store("deleted", 2, "UPDATE", "0003", "1, 'ink', 6")
	q.store("deleted", 3, "DELETE", "8000", "2, NULL, NULL")
	q.store("moved", 1, "UPDATE", "0003", "1, 'ink', 6")
	q.store("moved", 2, "UPDATE", "8000", "3, 'cap', 1")
	q.store("truncated", 1, "TRUNCATE", "", "NULL, NULL, NULL")
	q.store("truncated", 2, "INSERT", "8003", "1, 'ink', 6")
	r.publish(0)
	r.publish(0)
	q.apply(`UPDATE deleted SET name = 'ink', price = 6; DELETE FROM deleted WHERE id = 2;
		UPDATE moved SET name = 'ink', price = 6 WHERE id = 1; UPDATE moved SET id = 3 WHERE id = 2;
		DELETE FROM truncated; INSERT INTO truncated VALUES (1, 'ink', 6)`)
	r.publish(0)
	r.wantLastEvents("deleted", "{id=1 name=ink price=6}")
	r.wantLastEvents("moved", "{id=1 name=ink price=6}", "{id=3 name=cap price=1}")
	r.wantLastEvents("truncated", "{id=1 name=ink price=6}")
	if log := r.publish(0).Stderr; strings.Contains(log, "compared") {
		t.Errorf("a table that has caught up was compared again:\n%s", log)
	}
}

func TestQlikSnapshotWaitsOutAShortLagAndSkipsNothing(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("items", `(2, 'cap', 1)`)
	r.people("people")
	q.store("items", 1, "INSERT", "8003", "2, 'cap', 1")
	q.store("items", 2, "DELETE", "8003", "2, 'cap', 1")
	running := r.Start("run", "--until-caught-up", "--qlik-settle", "1s")
	r.Await("the other table's load", func() bool { return r.started(2) && r.record("people").Has("settled") })
	q.apply(`DELETE FROM items`)
	running.WantExit(0)
	r.wantLog("items", "c {id=2 name=cap price=1}", "d {id=2 name=cap price=1}", "tombstone {id=2}")
}

// storeUpdate stores an update whose before image has only the key.
func (r *replicate) storeUpdate(table string, n int, maskHex, key, values string) {
	r.t.Helper()
	r.store(table, n, "BEFOREIMAGE", "", key+", NULL, NULL")
	r.store(table, n, "UPDATE", maskHex, key+", "+values)
}

func TestQlikNullIsSetWithNeitherAMaskNorAnOldValue(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("items", `(1, 'pen', 5)`)
	r.publish(0)
	q.store("items", 1, "INSERT", "", "2, 'cap', 1")
	q.store("items", 2, "INSERT", "", "3, 'ink', 1")
	q.storeUpdate("items", 3, "", "2", "NULL, 2")
	q.storeUpdate("items", 4, "", "3", "NULL, 2")
	q.apply(`INSERT INTO items VALUES (2, NULL, 2), (3, 'ink', 2)`)
	r.publish(0)
	r.wantLastEvents("items", "{id=1 name=pen price=5}", "{id=2 name=NULL price=2}", "{id=3 name=ink price=2}")
	for _, update := range r.log("items")[3:] {
		if !slices.Equal(update.Changed, []string{"price"}) {
			t.Errorf("%s changed %q, want only the price", update, update.Changed)
		}
	}
}

func TestQlikUpdateThatOnlySetsNullOutlastsALag(t *testing.T) {
	r, q := newQlikRig(t)
	masks := map[string]string{"masked": "0001", "unmasked": "", "misflagged": "0001"}
	for table := range masks {
		q.items(table, `(1, 'pen', 5)`)
	}
	r.publish(0)
	for table, mask := range masks {
		q.storeUpdate(table, 1, mask, "1", "NULL, NULL")
	}
	r.publish(0)
	q.apply(`UPDATE masked SET name = NULL; UPDATE unmasked SET name = NULL`)
	r.publish(0)
	r.wantLastEvents("masked", "{id=1 name=NULL price=5}")
	r.wantLastEvents("unmasked", "{id=1 name=NULL price=5}")
	r.wantLog("misflagged", "r {id=1 name=pen price=5}", "u {id=1 name=pen price=5} {id=1 name=pen price=5}")
}

func TestQlikUpdateThatOnlySetsNullWaitsForTheTable(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("items", `(1, 'pen', 5)`)
	r.publish(0)
	q.store("items", 1, "INSERT", "8003", "2, 'cap', 1")
	q.storeUpdate("items", 2, "0001", "1", "NULL, NULL")
	running := r.Start("run", "--until-caught-up", "--qlik-settle", "1s")
	r.Await("the insert", func() bool { return r.record("items").Text("position") >= "0"+sequenceNumber(1) })
	q.apply(`INSERT INTO items VALUES (2, 'cap', 1); UPDATE items SET name = NULL WHERE id = 1`)
	running.WantExit(0)
	r.wantLog("items", "r {id=1 name=pen price=5}", "c {id=2 name=cap price=1}", "u {id=1 name=NULL price=5} {id=1 name=NULL price=5}")
}

func TestQlikOldValueThatWasNotLoggedIsNotTakenForNull(t *testing.T) {
	r, q := newQlikRig(t)
	q.items("items", `(1, 'pen', 5)`)
	r.publish(0)
	q.storeUpdate("items", 1, "0002", "1", "NULL, 6")
	q.storeUpdate("items", 2, "0001", "1", "'ink', NULL")
	q.apply(`UPDATE items SET name = 'ink', price = 6`)
	r.publish(0)
	r.wantLastEvents("items", "{id=1 name=ink price=6}")
	for i, want := range [][]string{{"after.name", "before.name", "before.price"}, {"before.name"}} {
		if got := slices.Sorted(slices.Values(r.log("items")[1+i].Unavailable)); !slices.Equal(got, want) {
			t.Errorf("update %d lacks %q, want %q", i+1, got, want)
		}
	}
}
