package connectorconfig

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/source"
)

// translateFile translates the shop's connector, with more properties from a file,
// against tables whose names are not ASCII.
func translateFile(t *testing.T, content string) (*Translation, error) {
	t.Helper()
	more, err := ReadProperties(writeFile(t, content))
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
		wantEqual(t, translation.tableSettings["dbo.users"].Exclude, []string{"Größe"})
	}
}
