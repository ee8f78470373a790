package load

import (
	"errors"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// setbacks is the one policy for reads that do not get on, be they chunks, scans, sweeps
// or repairs. A locked table gives way to the others and tries again, and its load is
// held once that has lasted. A load that fails is held at once, and tried again later.
type setbacks struct {
	schedule job.Schedule
	byTable  map[*tables.Table]*setback
}

// setback lasts as long as the table's tables.Load.Ticket stays the same.
type setback struct {
	ticket int
	// busySince is set while the table is locked, and retryAt is when to try it next.
	busySince, retryAt time.Time
	// heldForWait says that the table's hold tells of that wait. Its cause may vary from try to try.
	heldForWait bool

	retries job.Retries
	// needsFeed says that the next try of a held load takes a new feed, which knows
	// whatever was mended meanwhile, such as the topic's limit.
	needsFeed bool
	// brokenBy is the feed with which a scan failed halfway.
	brokenBy *feed.Feed
}

func (s setbacks) of(t *tables.Table) *setback {
	if known := s.byTable[t]; known == nil || known.ticket != t.Load().Ticket() {
		s.byTable[t] = &setback{ticket: t.Load().Ticket()}
	}
	return s.byTable[t]
}

// mayTry reports whether a table's next try is due. It first asks for the new feed that a held load needs.
func (s setbacks) mayTry(t *tables.Table) bool {
	setback, f := s.of(t), t.Feed()
	broken := setback.brokenBy
	switch {
	case time.Now().Before(setback.retryAt) || !setback.retries.Due():
	case setback.needsFeed:
		setback.needsFeed = false
		t.Stream().RenewFeed()
	case broken != nil && broken.MaxBytes == f.MaxBytes && broken.Capture.Version == f.Capture.Version:
		// Another scan would only publish the same rows again, and fail in the same way.
		s.postpone(t)
	default:
		return true
	}
	return false
}

// absorb deals with an error that concerns one table's load, and returns any other.
// The round in which it happened began at some time.
func (s setbacks) absorb(t *tables.Table, err error, roundBegan time.Time) error {
	switch {
	// If the whole source is away, the stream will find that out.
	case errors.Is(err, source.ErrBusy), errors.Is(err, source.ErrUnavailable):
		s.giveWay(t, err, roundBegan)
	case errors.Is(err, source.ErrStaleRange):
		t.Load().Restart("the load starts over: " + err.Error())
	case fault.ScopeOf(err) == fault.Table:
		t.Load().EndAttempt()
		t.Load().Hold(err)
		s.of(t).heldForWait = false
		s.postpone(t)
	default:
		return err
	}
	return nil
}

func (s setbacks) postpone(t *tables.Table) {
	setback := s.of(t)
	setback.retries.Postpone(s.schedule)
	setback.needsFeed = true
}

func (s setbacks) giveWay(t *tables.Table, cause error, roundBegan time.Time) {
	setback := s.of(t)
	if setback.busySince.IsZero() {
		setback.busySince = time.Now()
	}
	s.holdAfterWait(t, setback.busySince, cause)
	pause := min(s.schedule.Poll+time.Since(setback.busySince), s.schedule.Refresh)
	// A try stalls the stream, which is to keep most of the time.
	const streamShare = 4
	stalled := time.Since(roundBegan) - job.LockWait
	setback.retryAt = time.Now().Add(max(pause, streamShare*stalled))
}

func (s setbacks) holdAfterWait(t *tables.Table, since time.Time, cause error) {
	setback, patience := s.of(t), s.schedule.Patience()
	alreadyHeld := setback.heldForWait && t.Hold() != nil
	if time.Since(since) > patience && !alreadyHeld {
		t.Load().Hold(fmt.Errorf("the table could not be read for over %v: %w; end any transaction that locks it, or wait", patience, cause))
		setback.heldForWait = true
	}
}

// clear follows a step in which none of a load's reads failed.
func (s setbacks) clear(t *tables.Table) {
	t.Load().LiftHold()
	setback := s.of(t)
	setback.busySince, setback.heldForWait = time.Time{}, false
}
