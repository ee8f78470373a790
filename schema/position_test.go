package schema

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func TestPositionsKeepTheirText(t *testing.T) {
	change, wholeCommit := source.NewPosition([]byte{0x2a}, []byte{0, 7}), source.NewPosition([]byte{0x2a}, nil)
	for _, c := range []struct {
		at   source.Position
		part Part
		want Position
	}{
		{change, PartChange, "00000102" + "2a" + "0007" + "00"},
		{change, PartNewKey, "00000102" + "2a" + "0007" + "01"},
		{wholeCommit, PartLoadedRow, "00000102" + "2a" + "ffff" + "02"},
		{wholeCommit, PartSweptKey, "00000102" + "2a" + "ffff" + "03"},
	} {
		got := Position(AppendPosition(nil, 0x102, &c.at, 2, c.part))
		if got != c.want || got.Generation() != 0x102 || !got.Is(c.part) || got.Is(c.part^1) || got.Place() != c.want[:14] {
			t.Errorf("got %s of generation %d at %s, want %s", got, got.Generation(), got.Place(), c.want)
		}
		if prefix := PositionPrefix(0x102, c.at); len(prefix) != 10 || !strings.HasPrefix(string(got), string(prefix)) {
			t.Errorf("%s has the prefix %s", got, prefix)
		}
	}
}

func FuzzPosition(f *testing.F) {
	for _, seed := range []string{"", "0", "zzzzzzzz02", "000000012affff02"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p := Position(text)
		prefix := string(PositionPrefix(p.Generation(), source.Position{}))
		if p.Generation() != 0 && !strings.EqualFold(text[:len(prefix)], prefix) {
			t.Errorf("%q has generation %d", text, p.Generation())
		}
		if p.Is(PartLoadedRow) != strings.HasSuffix(text, "02") {
			t.Errorf("%q is a loaded row: %v", text, p.Is(PartLoadedRow))
		}
	})
}
