package progress

import (
	"time"

	"github.com/ctcast/ctcast/producer"
)

// load is the latest progress of one table's load. Its rate is measured from began and
// firstRows, when this process first saw it, because a resumed load starts with rows already counted.
type load struct {
	producer.LoadProgress
	// pipeline is empty unless there are several.
	pipeline  string
	updated   time.Time
	began     time.Time
	firstRows int64
}

// label names the load uniquely.
func (l load) label() string {
	if l.pipeline == "" {
		return l.Table
	}
	return l.pipeline + ": " + l.Table
}

func (l load) advance(p producer.LoadProgress, now time.Time) load {
	if l.began.IsZero() || p.Rows < l.Rows {
		l.began, l.firstRows = now, p.Rows
	}
	l.LoadProgress, l.updated = p, now
	return l
}

// rate returns rows a second, or zero while that is unknown.
func (l load) rate() float64 {
	elapsed := l.updated.Sub(l.began).Seconds()
	if elapsed <= 0 {
		return 0
	}
	return float64(l.Rows-l.firstRows) / elapsed
}

// timeLeft is unknown without a rate, and once the rows pass the estimate.
func (l load) timeLeft() (_ time.Duration, known bool) {
	rate := l.rate()
	if rate <= 0 || l.Rows >= l.Estimate {
		return 0, false
	}
	const longest = 365 * 24 * time.Hour
	seconds := min(float64(l.Estimate-l.Rows)/rate, longest.Seconds())
	return max(time.Duration(seconds*float64(time.Second)).Round(time.Second), time.Second), true
}

// percent means something only while the rows are below the estimate.
func (l load) percent() int64 {
	return 100 * l.Rows / l.Estimate
}
