package producer

import (
	"context"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// horizon is how far the source's changes reached at one moment.
type horizon struct {
	// shared is that of all tables of a source with one log.
	shared source.Position
	// heads is nil for such a source. Otherwise it has the captures that were asked about, by id.
	heads map[string]source.Bound
	// unloadable says why a source.History cannot load some of their tables again.
	unloadable map[*table]error
}

// of returns the zero position for a capture that was not asked about.
func (h horizon) of(captureID string) source.Bound {
	if h.heads == nil {
		return source.Bound{End: h.shared}
	}
	return h.heads[captureID]
}

// headsOf fails as a whole if any table is only busy, so that the caller tries again.
func headsOf(ctx context.Context, src source.Sequences, captures []*source.Capture) (horizon, error) {
	h := horizon{heads: make(map[string]source.Bound, len(captures))}
	if len(captures) == 0 {
		return h, nil
	}
	heads, err := src.Heads(ctx, captures)
	if err != nil {
		return h, err
	}
	for i, head := range heads {
		if passes(head.Fault) {
			return h, head.Fault
		}
		h.heads[captures[i].ID] = head
	}
	return h, nil
}

// startingHeads returns the heads of the tables that a refresh may start or move.
func (s *session) startingHeads(ctx context.Context) (horizon, error) {
	var tables []*table
	var captures []*source.Capture
	for _, t := range s.tables {
		requested := slices.ContainsFunc(s.requests.pending, func(r request) bool { return slices.Contains(r.Topics, t.Topic) })
		starts := t.selected && (t.Unstarted || s.cfg.SnapshotOnGap && t.Hold != nil && t.Hold.Gap)
		if t.origin != nil && (requested || starts) && t.origin.Captures[0].Fault == nil {
			tables, captures = append(tables, t), append(captures, &t.origin.Captures[0])
		}
	}
	h, err := headsOf(ctx, s.sequences, captures)
	if err != nil {
		return h, err
	}
	h.unloadable, err = s.checkHistories(ctx, tables)
	return h, err
}

func (s *session) checkHistories(ctx context.Context, tables []*table) (map[*table]error, error) {
	history, keeps := s.src.(source.History)
	if !keeps {
		return nil, nil
	}
	faults := map[*table]error{}
	for _, t := range tables {
		err := history.CheckHistory(ctx, source.Cursor{Capture: &t.origin.Captures[0], After: s.positionOf(t), Memo: t.Memo})
		if err != nil && !holdsTable(err) {
			return nil, err
		}
		faults[t] = err
	}
	return faults, nil
}

// placeInSequence gives a table with a sequence of its own the position at which
// it starts. One that was never given any has the zero position.
func (s *session) placeInSequence(t *table, capture *source.Capture, head source.Bound) {
	unplaced := t.Position.IsZero()
	switch {
	case s.db.RowsLag && t.reloads(), unplaced && s.cfg.FromEarliest && t.Generation == 0:
		t.moveTo(capture.Start, nil)
		t.Memo = ""
	// The sequence may have begun again, and the load makes up for what is skipped.
	case unplaced, t.reloads() && (capture.ID != t.Capture.ID || head.End.Before(*t.Position)):
		t.moveTo(head.End, nil)
		t.Memo = head.Memo
	}
	t.Capture = offsets.Capture{ID: capture.ID, Name: capture.Name}
}
