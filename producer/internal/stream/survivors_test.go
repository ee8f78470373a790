package stream

import (
	"slices"
	"testing"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func TestOnlyKeysThatATransactionLeavesWithoutARowAreLookedUp(t *testing.T) {
	// A key of zero stands for an image that the change lacks.
	type change struct{ commit, oldKey, newKey byte }
	f := ordersTable(t, schema.Format{}).Feed()
	row := func(key byte) source.Row {
		if key == 0 {
			return nil
		}
		return source.Row{{State: source.Present, Int: int64(key)}, {}, {}, {}, {}}
	}
	for name, c := range map[string]struct {
		changes []change
		// want has the places of the changes whose old keys are looked up.
		want []byte
	}{
		"an insert and an update":          {[]change{{1, 0, 1}, {1, 1, 1}}, nil},
		"a change outside the filter":      {[]change{{1, 0, 0}}, nil},
		"a delete and a moved key":         {[]change{{1, 1, 0}, {1, 2, 3}}, []byte{0, 1}},
		"a key that is inserted again":     {[]change{{1, 1, 0}, {1, 0, 1}}, nil},
		"the same in a later transaction":  {[]change{{1, 1, 0}, {2, 0, 1}}, []byte{0}},
		"a delete after an insert":         {[]change{{1, 0, 1}, {1, 1, 0}}, []byte{1}},
		"keys renumbered from the highest": {[]change{{1, 2, 3}, {1, 1, 2}}, []byte{1}},
		"keys renumbered from the lowest":  {[]change{{1, 1, 2}, {1, 2, 3}}, []byte{0, 1}},
	} {
		var changes []source.Change
		for i, made := range c.changes {
			at := source.NewPosition([]byte{made.commit}, []byte{byte(i)})
			changes = append(changes, source.Change{Position: at, Before: row(made.oldKey), After: row(made.newKey)})
		}
		var got []byte
		for _, ofKey := range deletesByKey(f, changes) {
			for _, deleted := range ofKey {
				got = append(got, deleted.Position.Row()...)
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: changes %v are looked up, want %v", name, got, c.want)
		}
	}
}
