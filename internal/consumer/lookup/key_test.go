package lookup

import (
	"slices"
	"testing"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func textColumns(names ...string) (columns []schema.Column) {
	for _, name := range names {
		columns = append(columns, schema.Column{Column: source.Column{Name: name, Kind: source.Text, Nullable: true}})
	}
	return columns
}

func TestTermsAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct{ columns, terms, want []string }{
		{[]string{"id"}, []string{"42"}, []string{"42"}},
		{[]string{"id"}, []string{"ID=a=b,id=c"}, []string{"a=b,id=c"}},
		{[]string{"id"}, []string{"id="}, []string{""}},
		{[]string{"a", "b"}, []string{"b=x,y, A=1"}, []string{"1", "x,y"}},
		{[]string{"a", "b"}, []string{"b=2", "a=1,b=3"}, []string{"1,b=3", "2"}},
		{[]string{"a", "A"}, []string{"A=2", "a=1"}, []string{"1", "2"}},
		{[]string{"a=b"}, []string{"a=b=c"}, []string{"c"}},
		{[]string{"id"}, []string{"name=x"}, nil},
		{[]string{"id"}, []string{"id=1", "id=2"}, nil},
		{[]string{"a", "b"}, []string{"a=1"}, nil},
		{[]string{"a", "b"}, []string{"1", "2"}, nil},
	} {
		if got := textsOf(c.terms, textColumns(c.columns...)); !slices.Equal(got, c.want) {
			t.Errorf("%q for the key %q gives %q, want %q", c.terms, c.columns, got, c.want)
		}
	}
}

func FuzzTermsAreReadBack(f *testing.F) {
	for _, text := range []string{"", "NULL", "'NULL'", "'NULL", "NULL''", "x,b=y", "=", " a "} {
		f.Add(text)
	}
	columns := textColumns("a", "b")
	f.Fuzz(func(t *testing.T, text string) {
		written := Texts(columns, source.Row{{State: source.Present, Bytes: []byte(text)}, {}})
		texts := textsOf([]string{"b=" + written[1], "a=" + written[0]}, columns)
		if texts == nil {
			t.Fatal("the terms are incomplete")
		}
		first, firstErr := parseValue(texts[0], columns[0])
		second, secondErr := parseValue(texts[1], columns[1])
		if firstErr != nil || secondErr != nil || first.State != source.Present || string(first.Bytes) != text || second.State != source.Null {
			t.Errorf("got %+v, %v and %+v, %v", first, firstErr, second, secondErr)
		}
	})
}
