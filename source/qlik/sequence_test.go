package qlik

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestPositionsKeepSequencesAndTheirOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	next := func() sequence {
		return sequence(fmt.Sprintf("%016d%019d", 1+random.Int64N(3)*3_333_333_333_333_332, random.Uint64N(1e19)))
	}
	for range 1000 {
		a, b := next(), next()
		if got := sequenceAt(a.position(7)); got != a || a.position().String() != "0"+string(a) {
			t.Fatalf("%s comes back as %s, from position %s", a, got, a.position())
		}
		if got := new(Source).AppendCommitLSN(nil, a.position()); string(got) != string(a) {
			t.Fatalf("%s is printed as %s", a, got)
		}
		if a.position().Compare(b.position()) != strings.Compare(string(a), string(b)) || !sequence("").position().Before(a.position(0)) {
			t.Fatalf("the positions of %s and %s are out of order", a, b)
		}
	}
}

func TestSequenceTellsItsTime(t *testing.T) {
	moment := time.Date(2031, 12, 31, 23, 59, 58, 70e6, time.FixedZone("", -3600))
	last := lastSequenceOf(moment.Add(time.Millisecond))
	if last != "20320101005958079999999999999999999" || !last.time().Equal(moment) {
		t.Errorf("got %s, at %v", last, last.time())
	}
}

func FuzzParseSequence(f *testing.F) {
	for _, seed := range []string{"", "1", "20200102030405060000000000000000001", "2020010203040506000000000000000000a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseSequence(text)
		if err == nil && parsed.position().String() != "0"+text {
			t.Errorf("%q has position %s and time %v", text, parsed.position(), parsed.time())
		}
	})
}

func TestBoundIsWhatWasThereAnIntervalAgo(t *testing.T) {
	var seen sightings
	for _, step := range []struct {
		second       int64
		newest, want sequence
	}{
		{0, "3", ""}, {4, "5", ""}, {5, "7", "3"}, {8, "7", "3"}, {9, "8", "5"}, {60, "9", "8"}, {65, "9", "9"},
		// After a reload, what was seen before it counts for nothing.
		{66, "2", ""}, {71, "4", "2"},
	} {
		if got := seen.add(step.newest, time.Unix(step.second, 0), 5*time.Second); got != step.want {
			t.Errorf("at second %d the bound is %q, want %q", step.second, got, step.want)
		}
	}
}

func TestCountedRowsReachBackOneWindowAtLeast(t *testing.T) {
	const window = 10 * time.Second
	number := func(n int64) sequence { return sequence(fmt.Sprintf("%03d", n)) }
	m := memo{}.countingFrom(number(0))
	for n := int64(1); n < 100; n++ {
		now := time.Unix(n, 0)
		if m.full(now, window) {
			m = m.withoutOlder()
		}
		m = m.with(1, number(n), now)
		if m.From != number(n-m.rows()) || m.rows() < min(n, 10) || m.rows() > 22 {
			t.Fatalf("after row %d the memo is %s", n, m.text())
		}
	}
}
