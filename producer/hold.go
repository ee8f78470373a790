package producer

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// leave parts a table from the watermark, where it stands.
func (s *session) leave(t *table) {
	if t.Position == nil {
		t.moveTo(s.state.Watermark, ownCounts(s.state.Counts, t.Topic))
	}
	s.touched[t] = true
	s.regroup()
}

// stop takes a table out of the stream and ends its reads.
func (s *session) stop(t *table) {
	if t.feed != nil || t.Position == nil {
		s.leave(t)
	}
	t.feed, t.boundAt = nil, time.Time{}
	s.stopLoading(t)
}

// hold stops a table until a refresh finds that it can go on.
func (s *session) hold(t *table, cause error) {
	s.stop(t)
	hold := offsets.Hold{Reason: cause.Error(), Gap: errors.Is(cause, source.ErrGap) || errors.Is(cause, source.ErrDiverged)}
	if hold.Gap && !errors.Is(cause, errTopicGap) {
		onward := "earliest"
		if errors.Is(cause, source.ErrMissed) && t.Generation > 0 {
			t.Missed, s.touched[t], onward = hold.Reason, true, s.positionOf(t).String()
		}
		hold.Reason += fmt.Sprintf(". Changes may be missing: run %s to load the table again, or %s to go on without them",
			command("snapshot", t.Name), command("offsets set --to "+onward, t.Name))
	}
	if hold.Gap && s.cfg.SnapshotOnGap && t.Hold == nil {
		s.refreshSoon()
	}
	s.setHold(t, &hold)
}

// setHold records and announces a hold, or with nil its end.
func (s *session) setHold(t *table, hold *offsets.Hold) {
	switch {
	case hold == nil && t.Hold == nil, hold != nil && t.Hold != nil && *hold == *t.Hold:
		return
	case hold == nil:
		s.announce(slog.LevelInfo, t, "table flows again")
	default:
		s.announce(slog.LevelWarn, t, "table is held: "+hold.Reason)
	}
	t.Hold, s.touched[t] = hold, true
}

// release ends a hold on a table's changes, but not one on its load.
func (s *session) release(t *table) {
	if t.Hold != nil && !t.Hold.Load {
		s.setHold(t, nil)
	}
}
