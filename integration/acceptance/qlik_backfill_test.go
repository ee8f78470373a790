package acceptance

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestQlikTableIsLoadedAgainWhenANewColumnHasValues(t *testing.T) {
	r, q := newQlikRig(t)
	r.system.Create("people", []column{{"id", integer}, {"name", text}})
	r.exec(`INSERT INTO {people} VALUES (1, 'Ada')`)
	r.system.Enable("people")
	r.publish(0)
	q.exec(`ALTER TABLE people ADD age int DEFAULT 30; ALTER TABLE people__ct ADD age int`)
	r.publish(0)
	if row := harness.Rebuild(r.log("people"))["{id=1}"]; row.String() != "{age=30 id=1 name=Ada}" {
		t.Errorf("the topic has %s, want the new column's value", row)
	}
}
