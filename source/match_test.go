package source_test

import (
	"slices"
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
