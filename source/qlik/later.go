package qlik

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// keysPerStatement keeps a statement about keys under SQL Server's limit of parameters.
const keysPerStatement = 128

// endOfTime is after every change.
func endOfTime() sequence {
	return replicate.LastSequenceOf(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
}

// readLater hands over, in order, the changes from a position's sequence on in which
// either image has the key of one of some rows. They need not have settled.
func (s *Source) readLater(ctx context.Context, page *pageRead, rows []source.Row, from source.Position, each func(*source.Change) error) error {
	r, q := pageRead{table: page.table, capture: page.capture, layout: page.layout}, s.queryOn(page.table)
	r.layout.Excused = endOfTime()
	statement := fmt.Sprintf("SELECT %[1]s FROM %[2]s T WHERE T.%[3]s IN (SELECT %[3]s FROM %[2]s WHERE %[4]s AND (%[5]s)) ORDER BY T.%[3]s",
		s.selectList(r.table, r.capture), q.from, q.sequence, q.is(">=", replicate.SequenceAt(from)), s.matchKeys(q.params, &r, rows))
	handOver := func() error {
		err := r.closeSequence()
		for i := 0; err == nil && i < len(r.changes); i++ {
			err = each(&r.changes[i])
		}
		r.changes = r.changes[:0]
		return err
	}
	err := s.db.Query(ctx, statement, q.params, func(record sqlreader.Record) error {
		digits := record[sequenceCell].Unpadded()
		if r.endsSequence(digits) {
			if err := handOver(); err != nil {
				return err
			}
		}
		return r.add(digits, record)
	})
	if err == nil {
		err = handOver()
	}
	if errors.Is(err, sqlreader.ErrEnough) {
		return nil
	}
	return sqlreader.ForTable(err, q.from)
}

// matchKeys is a condition that the keys of some rows meet. None of them has NULL.
func (s *Source) matchKeys(params *sqlreader.Params, r *pageRead, rows []source.Row) string {
	key, columns := r.layout.Key, r.capture.Columns
	matches := make([]string, len(rows))
	for i, row := range rows {
		terms := make([]string, len(key))
		for j, at := range key {
			terms[j] = params.Operand(columns[at], row[at])
			if len(key) > 1 {
				terms[j] = s.db.Quote(columns[at].Name) + " = " + terms[j]
			}
		}
		matches[i] = strings.Join(terms, " AND ")
	}
	if len(key) > 1 {
		return strings.Join(matches, " OR ")
	}
	return s.db.Quote(columns[key[0]].Name) + " IN (" + strings.Join(matches, ", ") + ")"
}

// findRows returns the table's rows that have the keys of some rows, by keyOf.
func (s *Source) findRows(ctx context.Context, r *pageRead, rows []source.Row) (map[string]source.Row, error) {
	byKey := map[string]source.Row{}
	if r.table.loaded == nil {
		return byKey, nil
	}
	found, err := s.FindRows(ctx, source.RowQuery{Capture: r.capture, Key: r.capture.Key}, rows)
	for _, row := range found {
		byKey[r.keyOf(row)] = row
	}
	return byKey, err
}

// fits reports whether a row of the table has every value that an image shows.
func (r *pageRead) fits(stored, image source.Row) bool {
	if stored == nil {
		return false
	}
	for i, value := range image {
		compared := value.State != source.Unavailable && !slices.Contains(r.capture.Dropped, r.capture.Columns[i].Name)
		if compared && !sqlreader.Equal(value, stored[i]) {
			return false
		}
	}
	return true
}

// hasHintedNulls reports whether a row of the table has the NULLs that an update has
// probably set. If it lacks them, either the table lags or the hints are wrong.
func hasHintedNulls(stored, image source.Row) bool {
	var wantsSome, hasSome bool
	for i, value := range image {
		isNull := stored[i].State == source.Null
		switch sqlreader.HintOf(value) {
		case sqlreader.ProbablyNull:
			if !isNull {
				return false
			}
		case sqlreader.SomeNull:
			wantsSome, hasSome = true, hasSome || isNull
		default:
		}
	}
	return hasSome || !wantsSome
}

// patience is how long the table may lag before anything but a wait comes of it.
func (s *Source) patience() time.Duration {
	const settleIntervals = 12
	return max(settleIntervals*s.cfg.Settle, shortestPause)
}

// lagError says that a change cannot be published until the table has caught up with it.
type lagError struct {
	at    sequence
	cause string
}

func (e *lagError) Error() string { return e.cause }

// awaitTable turns a lag at the table's next change into a wait, and after a while into a hold.
// Before it holds, the page gets one more try in which the table need not have the hinted NULLs.
func (s *Source) awaitTable(ctx context.Context, r *pageRead, lag *lagError) error {
	t := r.table
	truncated, err := s.lastTruncation(ctx, t, lag.at)
	if err != nil {
		return err
	}
	blind, err := s.lastBlindMove(ctx, t, r.capture, lag.at)
	if err != nil {
		return err
	}
	if truncated != "" || blind != "" {
		return source.Errorf(source.ErrMissed, "the row of change_seq %s cannot be found, as the table was truncated "+
			"or a key changed without a before image at change_seq %s", lag.at, max(truncated, blind))
	}
	kind := source.ErrBusy
	s.withWatch(t, func(w *watch) {
		if w.lagsAt != lag.at {
			w.lagsAt, w.lagsSince = lag.at, time.Now()
		}
		waited := time.Since(w.lagsSince) > s.patience()
		if t.loaded == nil || waited && lag.at <= w.waitedThrough {
			kind = source.ErrUnreadable
		} else if waited {
			w.waitedThrough = r.until
		}
	})
	return source.Errorf(kind, "%s", lag.cause)
}
