package topics

import (
	"time"

	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/job"
)

// Refusals remembers the topics that have failed commits. It outlasts sessions, since
// each such failure ends one.
type Refusals struct {
	// pause is long, as each try that fails costs every table its transaction.
	pause   time.Duration
	byTopic map[string]refusal
}

type refusal struct {
	times int
	cause error
	last  time.Time
}

// NewRefusals returns an empty memory.
func NewRefusals(schedule job.Schedule) *Refusals {
	return &Refusals{pause: schedule.LongPause(), byTopic: map[string]refusal{}}
}

// Note takes the failure of a session whose record a topic refused.
func (r *Refusals) Note(failed *fault.KafkaError) {
	before := r.byTopic[failed.RefusingTopic]
	if time.Since(before.last) > 2*r.pause {
		before.times = 0
	}
	r.byTopic[failed.RefusingTopic] = refusal{times: before.times + 1, cause: failed.Cause, last: time.Now()}
}

// holdOf holds a table whose topic has lately refused records more than once.
func (r *Refusals) holdOf(topic string) error {
	if known := r.byTopic[topic]; known.times > 1 && time.Since(known.last) < r.pause {
		return fault.Holdf("%w; check that topic's settings and the right to write to it", known.cause)
	}
	return nil
}
