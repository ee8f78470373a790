package audit

import (
	"slices"
	"testing"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

func TestScatteredKeyServesLookupsButNotPaging(t *testing.T) {
	scattered := source.Key{Columns: []string{"id", "created"}, Ordered: true, Scattered: true}
	aligned := source.Key{Columns: []string{"created", "id"}, Ordered: true}
	record := &offsets.Table{Key: []offsets.KeyColumn{{Column: "id"}, {Column: "created"}}}
	for _, test := range []struct {
		keys []source.Key
		want source.Key
	}{
		{[]source.Key{scattered}, scattered},
		{[]source.Key{scattered, aligned}, aligned},
		{[]source.Key{aligned, scattered}, aligned},
	} {
		o, err := findOrigin([]source.Table{{Captures: []source.Capture{{Keys: test.keys}}}}, record)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(o.index, test.want.Columns) || o.paged == test.want.Scattered {
			t.Errorf("of %v it uses %q with paging %v, want %v", test.keys, o.index, o.paged, test.want)
		}
	}
}
