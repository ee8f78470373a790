package source

import "time"

// CaptureState says whether commits are reaching the change tables.
type CaptureState string

// The states of capture. An idle database's capture is running.
const (
	CaptureRunning CaptureState = "running"
	CaptureStalled CaptureState = "stalled"
	CaptureUnknown CaptureState = "unknown"
)

// Health is what a source found at one moment.
type Health struct {
	// Now is that moment on the database's clock, which commit times share.
	Now     time.Time
	Capture CaptureState
	// Reason gives the evidence and the remedy, unless capture is running.
	Reason string
	// CaptureLag is the most that a commit can have waited for its change table. It is
	// zero where the transaction itself writes there.
	CaptureLag *time.Duration
	// Backlogs has an element for each cursor.
	Backlogs []Backlog
	// Unchecked names each check that could not be made, and what would allow it.
	Unchecked []string
}

// Backlog is what one change table holds after a cursor.
type Backlog struct {
	// Oldest is the commit time of the first change after the cursor, or a time
	// known to be no later. It points to the zero time if there is no such change.
	Oldest *time.Time
	// TimeLeft is how long the cursor may stand still before cleanup can remove
	// changes after it. It is negative once that can happen at any moment, and
	// nil also where nothing cleans up.
	TimeLeft *time.Duration
	// Rows and Bytes estimate the size of the whole change table.
	Rows, Bytes *int64
}
