package source_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func TestPatternsSelectTablesWithoutEscaping(t *testing.T) {
	names := []string{"dbo.Item", "dbo.item", "dbo.North Co$Stock Entry", "sales.a]b", "sales.a*", "sales.ab", "sales.[x]"}
	for pattern, want := range map[string][]int{
		"dbo.item":                     {1},
		"DBO.ITEM":                     {0, 1},
		"[dbo].[Item]":                 {0},
		"dbo.North Co$Stock Entry":     {2},
		"dbo.[north co$stock entry]":   {2},
		"North Co$Stock Entry":         {2},
		"[sales].[a]]b]":               {3},
		"sales.a*":                     {4},
		"sales.[x]":                    {6},
		"sales.*b":                     {3, 5},
		"*.i*m":                        {0, 1},
		"dbo.it?m":                     nil,
		"dbo.item*item":                nil,
		"dbo.North Co$Stock Entry.bak": nil,
	} {
		if got := source.Match(pattern, names); !slices.Equal(got, want) {
			t.Errorf("%s selects %v, want %v", pattern, got, want)
		}
	}
}

func TestARegularExpressionMatchesWholeNames(t *testing.T) {
	names := []string{"dbo.Item", "dbo.item", "dbo.item_2", "old.dbo.item", "dbo.İL", "dbo.größe", "dbo./x/", "dbo./BIC/A"}
	for pattern, want := range map[string][]int{
		`/dbo\.item/`:           {0, 1},
		`/(?-i)dbo\.item/`:      {1},
		`/item/`:                nil,
		`/dbo.item|dbo.item_./`: {0, 1, 2},
		`/^.*_\d{1,2}$/`:        {2},
		`/dbo\.il/`:             {4},
		`/.*GRÖßE/`:             {5},
		`/\Qdbo.item_2/`:        {2},
		`/x/`:                   {6},
		`/BIC/A`:                {7},
		`/BIC/*`:                nil,
	} {
		if got := source.Match(pattern, names); !slices.Equal(got, want) {
			t.Errorf("%s selects %v, want %v", pattern, got, want)
		}
	}
}

func TestAWrongRegularExpressionIsRefusedWithItsPlace(t *testing.T) {
	for pattern, want := range map[string]string{
		`/*_ssn/`:       "at character 2; the nearest valid form is /.*_ssn/",
		`/dbo\.(a|b/`:   `the nearest valid form is /dbo\.(a|b)/`,
		`/é[0-9/`:       "at character 3; the nearest valid form is /é[0-9]/",
		`/a)|(b/`:       `the nearest valid form is /a\)\|\(b/`,
		`/dbo.(?!x).*/`: "at character 6; lookahead",
	} {
		if err := source.CheckPattern(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", pattern, err, want)
		}
	}
}

func TestGlobsOfColumnsExpandInTheTablesOrder(t *testing.T) {
	columns := []string{"id", "tax_b", "Tax_A", "net*", "net_secret"}
	for names, want := range map[string]string{
		"tax*":          "tax_b Tax_A",
		"tax* TAX_B id": "Tax_A TAX_B id",
		"/tax_./ *_a":   "tax_b Tax_A",
		"NET*":          "NET*",
		"none* /tax/":   "none* /tax/",
	} {
		if got := strings.Join(source.Collation{}.ExpandColumns(strings.Fields(names), columns), " "); got != want {
			t.Errorf("%s expands to %s, want %s", names, got, want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	for _, seed := range []string{`/a|b/`, `/*/`, `/\/`, `/(?!a)/`, "[a].*", "//"} {
		f.Add(seed, "dbo.a")
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if err := source.CheckPattern(pattern); err != nil && !source.IsRegexp(pattern) {
			t.Errorf("a name or glob is refused: %v", err)
		}
		if got := source.Match(pattern, []string{name, pattern}); !slices.Contains(got, 1) {
			t.Errorf("%q does not select a table of that very name", pattern)
		}
	})
}
