package sqlserver

import "testing"

func TestNamesAreAlikeAsTheCollationHasThem(t *testing.T) {
	t.Parallel()
	usual := &dialect{collation: collation{name: "Latin1_General_CI_AS"}, ignoresCase: true}
	loose := &dialect{collation: collation{name: "Latin1_General_CI_AI"}, ignoresCase: true}
	binary := &dialect{collation: collation{name: "Latin1_General_BIN2"}}
	for _, c := range []struct {
		in    *dialect
		a, b  string
		alike bool
	}{
		{usual, "Straße", "STRASSE", true}, {usual, "ｶﾅ", "かな", true}, {usual, "a😀", "a😁", true}, {usual, "é", "e", false},
		{loose, "é", "E", true}, {loose, "a", "b", false}, {binary, "a", "a ", true}, {binary, "a", "A", false},
	} {
		if alike := c.in.Likeness(c.a) == c.in.Likeness(c.b); alike != c.alike {
			t.Errorf("under %s, %q and %q are alike: %v", c.in.collation.name, c.a, c.b, alike)
		}
	}
}
