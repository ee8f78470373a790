package codec_test

import (
	"maps"
	"regexp"
	"testing"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/source"
)

func named(names ...string) []source.Column {
	columns := make([]source.Column, len(names))
	for i, name := range names {
		columns[i].Name = name
	}
	return columns
}

func TestFieldNamesAreValidAndKeepWhatTheyCan(t *testing.T) {
	want := map[string]string{
		"a b": "a_b_2", "a.b": "a_b_3", "a_b": "a_b", "Entry No_": "Entry_No_", "1st": "_1st",
		"Code": "Code", "code": "code", "größe": "gr_u00f6_u00dfe",
	}
	got := codec.FieldNames(named("a b", "a.b", "a_b", "Entry No_", "1st", "Code", "code", "größe"), nil)
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFieldNamesStayDistinctAndStableAsColumnsComeAndGo(t *testing.T) {
	g, valid := newGenerator(12), regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	var pinned map[string]string
	for range 200 {
		columns := make([]source.Column, 4)
		for i := range columns {
			columns[i].Name = g.letters("a_ 2é", g.IntN(5))
		}
		fields, taken := codec.FieldNames(columns, pinned), map[string]bool{}
		for column, name := range fields {
			if !valid.MatchString(name) || taken[name] {
				t.Fatalf("%q got the invalid or repeated name %q", column, name)
			}
			taken[name] = true
		}
		for column, name := range pinned {
			if fields[column] != name {
				t.Fatalf("%q moved from %q to %q", column, name, fields[column])
			}
		}
		for _, column := range columns {
			if fields[column.Name] == "" {
				t.Fatalf("%q has no name", column.Name)
			}
		}
		pinned = fields
	}
}
