package job

import (
	"time"
)

// LockWait is about how long a source waits for a lock before it gives up.
const LockWait = time.Second

// Schedule is a pipeline's two intervals. All its other pauses derive from them.
type Schedule struct {
	// Poll is the pause when the source has nothing new.
	Poll time.Duration
	// Refresh is how often tables and topics are checked for changes.
	Refresh time.Duration
}

// LongPause is for work that is costly or seldom needed. It is a minute by default.
func (s Schedule) LongPause() time.Duration { return 12 * s.Refresh }

// Patience is how long a table may wait before its hold says why. It outlasts several lock waits.
func (s Schedule) Patience() time.Duration { return max(s.LongPause(), 10*LockWait) }

// Retries spaces out the tries of something that keeps failing. The zero value is due.
type Retries struct {
	next  time.Time
	pause time.Duration
}

// Postpone follows a failure. It doubles the pause, unless the failure before was long ago.
func (r *Retries) Postpone(s Schedule) {
	if time.Since(r.next) > s.Patience() {
		r.pause = 0
	}
	r.next = time.Now().Add(r.pause)
	r.pause = min(max(2*r.pause, s.Refresh), s.LongPause())
}

// Due reports whether the pause is over.
func (r Retries) Due() bool { return !time.Now().Before(r.next) }
