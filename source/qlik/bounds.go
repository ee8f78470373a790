package qlik

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
)

// watch is what this process has seen of one change table.
type watch struct {
	sightings sightings
	// counted is the memo that last passed a recount, and grew when its rows were read.
	counted    memo
	grew       time.Time
	recountDue time.Time
	// moves are those of the rows of one capture that were read up to a sequence.
	moves        *replicate.Moves
	movesOf      *source.Capture
	movesThrough sequence
}

func (s *Source) withWatch(t *changeTable, use func(*watch)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watches[t.capture.ID] == nil {
		s.watches[t.capture.ID] = &watch{}
	}
	use(s.watches[t.capture.ID])
}

func (s *Source) keepWatches(catalog map[string]*changeTable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.watches, func(id string, _ *watch) bool { return catalog[id] == nil })
}

// Heads returns each change table's greatest sequence.
func (s *Source) Heads(ctx context.Context, captures []*source.Capture) ([]source.Bound, error) {
	probes, heads := make([]probe, len(captures)), make([]source.Bound, len(captures))
	for i, capture := range captures {
		probes[i] = probe{capture: capture, selection: newestRow}
	}
	if err := s.answer(ctx, probes); err != nil {
		return nil, err
	}
	for i, p := range probes {
		heads[i] = source.Bound{End: p.found.Position(), Memo: memo{Marker: p.found}.countingFrom(p.found).text(), Fault: p.fault}
	}
	return heads, nil
}

// Bounds returns the sequence that each change table had a settling interval ago.
func (s *Source) Bounds(ctx context.Context, cursors []source.Cursor) ([]source.Bound, error) {
	probes, bounds := make([]probe, len(cursors)), make([]source.Bound, len(cursors))
	for i, cursor := range cursors {
		probes[i] = probe{capture: cursor.Capture, selection: newestRow}
	}
	if err := s.answer(ctx, probes); err != nil {
		return nil, err
	}
	now := time.Now()
	for i, p := range probes {
		var m memo
		if p.fault == nil {
			m, p.fault = s.checkedMemo(ctx, p.table, cursors[i], p.found)
		}
		if p.fault != nil && !concernsTable(p.fault) {
			return nil, p.fault
		}
		if bounds[i].Fault = p.fault; p.fault != nil {
			continue
		}
		s.withWatch(p.table, func(w *watch) {
			settled := w.sightings.add(p.found, now, s.cfg.Settle)
			bounds[i] = source.Bound{End: max(settled, replicate.SequenceAt(cursors[i].After)).Position(), Memo: m.text()}
		})
	}
	return bounds, nil
}

// checkedMemo returns the memo with which a cursor goes on, unless it shows a gap.
func (s *Source) checkedMemo(ctx context.Context, t *changeTable, cursor source.Cursor, newest sequence) (m memo, err error) {
	at := replicate.SequenceAt(cursor.After)
	if cursor.Memo == "" {
		m, err = s.firstMemo(ctx, t, at)
	} else {
		m, err = parseMemo(cursor.Memo)
	}
	switch {
	case err != nil:
		return m, err
	case newest < m.Marker && cursor.Memo != "":
		return m, errRemoved(t, m.Marker)
	case m.Marker == "" && newest > m.Through:
		q := s.queryOn(t)
		m.Marker, err = s.findSequence(ctx, q, "SELECT "+firstRowAfter(m.Through)(q))
		return m, err
	case m.Through < at: // the table stopped inside a page, whose rows are not counted
		m, err = s.recount(ctx, t, m)
		return m.countingFrom(at), err
	}
	return s.recountIfDue(ctx, t, m)
}

// firstMemo passes over all up to the last truncation, which left none of it in the table.
func (s *Source) firstMemo(ctx context.Context, t *changeTable, at sequence) (memo, error) {
	q := s.queryOn(t)
	truncated, err := s.findSequence(ctx, q, fmt.Sprintf("SELECT %s WHERE %s AND %s LIKE '%c%%'",
		newestRow(q), q.is(">", at), s.db.Quote(t.operation.Name), replicate.Truncate))
	return memo{Marker: truncated}.countingFrom(max(at, truncated)), err
}

// recountIfDue counts ever less often while a table is idle.
func (s *Source) recountIfDue(ctx context.Context, t *changeTable, m memo) (memo, error) {
	const shortestPause, idleShare = time.Second, 4
	now, due := time.Now(), false
	s.withWatch(t, func(w *watch) {
		if m != w.counted {
			w.counted, w.grew = m, now
			if latest := now.Add(max(s.cfg.Settle, shortestPause)); w.recountDue.After(latest) {
				w.recountDue = latest
			}
		}
		due = !now.Before(w.recountDue)
	})
	if !due {
		return m, nil
	}
	m, err := s.recount(ctx, t, m)
	if err == nil {
		s.withWatch(t, func(w *watch) {
			w.recountDue = time.Now().Add(max(s.cfg.Settle, shortestPause, now.Sub(w.grew)/idleShare))
		})
	}
	return m, err
}

// recount fails if rows have appeared among those that were published. If some
// were purged, it returns a memo that counts afresh.
func (s *Source) recount(ctx context.Context, t *changeTable, m memo) (memo, error) {
	if m.From == m.Through {
		return m, nil
	}
	q := s.queryOn(t)
	rows, err := s.countRows(ctx, q, q.between(m.From, m.Through))
	switch {
	case err != nil:
		return m, err
	case rows > m.rows():
		return m, source.Errorf(source.ErrMissed, "change table %q got rows at or before change_seq %s after that was published; "+
			"raise --qlik-settle above the time for which Replicate's writes can be out of order", t.capture.Name, m.Through)
	case rows < m.rows():
		return m.countingFrom(m.Through), nil
	}
	return m, nil
}

func (s *Source) checkMarker(ctx context.Context, t *changeTable, m memo) error {
	if m.Marker == "" {
		return nil
	}
	q := s.queryOn(t)
	rows, err := s.countRows(ctx, q, q.is("=", m.Marker))
	if err == nil && rows == 0 {
		return errRemoved(t, m.Marker)
	}
	return err
}

func errRemoved(t *changeTable, marker sequence) error {
	return source.Errorf(source.ErrGap, "change table %q no longer has the row with change_seq %s, so later ones may be gone too: "+
		"the task was reloaded, or something other than `ctcast purge` removes its rows", t.capture.Name, marker)
}
