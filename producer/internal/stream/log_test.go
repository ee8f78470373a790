package stream

import (
	"testing"
	"time"

	"github.com/ctcast/ctcast/producer/internal/job"
)

func TestOnlyAHeavyFlowOfChangesWaitsTheWholePollInterval(t *testing.T) {
	const interval = 100 * time.Millisecond
	r := &logReader{publisher: NewPublisher(Options{Schedule: job.Schedule{Poll: interval}})}
	now := time.Now()
	for i, poll := range []struct {
		// records follow the poll.
		records int
		whole   bool
	}{{5, false}, {1000, false}, {0, false}, {500, false}, {500, true}, {500, true}, {20, true}, {5, false}} {
		r.schedulePoll(now, 1, poll.records > 0)
		r.records += poll.records
		pause := r.publisher.NextPoll().Sub(now)
		if (pause == interval) != poll.whole {
			t.Errorf("poll %d is followed by a pause of %v", i+1, pause)
		}
		now = now.Add(pause)
	}
}

func TestManyTablesArePolledLessOftenAfterAChange(t *testing.T) {
	for tables, want := range map[int]time.Duration{1: 275, 100: 275, 200: 400, 300: 600, 5000: 600} {
		r := &logReader{publisher: NewPublisher(Options{Schedule: job.Schedule{Poll: 1100}})}
		now := time.Now()
		r.schedulePoll(now, tables, true)
		if pause := r.publisher.NextPoll().Sub(now); pause != want {
			t.Errorf("%d tables: the pause is %d, want %d", tables, pause, want)
		}
	}
}
