package qlik

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ctcast/ctcast/source"
)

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

func FuzzAMemoIsWrittenAlikeOrIsAGap(f *testing.F) {
	f.Add(string(memo{Older: 2}.with(3, "20200102030405060000000000000000001", time.Unix(1e9, 0)).text()))
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseMemo(source.Memo(text))
		if errors.Is(err, source.ErrGap) {
			return
		}
		if again, errAgain := parseMemo(m.text()); err != nil || errAgain != nil || again != m {
			t.Errorf("%+v (%v) came back as %+v (%v)", m, err, again, errAgain)
		}
	})
}

func TestMemoOfAnEarlierReleaseIsAdoptedWithOneDoubt(t *testing.T) {
	const released = `{"marker":"7","from":"2","middle":"4","through":"7","older":2,"newer":3,"began":1000}`
	table := &changeTable{loaded: &definition{identity: "first"}}
	m, doubt, err := storedMemo(table, released, "9")
	want := memo{Version: memoVersion, Table: "first", Floor: "2", Total: 5, Marker: "7", From: "2", Middle: "4", Through: "7", Older: 2, Newer: 3, Began: 1000}
	if m != want || doubt == "" || err != nil {
		t.Fatalf("got %s, the doubt %q and %v", m.text(), doubt, err)
	}
	if _, doubt, err = storedMemo(table, m.text(), "9"); doubt != "" || err != nil {
		t.Errorf("the next look gave the doubt %q and %v", doubt, err)
	}
	table.loaded.identity = "second"
	if _, _, err = storedMemo(table, m.text(), "9"); !errors.Is(err, source.ErrGap) {
		t.Errorf("a reload gave %v, want a gap", err)
	}
}
