package replicate

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestPositionsKeepSequencesAndTheirOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	next := func() Sequence {
		return Sequence(fmt.Sprintf("%016d%019d", 1+random.Int64N(3)*3_333_333_333_333_332, random.Uint64N(1e19)))
	}
	for range 1000 {
		a, b := next(), next()
		if got := SequenceAt(a.Position(7)); got != a || a.Position().Hex() != "0"+string(a) {
			t.Fatalf("%s comes back as %s, from position %s", a, got, a.Position())
		}
		if got := new(LSNs).AppendCommitLSN(nil, a.Position()); string(got) != string(a) {
			t.Fatalf("%s is printed as %s", a, got)
		}
		if a.Position().Compare(b.Position()) != strings.Compare(string(a), string(b)) || !Sequence("").Position().Before(a.Position(0)) {
			t.Fatalf("the positions of %s and %s are out of order", a, b)
		}
	}
}

func TestSequenceTellsItsTime(t *testing.T) {
	moment := time.Date(2031, 12, 31, 23, 59, 58, 70e6, time.FixedZone("", -3600))
	last := LastSequenceOf(moment.Add(time.Millisecond))
	if last != "20320101005958079999999999999999999" || !last.Time().Equal(moment) {
		t.Errorf("got %s, at %v", last, last.Time())
	}
}

func FuzzParseSequence(f *testing.F) {
	for _, seed := range []string{"", "1", "20200102030405060000000000000000001", "2020010203040506000000000000000000a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := ParseSequence(text)
		if err == nil && parsed.Position().Hex() != "0"+text {
			t.Errorf("%q has position %s and time %v", text, parsed.Position(), parsed.Time())
		}
	})
}
