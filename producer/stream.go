package producer

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"time"

	"github.com/ctcast/ctcast/source"
)

// stream plans one batch from a lane's window, and reports whether more is
// waiting. No state changes until the batch is whole, so that a failed read
// cannot leave half a source transaction behind.
func (s *session) stream(ctx context.Context, l *lane) (more bool, err error) {
	if l.merge == nil {
		return false, nil
	}
	b := s.committer.newBatch()
	end, err := s.fill(b, l)
	if err != nil {
		return false, err
	}
	window, faults := l.merge.window, l.faults
	if more = window.More || end != window.End; more {
		l.pollAt = time.Time{}
	}
	if l.faults = nil; end == window.End {
		l.closeWindow()
	}
	s.advance(l, end, faults)
	if len(b.records) > 0 || more {
		s.progressed = time.Now()
	}
	s.countOmitted(b)
	b.backlog = more
	return more, s.submit(ctx, b)
}

// fill adds changes in log order, and returns the position that they lead to.
// It stops at the first source commit after the limit, or inside a transaction
// that is over the limit by itself, but never between equal positions, which
// one watermark could not tell apart.
func (s *session) fill(b *batch, l *lane) (source.Position, error) {
	// passed is the last position whose changes are all in the batch.
	last, passed := l.at, l.at
	var rows, rowsBefore, bytesBefore int
	batchBytes, wholeBytes := s.pace.shrink(s.cfg.BatchBytes), s.pace.shrinkWhole(s.cfg.BatchBytes)
	full := func(rows, bytes, limit int) bool { return rows >= s.cfg.BatchRows || bytes >= limit }
	bounds := s.newBounds(b, l)
	for {
		c, err := l.merge.first(l.fail)
		if c == nil {
			return l.merge.window.End, cmp.Or(err, bounds.pass(l.merge.window.End))
		}
		change := &c.changes[0]
		if err := bounds.pass(change.Position); err != nil {
			return last, err
		}
		if !change.Position.SameCommit(last) {
			if passed = endOfCommit(last); full(rows, b.bytes, batchBytes) {
				return passed, nil
			}
			rowsBefore, bytesBefore = rows, b.bytes
		} else if change.Position != last {
			if passed = last; full(rows-rowsBefore, b.bytes-bytesBefore, wholeBytes) {
				return passed, nil
			}
		}
		total, own := l.tally.before(change.Position, c.table.Topic)
		written := len(b.records)
		events, err := s.writer.writeChange(b, c.table, change, total, own)
		if err != nil {
			l.fail(c.table, later(passed, s.positionOf(c.table)), err)
			l.merge.drop()
			continue
		}
		if c.table.Seam != nil {
			skipPublished(b, written, c.table, change.Position)
		}
		if err := bounds.note(change, total); err != nil {
			return last, err
		}
		s.screen(c.table, change, events)
		l.tally.add(c.table.Topic, events)
		last, rows = change.Position, rows+1
		l.merge.advance()
	}
}

func later(a, b source.Position) source.Position {
	if a.Before(b) {
		return b
	}
	return a
}

// advance moves a lane's tables to the end of a batch, but for those that failed.
func (s *session) advance(l *lane, end source.Position, faults []tableFault) {
	counts := l.tally.at(end)
	for _, fault := range faults {
		t := fault.table
		if fault.at != s.positionOf(t) {
			t.moveTo(fault.at, fault.counts)
		}
		s.hold(t, fault.cause)
	}
	if l.at = end; l.follows {
		s.state.Watermark, s.state.Counts = end, counts
	}
	for _, t := range l.own {
		if t.feed == nil || end.Before(*t.Position) {
			continue
		}
		t.moveTo(end, ownCounts(counts, t.Topic))
		s.touched[t] = true
		s.release(t)
		s.rejoin(t)
	}
	for _, t := range s.pending {
		if at := s.positionOf(t); !at.InsideCommit() && (t.feed != nil && !at.Before(t.handover) || t.Unstarted && !end.Before(t.handover)) {
			s.refreshSoon()
		}
	}
}

// rejoin puts a table that has caught up into the main lane.
func (s *session) rejoin(t *table) {
	if s.sequences != nil || t.Position == nil || t.Position.Before(s.state.Watermark) || t.standsStill() {
		return
	}
	if *t.Position == s.state.Watermark {
		if t.Counts != nil && s.state.Counts != nil {
			maps.Copy(s.state.Counts.ByTopic, t.Counts.ByTopic)
		}
		t.Position, t.Counts, s.touched[t] = nil, nil, true
	}
	s.regroup()
}

// countOmitted records the events of a batch that lost an oversized value.
func (s *session) countOmitted(b *batch) {
	events := map[*table]int64{}
	for _, o := range b.omissions {
		events[o.table]++
	}
	for t, n := range events {
		t.Omitted, s.touched[t] = t.Omitted+n, true
		s.announce(slog.LevelWarn, t, "values too large for the topic were left out and listed as unavailable",
			slog.Int64("events", n), slog.Int64("total", t.Omitted))
	}
}
