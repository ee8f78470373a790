package sandbox

import (
	"slices"
	"strings"
	"testing"
)

func TestScriptsAreCutOnlyAtLinesOfGO(t *testing.T) {
	for text, want := range map[string][]batch{
		"a\nGO\n\n go -- end\nb\nGo 3": {{"a\n", 1, 1}, {"b\n", 5, 3}},
		"a,\ngo_live int\n":            {{"a,\ngo_live int\n", 1, 1}},
		"'it''s\nGO\n'\nGO\n":          {{"'it''s\nGO\n'\n", 1, 1}},
		"[a]]\nGO\n]\nGO\n":            {{"[a]]\nGO\n]\n", 1, 1}},
		"/* /* */\nGO\n*/\nGO\n":       {{"/* /* */\nGO\n*/\n", 1, 1}},
		"-- it's\nGO\nb /*":            {{"-- it's\n", 1, 1}, {"b /*", 3, 1}},
	} {
		if got := splitBatches(text); !slices.Equal(got, want) {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}

func FuzzBatchesBeginAtTheirLines(f *testing.F) {
	f.Add("a\nGO 2\n'b\nGO\n' /* c */\ngo")
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.SplitAfter(text, "\n")
		for _, b := range splitBatches(text) {
			if !strings.HasPrefix(strings.Join(lines[b.line-1:], ""), b.text) {
				t.Errorf("%q is not at line %d", b.text, b.line)
			}
		}
	})
}
