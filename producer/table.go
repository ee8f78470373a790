package producer

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// table is a table's record as it will be once all planned batches are
// committed, and what the session knows besides.
type table struct {
	offsets.Table
	// stored is the record as last handed to a batch.
	stored *kgo.Record
	// forgotten asks that the record be removed.
	forgotten bool

	// origin is nil if the source no longer captures the table.
	origin   *source.Table
	settings mergedSettings
	selected bool
	// feed is nil while the table cannot be published.
	feed *feed
	// rebind asks for a new feed at the next refresh.
	rebind bool
	// blockedBy is the feed with which a load in one pass failed halfway.
	blockedBy *feed
	// handover is where a newer capture takes over, or capture will begin.
	handover source.Position
	loading  loadProgress
	// keyMovedAt is the last change that gave a row a new key, in an unordered capture.
	keyMovedAt source.Position
	resolving  doubtProgress
	// boundAt is when Sequences were last asked about the table and found its
	// position safe. It is zero until then.
	boundAt time.Time
	// waits counts the refreshes at which capture had not reached the table.
	waits       int
	topic       topicFacts
	retryLoadAt time.Time
	// loadFailed says that this session has tried the load, and it is held.
	loadFailed bool
}

func (t *table) capture(id string) *source.Capture {
	return t.findCapture(func(c *source.Capture) bool { return c.ID == id })
}

// findCapture returns the newest capture that matches.
func (t *table) findCapture(matches func(*source.Capture) bool) *source.Capture {
	if t.origin == nil {
		return nil
	}
	for i := range slices.Backward(t.origin.Captures) {
		if matches(&t.origin.Captures[i]) {
			return &t.origin.Captures[i]
		}
	}
	return nil
}

// covers reports whether a capture has every change after a position.
func covers(c *source.Capture, at source.Position) bool {
	return !c.Start.IsZero() && !at.Before(c.Start)
}

// moveTo gives the table a position of its own.
func (t *table) moveTo(at source.Position, counts *offsets.Counts) {
	t.Position, t.Counts = &at, nil
	if at.InsideCommit() {
		t.Counts = counts
	}
}
