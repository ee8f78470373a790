package producer

import (
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/track"
)

// Monitor lets other goroutines see how a pipeline is doing. The zero value is
// ready for Config.Monitor, and may serve one Run after another.
type Monitor struct{ tracked track.Monitor }

// Counts are totals since a Monitor was made: of records, bytes, commits and failures.
type Counts = track.Counts

// Pulse is cheap. It returns the condition, as in an offsets.Report, and how long the
// planner's present turn has lasted. A long one means that the pipeline is stuck.
func (m *Monitor) Pulse() (condition offsets.Condition, turn time.Duration) { return m.tracked.Pulse() }

// Counts returns the totals so far.
func (m *Monitor) Counts() Counts { return m.tracked.Counts() }

// State returns what the pipeline has committed, with a report of this moment.
// It has no tables until the pipeline has started.
func (m *Monitor) State() (*offsets.State, error) { return m.tracked.State() }
