package openedge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ctcast/ctcast/source"
)

// Heads implements source.Sequences.
func (s *Source) Heads(ctx context.Context, captures []*source.Capture) ([]source.Bound, error) {
	// The policies are read before the heads, so that a policy found active has recorded all that follows them.
	states, err := s.readPolicyStates(ctx)
	if err != nil {
		return nil, err
	}
	places := make([]place, len(captures))
	for i, capture := range captures {
		places[i].table, _ = numbersOf(capture)
	}
	spans, err := s.readSpans(ctx, places)
	if err != nil {
		return nil, err
	}
	for i := range places {
		places[i].sequence = spans[i].last
	}
	markers, err := s.readMarkers(ctx, places)
	if err != nil {
		return nil, err
	}
	heads := make([]source.Bound, len(captures))
	for i, capture := range captures {
		d, err := s.definitionOf(capture)
		if err != nil {
			return nil, err
		}
		state, err := states.of(d)
		if err != nil {
			return nil, err
		}
		m := memo{marker: markers[places[i]], Policy: d.table.current.id, Modified: state.modified, Unsettled: true, Edition: d.edition}
		heads[i] = source.Bound{End: positionAt(places[i].sequence), Memo: m.text()}
		if !state.active {
			heads[i] = source.Bound{Fault: d.table.current.inactive()}
		}
	}
	return heads, nil
}

// poll is one table's part in one call of Bounds.
type poll struct {
	*definition
	frontier *frontier
	memo     memo
	// at is the cursor's number. chosen says that the cursor came without a memo, as at a
	// table's start or after it was moved.
	at     int64
	chosen bool
	// head is the newest number, unless the table is locked.
	head   int64
	locked bool
	fault  error
	// doubt becomes the Doubt of the table's source.Bound.
	doubt string
}

// Bounds implements source.Sequences. Fifty idle tables take two statements.
func (s *Source) Bounds(ctx context.Context, cursors []source.Cursor) ([]source.Bound, error) {
	if len(cursors) == 0 {
		return nil, nil
	}
	polls := make([]*poll, len(cursors))
	for i, cursor := range cursors {
		d, err := s.definitionOf(cursor.Capture)
		if err != nil {
			return nil, err
		}
		polls[i] = s.beginPoll(d, cursor)
	}
	// The order matters. Policies are read after the rows that they must explain, and open
	// transactions after the newest numbers, since they may own lower ones.
	for _, step := range []func(context.Context, []*poll) error{s.findHeads, s.findLateChanges, s.followPolicies, s.awaitTransactions} {
		if err := step(ctx, slices.DeleteFunc(slices.Clone(polls), func(p *poll) bool { return p.fault != nil })); err != nil {
			return nil, err
		}
	}
	bounds := make([]source.Bound, len(polls))
	for i, p := range polls {
		var err error
		bounds[i], err = s.bound(ctx, p)
		if err != nil {
			return nil, err
		}
		if errors.Is(bounds[i].Fault, source.ErrGap) {
			s.forget(p.capture.ID)
		}
	}
	return bounds, nil
}

func (s *Source) beginPoll(d *definition, cursor source.Cursor) *poll {
	p := &poll{definition: d, at: sequenceAt(cursor.After), chosen: cursor.Memo == "", frontier: s.frontierOf(d.capture.ID)}
	p.memo, p.fault = parseMemo(cursor.Memo)
	if p.chosen {
		p.memo.Edition = d.edition
	}
	p.doubt = p.memo.followEdition(d)
	p.memo.Unsettled = p.memo.Unsettled || p.chosen
	if !p.memo.Unsettled {
		p.frontier.settle(p.at)
	}
	return p
}

func (s *Source) lockedOut(p *poll) {
	p.locked = true
	s.watch(p.table.number, p.frontier, !p.memo.Unsettled)
}

// findHeads also finds the markers that have gone.
func (s *Source) findHeads(ctx context.Context, polls []*poll) error {
	var free []*poll
	for _, p := range polls {
		if p.frontier.isLocked() {
			s.lockedOut(p)
		} else {
			free = append(free, p)
		}
	}
	for some := range slices.Chunk(free, tablesPerStatement) {
		from := make([]place, len(some))
		for i, p := range some {
			from[i] = place{p.table.number, p.memo.Sequence}
		}
		spans, err := s.readSpans(ctx, from)
		if err != nil && !errors.Is(err, source.ErrBusy) {
			return err
		}
		for i, p := range some {
			if err != nil {
				s.lockedOut(p)
			} else {
				s.takeSpan(p, spans[i])
			}
		}
	}
	return nil
}

func (s *Source) takeSpan(p *poll, found span) {
	p.head = found.last
	if p.memo.Sequence != 0 && found.first != p.memo.Sequence {
		p.fault = p.memo.gone()
		return
	}
	if seen, _ := p.frontier.reach(); p.chosen || p.head < seen {
		s.forget(p.capture.ID)
		p.frontier = s.frontierOf(p.capture.ID)
		if !p.memo.Unsettled {
			p.frontier.settle(p.at)
		}
	}
	if p.chosen {
		p.memo.Excused = p.head
	}
	p.frontier.see(p.head)
}

func (s *Source) followPolicies(ctx context.Context, polls []*poll) error {
	states, err := s.readPolicyStates(ctx)
	if err != nil {
		return err
	}
	for _, p := range polls {
		state, err := states.of(p.definition)
		if err != nil {
			return err
		}
		p.fault = p.memo.follow(p.definition, state)
	}
	return nil
}

// awaitTransactions advances each table's frontier past the numbers that no open transaction can own.
func (s *Source) awaitTransactions(ctx context.Context, polls []*poll) error {
	seen := map[*poll]int64{}
	for _, p := range polls {
		if newest, settled := p.frontier.reach(); newest > settled {
			seen[p] = newest
		}
	}
	var open transactions
	var unlisted error
	if len(seen) > 0 && s.cfg.HoleDelay == 0 {
		open, unlisted = s.openTransactions(ctx)
		if unlisted != nil && !errors.Is(unlisted, source.ErrUnreadable) {
			return unlisted
		}
	}
	now := time.Now()
	for p, newest := range seen {
		if unlisted == nil {
			p.frontier.advance(newest, open, now, s.cfg.HoleDelay)
		}
		_, settled := p.frontier.reach()
		startIsFinal := !p.memo.Unsettled || p.at == 0
		if settled < newest && !p.locked && startIsFinal {
			if err := s.followRun(ctx, p.table.number, p.frontier); errors.Is(err, source.ErrBusy) {
				s.lockedOut(p)
			} else if err != nil {
				return err
			}
		}
		_, settled = p.frontier.reach()
		stuckAtHole := settled < newest && settled <= p.at
		if stuckAtHole && !p.locked && !p.memo.Paused {
			p.fault = unlisted
		}
	}
	return nil
}

var errLocked = source.Errorf(source.ErrBusy, "an open transaction holds a lock on the table's changes or rows")

func (s *Source) bound(ctx context.Context, p *poll) (source.Bound, error) {
	m := p.memo
	_, settled := p.frontier.reach()
	readBlocked := p.frontier.blocker() != nil && !m.Paused
	nothingToRead := m.Unsettled || settled <= p.at
	needsHead := p.chosen || !m.Paused && nothingToRead
	switch {
	case p.fault != nil:
		return source.Bound{Fault: p.fault}, nil
	case readBlocked, p.locked && needsHead:
		return source.Bound{Fault: errLocked}, nil
	case m.Paused, m.Unsettled && settled < min(p.at, p.head):
		return source.Bound{Memo: m.text(), Doubt: p.doubt}, nil
	}
	end := max(p.at, settled)
	if m.Sequence == 0 && (m.Unsettled || end > p.at) {
		first, err := s.firstMarkers(ctx, place{p.table.number, p.at - 1}, end, 1)
		if errors.Is(err, source.ErrBusy) {
			return source.Bound{Fault: err}, nil
		} else if err != nil {
			return source.Bound{}, err
		}
		if first != nil {
			m.marker = first[0]
		}
		// Without a marker until now, a purge looks like a rollback.
		if !m.Unsettled && m.Sequence > max(p.at+1, m.Excused) {
			p.doubt = "its first changes were rolled back, or purged before they were read"
		}
	}
	m.Unsettled = false
	return source.Bound{End: positionAt(end), Memo: m.text(), Doubt: p.doubt}, nil
}
