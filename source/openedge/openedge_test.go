package openedge

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/internal/client/odbc"
	"github.com/ctcast/ctcast/source"
)

// Transactions write, commit and roll back between any two steps of the reader.
func TestFrontierPassesNoOpenNumberAndReachesTheHead(t *testing.T) {
	for seed := range uint64(300) {
		random, f := rand.New(rand.NewPCG(seed, 0)), &frontier{}
		written, next, nextTransaction := map[int64][]int64{}, int64(1), int64(3)
		slots, committed := []int64{1, 2, 3}, []int64{0}
		end := func(slot int, commit bool) {
			if commit {
				committed = append(committed, written[slots[slot]]...)
			}
			delete(written, slots[slot])
			nextTransaction++
			slots[slot] = nextTransaction
		}
		work := func() {
			for range random.IntN(4) {
				if slot := random.IntN(len(slots)); random.IntN(3) == 0 {
					end(slot, random.IntN(3) > 0)
				} else {
					written[slots[slot]], next = append(written[slots[slot]], next), next+1
				}
			}
		}
		poll := func(between func()) {
			f.see(slices.Max(committed))
			seen, _ := f.reach()
			between()
			open := transactions{}
			for number := range written {
				open[number] = true
			}
			between()
			f.advance(seen, open, time.Time{}, 0)
			for _, number := range slices.Sorted(slices.Values(committed)) {
				f.see(number)
			}
			between()
		}
		for range 30 {
			poll(work)
			for _, numbers := range written {
				if numbers[0] <= f.settled {
					t.Fatalf("seed %d: %d is settled while %d is uncommitted", seed, f.settled, numbers[0])
				}
			}
		}
		for slot := range slots {
			end(slot, slot > 0)
		}
		if poll(func() {}); f.settled != slices.Max(committed) {
			t.Fatalf("seed %d: only %d of %d is settled with nothing open", seed, f.settled, slices.Max(committed))
		}
	}
}

func TestFixedDelayCountsFromEachSighting(t *testing.T) {
	f, start := &frontier{}, time.Now()
	for _, step := range []struct{ second, seen, want int64 }{{0, 5, 0}, {9, 8, 0}, {10, 9, 5}, {19, 9, 5}, {20, 9, 9}} {
		if f.advance(step.seen, nil, start.Add(time.Duration(step.second)*time.Second), 10*time.Second); f.settled != step.want {
			t.Errorf("after %d s, %d is settled, want %d", step.second, f.settled, step.want)
		}
	}
}

func TestServersWordsDecideAnErrorsKind(t *testing.T) {
	for message, want := range map[string]error{
		"Failure getting record lock on a record from table PUB.Customer.": source.ErrBusy,
		"Failure getting table lock on table PUB.Customer":                 source.ErrBusy,
		"Access denied (Authorization failed) (7512)":                      source.ErrUnreadable,
	} {
		if got := explain(&odbc.Error{State: "HY000", Message: message}); !errors.Is(got, want) {
			t.Errorf("%q is taken for %v, want %v", message, got, want)
		}
	}
}

func TestURLNeedsAPortOrADataSource(t *testing.T) {
	for url, valid := range map[string]bool{"openedge://u@127.0.0.1:1/shop": true, "openedge://u@/?dsn=shop": true, "openedge://u@127.0.0.1/shop": false} {
		s, err := New(Config{URL: url})
		if err == nil {
			err = s.Close()
		}
		if (err == nil) != valid {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestScriptForNamedTablesKeepsNamesAsNames(t *testing.T) {
	s, err := New(Config{URL: "openedge://reader:secret@127.0.0.1:1/shop"})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }() // it never connected
	script, err := s.SetupScript(t.Context(), source.Setup{Tables: []string{`Order-"Line`}})
	if want := `GRANT SELECT ON "PUB"."CDC_Order-""Line" TO "reader";`; err != nil || !strings.Contains(script, want) || strings.Contains(script, "secret") {
		t.Errorf("the script lacks %s, or has the password: %v\n%s", want, err, script)
	}
	if _, err := s.SetupScript(t.Context(), source.Setup{Tables: []string{"a\nb"}}); err == nil {
		t.Error("a name may end a comment")
	}
}

func TestTruncationIsTurnedOffForEveryKindOfURL(t *testing.T) {
	for _, url := range []string{"openedge://u@127.0.0.1:1/shop", "openedge://u@/?dsn=shop", "openedge://u@/?dsn=shop&TRUNCATETOOLARGE=OFF"} {
		connection, err := connectionOf(Config{URL: url})
		for _, want := range []odbc.Attribute{{Key: "truncateTooLarge", Value: "off"}, {Key: "EnableTimestampWithTimezone", Value: "1"}} {
			alike := slices.DeleteFunc(slices.Clone(connection.Attributes), func(a odbc.Attribute) bool { return !strings.EqualFold(a.Key, want.Key) })
			if err != nil || !slices.Equal(alike, []odbc.Attribute{want}) {
				t.Errorf("%s gives %v, want %v: %v", url, alike, want, err)
			}
		}
	}
	for _, option := range []string{"truncateTooLarge=output", "truncatetoolarge=on", "EnableTimestampWithTimezone=0"} {
		if _, err := New(Config{URL: "openedge://u@/?dsn=shop&" + option}); err == nil || !strings.Contains(err.Error(), "leave it out") {
			t.Errorf("%s is not refused: %v", option, err)
		}
	}
}
