package connectorconfig

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/source"
)

// translateFile translates the shop's connector, with more properties from a file,
// against tables whose names are not ASCII.
func translateFile(t *testing.T, content string) (*Translation, error) {
	t.Helper()
	more, err := ReadWorker(writeFile(t, content))
	if err != nil {
		t.Fatal(err)
	}
	c, err := shopConnector(more)
	if err != nil {
		t.Fatal(err)
	}
	columns := []source.Column{{Name: "id"}, {Name: "ssn"}, {Name: "Größe"}, {Name: "città"}, {Name: "São"}, {Name: "年齢"}}
	return c.Translate(c.Name, Connection{}, "shop", []source.Table{
		{Schema: "dbo", Name: "users", Captures: []source.Capture{{Columns: columns}}},
		{Schema: "büro", Name: "löhne", Captures: []source.Capture{{Columns: columns[:1]}}},
	})
}

func TestNamesThatWereReadInTheWrongEncodingAreRefused(t *testing.T) {
	for _, line := range []string{
		"column.exclude.list=dbo.users.größe",
		"column.exclude.list=dbo.users.(ssn|größe)",
		"column.exclude.list=dbo.users.ssn,.*città",
		"column.exclude.list=dbo.users.年齢",
		"column.mask.with.3.chars=dbo.users.größe",
		"column.truncate.to.3.chars=.*gr[öo]ße",
		"table.exclude.list=.*löhne",
		"schema.exclude.list=büro",
		"table.include.list=dbo.users,büro.löhne",
		"message.key.columns=dbo.users:id,größe",
	} {
		property, _, _ := strings.Cut(line, "=")
		_, err := translateFile(t, line)
		if err == nil || !strings.HasPrefix(err.Error(), property) || !strings.Contains(err.Error(), "ISO 8859-1") {
			t.Errorf("%s: got %v, want a refusal that names the property and the encoding", line, err)
		}
		if _, err := translateFile(t, "\uFEFF"+strings.ReplaceAll(line, "[öo]", "ö")); err != nil {
			t.Errorf("%s, with a byte order mark: %v", line, err)
		}
	}
}

func TestNamesThatAreNotASCIIHideTheirColumns(t *testing.T) {
	for _, content := range []string{
		"\uFEFFcolumn.exclude.list=dbo.users.größe",
		"column.exclude.list=dbo.users.gr\xf6\xdfe",
		`column.exclude.list=dbo.users.gr\u00f6\u00dfe`,
		`{"column.exclude.list": "dbo.users.G\\wÖßE"}`,
		`{"column.exclude.list": "dbo.users.größe,dbo.users.sp\\x{e4}ter"}`,
	} {
		translation, err := translateFile(t, content)
		if err != nil {
			t.Fatalf("%q: %v", content, err)
		}
		excluded := translation.tableSettings["dbo.users"].Exclude[0]
		wantEqual(t, source.Collation{}.ExpandColumns([]string{excluded}, []string{"id", "Größe"}), []string{"Größe"})
	}
}

func TestSplittingAnExpressionKeepsItsMeaning(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "b", ".", `\.`, ".*", "[ab.]+", "(a|b.)", `(a\.|b)*`, "b?", `[^.]`, "a{2}", "|"}
	word := func(from []string, most int) (text string) {
		for range 1 + random.IntN(most) {
			text += from[random.IntN(len(from))]
		}
		return text
	}
	matched := 0
	for range 200 {
		c := &Connector{}
		p := c.compile("x", "^(?:"+word(pieces, 5)+")$")
		var rules []columnRule
		for _, h := range c.split("x", p) {
			rules = append(rules, columnRule{c.part("x", h.before), c.part("x", h.after)})
		}
		for range 30 {
			left, right := word([]string{"a", "b", "."}, 3), word([]string{"a", "B", "."}, 3)
			got := slices.ContainsFunc(rules, func(r columnRule) bool { return r.tables.match(left) && r.columns.match(right) })
			if got != p.match(left+"."+right) || c.err != nil {
				t.Fatalf("the halves of %s say %v of %q and %q (%v)", p.text, got, left, right, c.err)
			}
			if got {
				matched++
			}
		}
	}
	if matched < 100 {
		t.Errorf("only %d names matched", matched)
	}
}

func TestClassesThatOnlyJavaUnderstandsAreRefused(t *testing.T) {
	for _, column := range []string{`[a-z&&[^i]]+`, `[a-m[n-z]]+`, `[\w&&\D]+`, `[[:alpha:]]+`, `[]s[n]]+`} {
		_, err := translate(Properties{"column.exclude.list": `dbo\.users\.` + column})
		if err == nil || !strings.Contains(err.Error(), "otherwise than Java") {
			t.Errorf("%s: got %v, want a refusal", column, err)
		}
	}
	for _, column := range []string{`[s][s]n`, `[\[s]+n`, `ssn|a&&b`, `[s&]+n`, `ssn|\Q[[\E`, `[^\]i]sn`, `[^\w]?ssn`, `[Z-a]?ssn`} {
		translation, _ := imported(t, Properties{"column.exclude.list": `dbo\.users\.(` + column + `)`})
		excluded := translation.tableSettings["dbo.users"].Exclude
		wantEqual(t, source.Collation{}.ExpandColumns(excluded, []string{"id", "ssn"}), []string{"ssn"})
	}
}
