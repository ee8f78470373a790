package qlik

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// A census counts a whole change table and its table, to find rows that were added
// behind the position that has been read. It is taken when a process first polls the
// table, after each load, and then ever less often.

// loadCheck finds rows that Replicate's full load adds after ctcast has read the
// table. They have no change rows, so the table has more than its changes explain.
type loadCheck struct {
	// Began is in seconds since 1970, and zero if there is nothing to check.
	Began int64 `json:"began,omitempty"`
	// Head was the newest change then. Replicate holds back a table's changes while it loads it.
	Head sequence `json:"head,omitempty"`
	// Rows is what the table has at the memo's Through.
	Rows int64 `json:"rows,omitempty"`
}

// uncounted stands for the rows of a table that could not be counted before its load.
// Any later count exceeds it, and so leads to a comparison.
const uncounted = math.MinInt64 / 2

// briefly gives up on work that would keep the other tables waiting for long.
func briefly(ctx context.Context, work func(context.Context) error) (finished bool, err error) {
	const limit = 10 * time.Second
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err = work(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return false, nil
	}
	return true, err
}

func (s *Source) censusSoon(t *changeTable) {
	s.withWatch(t, func(w *watch) { w.censusDue = time.Time{} })
}

// censusIfDue takes a census if one is due. For a table that starts, it notes the count
// from before the load.
func (s *Source) censusIfDue(ctx context.Context, t *changeTable, capture *source.Capture, m memo, newest sequence, starts bool) (_ memo, doubt string, err error) {
	began, due := time.Now(), false
	s.withWatch(t, func(w *watch) { due = !began.Before(w.censusDue) })
	if !due {
		return m, "", nil
	}
	_, err = briefly(ctx, func(ctx context.Context) (err error) {
		// Hidden rows would pass for purged ones.
		if err := s.checkUnfiltered(ctx, t); err != nil {
			return err
		}
		m, err = s.recountAll(ctx, t, m)
		return err
	})
	if err == nil && m.Load.Began != 0 && t.loaded != nil {
		m.Load, doubt, err = s.checkLoad(ctx, t, m, newest, starts)
	}
	mayLag := m.Unapplied.Signs > 0 && t.loaded != nil
	if err == nil && mayLag && !starts {
		var lagDoubt string
		m.Unapplied, lagDoubt, err = s.checkApplied(ctx, t, capture, m.Unapplied)
		doubt = cmp.Or(doubt, lagDoubt)
	}
	if err != nil && !errors.Is(err, source.ErrBusy) {
		return m, "", err
	}
	s.withWatch(t, func(w *watch) {
		const timeShare = 100
		pause := min(time.Since(w.since)/idleShare, s.cfg.LateWindow)
		w.censusDue = time.Now().Add(max(pause, shortestPause, timeShare*time.Since(began)))
	})
	return m, doubt, nil
}

// recountAll fails if there are more rows than were published. If some were purged,
// it returns a memo with the new count.
func (s *Source) recountAll(ctx context.Context, t *changeTable, m memo) (memo, error) {
	if m.Floor == m.Through {
		return m, nil
	}
	q := s.queryOn(t)
	rows, err := s.countRows(ctx, q, q.between(m.Floor, m.Through))
	if err != nil {
		return m, err
	}
	if rows > m.Total {
		return m, errLate(t, m.Through)
	}
	m.Total = rows
	return m, nil
}

func (s *Source) checkLoad(ctx context.Context, t *changeTable, m memo, newest sequence, starts bool) (check loadCheck, doubt string, err error) {
	check, q := m.Load, s.queryOn(t)
	hasStatus, err := s.checkNoFullLoad(ctx)
	if err != nil {
		return check, "", err
	}
	var record sqlreader.Record
	finished, err := briefly(ctx, func(ctx context.Context) (err error) {
		record, err = s.db.QueryRow(ctx, fmt.Sprintf("SELECT (SELECT %s(*) FROM %s), %s FROM %s WHERE %s",
			s.host.count, s.qualify(t.loaded.tableName), q.growth(""), q.from, q.is(">", m.Through)), q.params)
		return sqlreader.ForTable(err, q.from)
	})
	switch {
	case errors.Is(err, source.ErrUnreadable): // a load says so itself
		return check, "", nil
	case err != nil:
		return check, "", err
	case !finished && hasStatus:
		return loadCheck{}, "", nil
	case !finished:
		return loadCheck{}, "Replicate's full load may not have ended, and the table is too large to count", nil
	}
	rows := record[0].Int() - record[1].Int()
	loadIsOver := (hasStatus || newest > check.Head) && time.Since(time.Unix(check.Began, 0)) > s.cfg.LateWindow
	switch {
	case starts:
		check.Rows = rows
	case rows > check.Rows:
		check.Rows, doubt = rows, "it may have gained rows without changes, as while Replicate's full load goes on"
	// With fewer rows the table lags, which could hide some that it gained.
	case rows == check.Rows && loadIsOver:
		check = loadCheck{}
	}
	return check, doubt, nil
}
