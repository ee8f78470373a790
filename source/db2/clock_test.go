package db2

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/source"
)

func TestACommitsTimeIsRightOrRefusedAfterAChangeOfOffset(t *testing.T) {
	const hour = 3600
	change := time.Date(2025, 3, 30, 1, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		// unseen is how long before and after the change the server was not seen.
		unseen, commit time.Duration
		refused        bool
	}{
		"before a change that was watched": {unseen: time.Second, commit: -time.Minute},
		"after a change that was watched":  {unseen: time.Second, commit: time.Minute},
		"before an outage":                 {unseen: 5 * time.Hour, commit: -5 * time.Hour},
		"after an outage":                  {unseen: 5 * time.Hour, commit: 5 * time.Hour},
		"during an outage":                 {unseen: 5 * time.Hour, commit: -time.Hour, refused: true},
	} {
		seen := offsets{}.followedBy(hour, change.Add(-c.unseen)).followedBy(2*hour, change.Add(c.unseen))
		w := &window{progress: progress{now: change.Add(24 * time.Hour), clock: clock{offsets: seen}}}
		want, offset := change.Add(c.commit), time.Hour
		if c.commit > 0 {
			offset = 2 * time.Hour
		}
		got, err := w.commitTime(t.Context(), source.Position{}, want.Add(offset))
		refused := errors.Is(err, source.ErrUnreadable) && strings.Contains(err.Error(), "--source-timezone")
		if refused != c.refused || !refused && !got.Equal(want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestCapturesOwnTimeInTheRepeatedHourIsNeverInTheFuture(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	c, first := clock{zone: berlin}, time.Date(2024, 10, 27, 0, 30, 0, 0, time.UTC)
	for _, want := range []time.Time{first, first.Add(time.Hour)} {
		if got := c.latest(first.Add(2*time.Hour), want.Add(time.Second)); !got.Equal(want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
