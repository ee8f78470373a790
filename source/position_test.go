package source_test

import (
	"bytes"
	"log/slog"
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

func TestAPositionHasOneSpellingAndIsReadInAll(t *testing.T) {
	const sequence, file = "20260301090000000000000000000000007", "202603010901000000"
	for _, c := range []struct {
		shown, stored string
		others        []string
	}{
		{"0000002a:00000b58:0003", "0000002a00000b580003", []string{"0x0000002A00000B580003", "0X0000002a00000b580003", " 0000002A:00000B58:0003\r\n"}},
		{"00000027:00000010:0001", "00000027000000100001", nil},
		{"0000002a:00000b58:0003/0a0b", "0000002a00000b580003/0a0b", nil},
		{"00000000:00000001:0000000000002a03", "00000000000000010000000000002a03", nil},
		{"66", "0000000000000042", []string{"0x0000000000000042"}},
		{"0", "0000000000000000", nil},
		{"3fffffffffffffff", "3fffffffffffffff", nil},
		{sequence, "0" + sequence, nil},
		{sequence + "/01", "0" + sequence + "/01", nil},
		{file + ":" + sequence, file + "0" + sequence, nil},
	} {
		for _, text := range append(c.others, c.shown, c.stored) {
			p, err := source.ParsePosition(text)
			stored, _ := p.MarshalText()
			if err != nil || p.String() != c.shown || string(stored) != c.stored {
				t.Errorf("%q is shown as %s and stored as %s, %v; want %s and %s", text, p, stored, err, c.shown, c.stored)
			}
			var log strings.Builder
			slog.New(slog.NewJSONHandler(&log, nil)).Info("", "at", p)
			if !strings.Contains(log.String(), `"at":"`+c.shown+`"`) {
				t.Errorf("%q is logged as %s", text, log.String())
			}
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
		p, err := source.ParsePosition(text)
		if err != nil {
			return
		}
		var back source.Position
		if err := back.UnmarshalText([]byte(p.Hex())); err != nil || back != p {
			t.Fatalf("%s came back from storage as %s, %v", p, back, err)
		}
		const shortestCommit = 8
		if back, err := source.ParsePosition(p.String()); len(p.Commit()) >= shortestCommit && back != p {
			t.Fatalf("%s came back as %s, %v", p, back, err)
		}
	})
}
