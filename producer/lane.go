package producer

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// lane is a set of tables that are read together. The main lane is the
// watermark's. The other brings tables that fell behind up to it, so that the
// rest need not wait for them.
type lane struct {
	// follows marks the main lane.
	follows bool
	// grouped says that members and own are up to date.
	grouped bool
	members []*table
	// own are the members with a position of their own.
	own []*table

	// merge is nil between windows; the fields after it belong to it.
	merge *merge
	at    source.Position
	tally tally
	// faults have been found, but not yet recorded with a batch.
	faults []tableFault
	pollAt time.Time
	pause  time.Duration
}

// tableFault is a table that cannot be published beyond a position.
type tableFault struct {
	table  *table
	at     source.Position
	counts *offsets.Counts
	cause  error
}

func (l *lane) fail(t *table, at source.Position, cause error) {
	l.faults = append(l.faults, tableFault{table: t, at: at, counts: ownCounts(l.tally.at(at), t.Topic), cause: cause})
}

// nextPause is short after a poll that found changes, since more are likely, and
// doubles from there up to the poll interval.
func (l *lane) nextPause(interval time.Duration) time.Duration {
	if l.merge != nil && len(l.merge.waiting) > 0 {
		l.pause = 0
	}
	l.pause = longerPause(l.pause, interval)
	return l.pause
}

func longerPause(pause, interval time.Duration) time.Duration {
	const busyShare = 4
	return min(max(interval/busyShare, 2*pause), interval)
}

func (l *lane) closeWindow() {
	if l.merge != nil {
		l.merge.stop()
	}
	l.merge, l.faults = nil, nil
}

// regroup drops what has been read ahead, after a change to any table's standing.
func (s *session) regroup() {
	for _, l := range []*lane{&s.main, &s.catchUp} {
		l.closeWindow()
		l.grouped = false
	}
	s.apart.drop()
}

func (s *session) group(l *lane) {
	if l.grouped {
		return
	}
	l.grouped, l.members, l.own = true, nil, nil
	for _, t := range s.tables {
		behind := s.positionOf(t).Before(s.state.Watermark)
		if t.feed == nil || t.standsStill() || behind == l.follows {
			continue
		}
		l.members = append(l.members, t)
		if t.Position != nil {
			l.own = append(l.own, t)
		}
	}
}

func (s *session) streamFollowers(ctx context.Context) (bool, error) {
	if s.sequences != nil {
		return s.streamSequences(ctx)
	}
	l := &s.main
	if l.merge == nil && time.Now().Before(l.pollAt) {
		return false, nil
	}
	s.group(l)
	if l.merge == nil {
		l.at = s.state.Watermark
		began := time.Now()
		if err := s.openWindow(ctx, l, source.Position{}); err != nil {
			return false, err
		}
		l.pollAt = began.Add(l.nextPause(s.cfg.PollInterval))
	}
	return s.stream(ctx, l)
}

func (s *session) streamLaggards(ctx context.Context) (bool, error) {
	l := &s.catchUp
	if s.group(l); s.sequences != nil || len(l.members) == 0 {
		return false, nil
	}
	if l.merge == nil {
		l.at = s.state.Watermark
		for _, t := range l.members {
			if t.Position.Before(l.at) {
				l.at = *t.Position
			}
		}
		// Windows end with a commit. If the watermark is inside one, the tables
		// go ahead of it, and it picks them up as it passes.
		if err := s.openWindow(ctx, l, endOfCommit(s.state.Watermark)); err != nil {
			return false, err
		}
	}
	return s.stream(ctx, l)
}

func endOfCommit(at source.Position) source.Position { return source.NewPosition(at.Commit(), nil) }

// openWindow leaves l.merge nil if the source has nothing new.
func (s *session) openWindow(ctx context.Context, l *lane, until source.Position) error {
	l.tally = newTally(l.at, s.storedCounts(l))
	poll := source.Poll{After: l.at, Until: until, Mark: s.state.Mark, Cursors: make([]source.Cursor, len(l.members))}
	for i, t := range l.members {
		poll.Cursors[i] = s.cursorOf(t)
	}
	for _, t := range s.handovers(l) {
		if l.at.Before(t.handover) && (poll.Until.IsZero() || t.handover.Before(poll.Until)) {
			poll.Until = t.handover
		}
	}
	window, err := s.oneLog.Poll(ctx, poll)
	if err != nil || window.End == l.at {
		return err
	}
	s.state.Mark = window.Mark
	var cursors []*cursor
	for i, t := range l.members {
		switch from := poll.Cursors[i]; {
		case window.Faults[i] != nil:
			l.fail(t, from.After, window.Faults[i])
		case window.Changed[i] && from.After.Before(window.End):
			// Asked after the poll, so that the answer covers every change in the window.
			if err := s.checkName(ctx, t); holdsTable(err) {
				l.fail(t, from.After, err)
			} else if err != nil {
				l.faults = nil
				return err
			} else {
				cursors = append(cursors, &cursor{table: t, Cursor: from})
			}
		}
	}
	l.merge = newMerge(ctx, &s.background, window, cursors, readAheadFor(&s.cfg, window.RoundTrip))
	return nil
}

// handovers returns the tables at whose handover a lane must stop for a refresh.
func (s *session) handovers(l *lane) []*table {
	var waiting []*table
	for _, t := range s.pending {
		if behind := s.positionOf(t).Before(s.state.Watermark); t.Unstarted && l.follows || t.feed != nil && behind != l.follows {
			waiting = append(waiting, t)
		}
	}
	return waiting
}

// storedCounts lists the watermark's first, so that a table's own prevail.
func (s *session) storedCounts(l *lane) []storedCounts {
	var stored []storedCounts
	if l.follows && s.state.Counts != nil {
		stored = append(stored, storedCounts{s.state.Watermark, s.state.Counts})
	}
	for _, t := range l.own {
		if t.Counts != nil {
			stored = append(stored, storedCounts{*t.Position, t.Counts})
		}
	}
	return stored
}
