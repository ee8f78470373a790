package db2

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// Poll opens the next window, which ends at Capture's synchpoint. Until Capture
// commits again, a poll is one statement.
func (s *Source) Poll(ctx context.Context, poll source.Poll) (source.Window, error) {
	opened, began := source.Window{End: poll.After, Mark: poll.Mark}, time.Now()
	p, err := s.confirmed(ctx, poll.Mark)
	if err != nil || !poll.After.Before(p.end()) {
		return opened, err
	}
	opened.End, opened.RoundTrip = p.end(), time.Since(began)/2
	if !poll.Until.IsZero() && poll.Until.Before(opened.End) {
		opened.End, opened.More = poll.Until, true
	}
	opened.Mark, err = s.markOf(ctx, p)
	if err != nil {
		return opened, err
	}
	w := &window{source: s, progress: p, end: commitOf(opened.End), mark: opened.Mark, firstPass: &firstPass{from: commitOf(poll.After)}}
	opened.Reader = w
	captures := make([]*capture, len(poll.Cursors))
	for i, cursor := range poll.Cursors {
		captures[i], err = s.resolve(cursor.Capture)
		if err != nil {
			return opened, err
		}
	}
	// Probe first: a table whose unread rows were pruned looks idle, and only a
	// later look at its registration tells.
	opened.Changed, err = w.probe(ctx, poll.After, captures)
	if err != nil {
		return opened, err
	}
	registrations, err := s.registrations(ctx, "", nil)
	if err != nil {
		return opened, err
	}
	// A cold start empties the CD tables too.
	p, err = s.confirmed(ctx, opened.Mark)
	if err != nil {
		return opened, err
	}
	// The window must not pass the start of a registration without noticing it.
	alike := func(a, b registration) bool { return a.definition == b.definition && a.state == b.state }
	if last := s.listing.Load(); last != nil && !maps.EqualFunc(registrations, last.registrations, alike) {
		return opened, source.Errorf(source.ErrCatalogChanged, "the registrations or their tables have changed")
	}
	present := make([]registration, len(captures))
	for i, c := range captures {
		present[i] = registrations[c.origin.tableName]
	}
	opened.Faults, err = s.findGaps(ctx, p, present, poll.Cursors)
	if err != nil {
		return opened, err
	}
	for i, r := range present {
		if opened.Faults[i] == nil && !opened.Changed[i] {
			opened.Faults[i] = r.checkIdle(poll.Cursors[i].After, w.end)
		}
	}
	return opened, nil
}

const tablesPerStatement = 100

// probe finds the tables with changes in the window, by one seek each. It does not rely
// on CD_NEW_SYNCHPOINT, which not every set-up maintains.
func (w *window) probe(ctx context.Context, after source.Position, captures []*capture) ([]bool, error) {
	comparison := ">"
	if after.InsideCommit() {
		comparison = ">="
	}
	db, changed := w.source.db, make([]bool, len(captures))
	for first := 0; first < len(captures); first += tablesPerStatement {
		params := db.Params()
		var branches []string
		for i := first; i < min(first+tablesPerStatement, len(captures)); i++ {
			branches = append(branches, fmt.Sprintf(
				`SELECT %d FROM SYSIBM.SYSDUMMY1 WHERE EXISTS (SELECT 1 FROM %s WHERE IBMSNAP_COMMITSEQ %s %s AND IBMSNAP_COMMITSEQ <= %s)`,
				i, w.source.quoted(captures[i].changes), comparison, params.Add(commitOf(after).stored(w.width)), params.Add(w.end.stored(w.width))))
		}
		err := db.Query(ctx, strings.Join(branches, "\nUNION ALL "), params, func(record sqlreader.Record) error {
			changed[record[0].Int()] = true
			return nil
		})
		if errors.Is(err, source.ErrBusy) || err != nil && !sqlreader.Temporary(err) {
			// The error does not say which table is at fault; reading each will.
			return slices.Repeat([]bool{true}, len(captures)), nil
		}
		if err != nil {
			return nil, err
		}
	}
	return changed, nil
}
