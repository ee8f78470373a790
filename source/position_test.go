package source_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func randomPosition(r *rand.Rand) source.Position {
	awkward := []byte{0x00, 0x20, 0x7F, 0x80, 0xFE}
	draw := func(n int) []byte {
		drawn := make([]byte, n)
		for i := n - 2; i >= 0 && i < n; i++ {
			drawn[i] = awkward[r.IntN(len(awkward))]
		}
		return drawn
	}
	return source.NewPosition(draw(10), draw(15*r.IntN(2)))
}

func TestPositionsOrderByCommitThenRowWithTheWholeCommitLast(t *testing.T) {
	flat := func(p source.Position) []byte {
		if p.InsideCommit() {
			return slices.Concat(p.Commit(), p.Row())
		}
		return slices.Concat(p.Commit(), bytes.Repeat([]byte{0xFF}, 15))
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		p, q := randomPosition(r), randomPosition(r)
		if got, want := p.Compare(q), bytes.Compare(flat(p), flat(q)); got != want {
			t.Fatalf("%s compared with %s is %d, want %d", p, q, got, want)
		}
		if !(source.Position{}).Before(p) {
			t.Fatalf("the zero position is not before %s", p)
		}
	}
}

func TestPositionsSurviveAsText(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		p := randomPosition(r)
		var back source.Position
		if err := back.UnmarshalText([]byte(p.String())); err != nil || back != p {
			t.Fatalf("%s came back as %s, %v", p, back, err)
		}
	}
}

func TestPositionsAreReadAsDatabasesPrintThem(t *testing.T) {
	for _, text := range []string{"0000002a:00000b58:0003", "0x0000002A00000B580003"} {
		var p source.Position
		if err := p.UnmarshalText([]byte(text)); err != nil || p.String() != "0000002a00000b580003" {
			t.Errorf("%s is %s, %v", text, p, err)
		}
	}
}

func TestDamagedPositionsAreRefused(t *testing.T) {
	for _, text := range []string{"", "abc", "zz", "2a/", "/2a", "2a/2a/2a", strings.Repeat("ab", 47), strings.Repeat("a", 1<<20)} {
		var p source.Position
		if err := p.UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%.20q was read as %s", text, p)
		}
	}
}

func FuzzPosition(f *testing.F) {
	f.Add("0000002a:00000b58:0003")
	f.Add("2a/0102")
	f.Fuzz(func(t *testing.T, text string) {
		var p, back source.Position
		if p.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := back.UnmarshalText([]byte(p.String())); err != nil || back != p {
			t.Fatalf("%s came back as %s, %v", p, back, err)
		}
	})
}
