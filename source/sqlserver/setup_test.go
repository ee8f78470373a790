package sqlserver

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func setupScript(t *testing.T, cfg Config, setup source.Setup) (string, error) {
	t.Helper()
	cfg.URL = cmp.Or(cfg.URL, "sqlserver://ctcast@127.0.0.1:1?database=shop")
	s, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	if setup.Tables == nil {
		setup.Tables = []string{"dbo.orders", "sales.[Order Details]"}
	}
	return s.SetupScript(t.Context(), setup)
}

// Only the form for SQL Server is ever run, on the simulator. The others follow
// their vendors' manuals, and are kept here so that a change gets reviewed.
func TestEachPlatformHasItsReviewedScript(t *testing.T) {
	for _, platform := range []string{"sqlserver", "azure-sql", "azure-mi", "rds"} {
		for suffix, undo := range map[string]bool{"": false, "-undo": true} {
			got, err := setupScript(t, Config{}, source.Setup{Platform: platform, Monitoring: true, Undo: undo})
			path := filepath.Join("testdata", "setup", platform+suffix+".sql")
			if err == nil && os.Getenv("CTCAST_TEST_UPDATE") != "" {
				err = os.WriteFile(path, []byte(got), 0o600)
			}
			want, readErr := os.ReadFile(path)
			if err := cmp.Or(err, readErr); err != nil || got != strings.ReplaceAll(string(want), "\r\n", "\n") {
				t.Errorf("%s differs (%v); if that is meant, run with CTCAST_TEST_UPDATE=1:\n%s", path, err, got)
			}
		}
	}
}

func TestALoginIsCreatedAsItWillProveItself(t *testing.T) {
	token := Config{URL: "sqlserver://127.0.0.1:1?database=shop", TokenFile: "token"}
	for _, c := range []struct {
		cfg                   Config
		platform, login, want string
	}{
		{Config{}, "", `CORP\ctcast`, `CREATE LOGIN [CORP\ctcast] FROM WINDOWS`},
		{token, "azure-sql", "shop-app", "CREATE USER [shop-app] FROM EXTERNAL PROVIDER"},
		{token, "Azure-MI", "shop-app", "CREATE LOGIN [shop-app] FROM EXTERNAL PROVIDER"},
		{token, "azure-sql", "", "name the Entra ID identity"},
		{token, "rds", "shop-app", "no script for that kind of login"},
		{Config{}, "azure-sql", `CORP\ctcast`, "no script for that kind of login"},
		{Config{}, "", "SA", "the server's own principals"},
		{Config{}, "", strings.Repeat("x", 129), "cannot be the name of a login"},
		{Config{}, "aws", "", "not one of"},
	} {
		got, err := setupScript(t, c.cfg, source.Setup{Platform: c.platform, Login: c.login})
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "@password") {
			t.Errorf("%q on %q: want %q and no password:\n%s", c.login, c.platform, c.want, got)
		}
	}
}

func TestTableNamesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]tableName{
		"orders": {"dbo", "orders"}, "[a.b]": {"dbo", "a.b"}, "s.a.b": {"s", "a.b"}, "[s.t].[a]]]": {"s.t", "a]"},
		"s.Order Details": {"s", "Order Details"}, "s.[a*]": {"s", "a*"}, "s.[a": {"s", "[a"}, "[a]b.c": {"[a]b", "c"}, "s.": {"s", ""},
	} {
		if got, isGlob := parseTableName(text); got != want || isGlob {
			t.Errorf("%s is %+v, glob %v; want %+v", text, got, isGlob, want)
		}
	}
}

func FuzzABracketedNameIsReadBackAndWrittenOnOneLine(f *testing.F) {
	f.Add("dbo", "orders")
	f.Add("]]", "$$(\n]'\u2028")
	f.Fuzz(func(t *testing.T, schema, name string) {
		want := tableName{schema, name}
		if got, isGlob := parseTableName(want.quoted()); got != want || isGlob {
			t.Errorf("%s is read as %+v", want.quoted(), got)
		}
		if checkName("table", name) == nil && !plain(expression(name)) || len(want.instanceName()) > 100 {
			t.Errorf("%q is written as %s, in instance %s", name, expression(name), want.instanceName())
		}
	})
}

func TestTablesWithLikeNamesGetDistinctInstances(t *testing.T) {
	seen := map[string]tableName{}
	long := strings.Repeat("x", 100)
	for _, table := range []tableName{{"a", "b_c"}, {"a_b", "c"}, {"a", "b c"}, {"a", "bc"}, {"a", "一"}, {"a", "二"}, {"a", long + "1"}, {"a", long + "2"}} {
		if other, taken := seen[table.instanceName()]; taken {
			t.Errorf("%s and %s share %s", table, other, table.instanceName())
		}
		seen[table.instanceName()] = table
	}
}

func TestEditionsWithoutCDCAreKnown(t *testing.T) {
	for s, want := range map[server]bool{
		{version: "16.0.1000.6", edition: "Express Edition (64-bit)", engine: 4}:  false,
		{version: "15.0.2000.5", edition: "Web Edition (64-bit)", engine: 2}:      false,
		{version: "13.0.1601.5", edition: "Standard Edition (64-bit)", engine: 2}: false,
		{version: "13.0.4001.0", edition: "Standard Edition (64-bit)", engine: 2}: true,
		{version: "12.0.2000.8", edition: "SQL Azure", engine: 5}:                 true,
	} {
		if s.hasCDC() != want {
			t.Errorf("%s %s: want %v", s.version, s.edition, want)
		}
	}
}
