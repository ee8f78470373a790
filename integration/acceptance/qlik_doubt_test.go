package acceptance

import (
	"fmt"
	"testing"
)

// The change waits for the backfill, which stops at its first value.
func TestQlikBackfillThatFindsAValueWaitsForNoChange(t *testing.T) {
	r, q := newQlikRig(t)
	r.people("people")
	r.exec(`INSERT INTO {people} VALUES (1, 'Ada'), (2, 'Bo')`)
	r.publish(0)
	q.exec(`ALTER TABLE people ADD age int DEFAULT 30; ALTER TABLE people__ct ADD age int DEFAULT 30`)
	r.exec(`INSERT INTO {people} VALUES (3, 'Cy')`)
	r.publish(0, "--chunk-rows", "1")
	r.wantRows("people", 3)
	r.MustRun("audit")
}

func TestQlikKeyThatIsRetypedDuringARunLeavesOneKeyForEachRow(t *testing.T) {
	r, q := newQlikRig(t)
	r.system.Create("codes", []column{{"code", "VARCHAR(3)"}, {"n", integer}})
	r.exec(`INSERT INTO {codes} VALUES ('a', 1), ('bcd', 2)`)
	r.system.Enable("codes")
	loadedAfter := func(generation int64) func() bool {
		return func() bool {
			if !r.started(1) {
				return false
			}
			record := r.record("codes")
			return record.Int("generation") > generation && record.Has("settled")
		}
	}
	running := r.Start("run")
	r.Await("the first load", loadedAfter(0))
	firstSchema := r.record("codes").Int("value_schema_id")
	q.exec(`ALTER TABLE codes ALTER code TYPE char(3); ALTER TABLE codes__ct ALTER code TYPE char(3)`)
	r.Await("the second load", loadedAfter(1))
	running.Stop()
	r.wantRows("codes", 2)
	if !r.record("codes").Has(fmt.Sprint("schemas.fingerprints.", firstSchema)) {
		t.Errorf("schema %d of the first events is forgotten", firstSchema)
	}
	r.MustRun("audit")
}
