package qlik

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// trail is what one page of a capture leaves for the next.
type trail struct {
	capture *source.Capture
	through sequence
	moves   *replicate.Moves
	// recent is nil until rows have been costly to complete.
	recent *sqlreader.RecentRows
}

// takeTrail returns the trail of the page before. After a restart it reads again what
// was published of the page's first transaction, if that may matter.
func (s *Source) takeTrail(ctx context.Context, r *pageRead, floor sequence) (*trail, error) {
	var kept *trail
	s.withWatch(r.table, func(w *watch) { kept, w.trail = w.trail, nil })
	if kept != nil && kept.capture == r.capture && kept.through == r.after {
		return kept, nil
	}
	fresh := &trail{capture: r.capture, moves: replicate.NewMoves(r.capture)}
	leaves := func(change source.Change) bool { return change.Op == source.Delete || r.movesKey(&change) }
	if r.after <= floor || !slices.ContainsFunc(r.changes, leaves) {
		return fresh, nil
	}
	from, err := s.beforeTransaction(ctx, r)
	from = max(from, floor)
	for err == nil && from < r.after {
		const rows = 1000
		earlier := pageRead{table: r.table, capture: r.capture, layout: r.layout, through: from, until: r.after}
		err = s.readPage(ctx, &earlier, rows, math.MaxInt)
		if earlier.rows == 0 {
			break
		}
		fresh.moves.Follow(earlier.changes)
		from = earlier.through
	}
	return fresh, err
}

// beforeTransaction returns a sequence that precedes the transaction of a page's first change.
func (s *Source) beforeTransaction(ctx context.Context, r *pageRead) (sequence, error) {
	first := &r.changes[0]
	if len(first.Transaction) == 0 {
		return replicate.LastSequenceOf(first.CommitTime.Add(-1)), nil
	}
	q, id := s.queryOn(r.table), r.table.transaction
	return s.findSequence(ctx, q, fmt.Sprintf("SELECT %s WHERE %s AND %s <> %s", newestRow(q), q.is("<=", r.after),
		s.db.Quote(id.Name), q.params.Operand(id.Column, source.Value{State: source.Present, Bytes: first.Transaction})))
}

// untangle rewrites a page so that no change deletes a key which another row has taken meanwhile.
func (s *Source) untangle(ctx context.Context, r *pageRead, moves *replicate.Moves) error {
	taken, doubtful := moves.Follow(r.changes)
	suspects := slices.DeleteFunc(slices.Concat(taken, doubtful), func(i int) bool { return !sqlreader.Identifies(r.layout.Key, r.changes[i].Before) })
	slices.Sort(suspects)
	var occupied []int
	for some := range slices.Chunk(suspects, keysPerStatement/2) {
		found, err := s.findOccupied(ctx, r, some, taken)
		if err != nil {
			return err
		}
		occupied = append(occupied, found...)
	}
	r.changes = sqlreader.WithoutLeaving(r.changes, occupied)
	return nil
}

// findOccupied returns those of the given places whose changes leave a key that another row still has.
func (s *Source) findOccupied(ctx context.Context, r *pageRead, places, taken []int) (occupied []int, err error) {
	var rows []source.Row
	for _, i := range places {
		rows = append(rows, r.changes[i].Before)
		if after := r.changes[i].After; after != nil && sqlreader.Identifies(r.layout.Key, after) {
			rows = append(rows, after)
		}
	}
	stored, err := s.findRows(ctx, r, rows)
	if err != nil {
		return nil, err
	}
	left, byPlace := leftKeys{page: r}, map[int]*leftKey{}
	for _, i := range places {
		byPlace[i] = left.add(&r.changes[i])
	}
	lastChange := map[string]source.Position{}
	err = s.readLater(ctx, r, rows, r.changes[places[0]].Position, func(change *source.Change) error {
		left.follow(change)
		if change.Before != nil {
			lastChange[r.keyOf(change.Before)] = change.Position
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, i := range places {
		change, key := &r.changes[i], byPlace[i]
		// The table is new enough if it has the row that moved, unless that has changed again.
		arrived := change.After == nil || r.fits(stored[r.keyOf(change.After)], change.After)
		mayLag := r.table.loaded == nil || !arrived && !change.Position.Before(lastChange[r.keyOf(change.After)])
		_, seemsTaken := slices.BinarySearch(taken, i)
		switch {
		case seemsTaken && !arrived && !key.known():
			occupied = append(occupied, i)
		case mayLag && !key.known():
			at := replicate.SequenceAt(change.Position)
			return nil, &lagError{at: at, cause: fmt.Sprintf("at change_seq %s a row leaves a key that a row like it has just taken, and the table "+
				"does not yet show whether they are one row; let the task apply its changes (Full Load and Apply Changes on)", at)}
		case key.occupied(stored[r.keyOf(change.Before)] != nil):
			occupied = append(occupied, i)
		}
	}
	return occupied, nil
}

// leftKey finds out whether a row remained at a key when another left it. At the end of
// each transaction a key has one row or none. So the first transaction that changes the
// key's number of rows shows which it was. If none does, the table shows it.
type leftKey struct {
	at          source.Position
	transaction string
	// gained is the number of rows that have come since, less those that have gone.
	gained  int
	settled bool
}

func (k *leftKey) known() bool { return k.gained != 0 }

func (k *leftKey) occupied(inTable bool) bool { return k.gained < 0 || k.gained == 0 && inTable }

// leftKeys follows some leftKey values through the later changes.
type leftKeys struct {
	page  *pageRead
	byKey map[string][]*leftKey
}

func (l *leftKeys) add(leaving *source.Change) *leftKey {
	if l.byKey == nil {
		l.byKey = map[string][]*leftKey{}
	}
	key, left := l.page.keyOf(leaving.Before), &leftKey{at: leaving.Position, transaction: string(replicate.TransactionOf(leaving))}
	l.byKey[key] = append(l.byKey[key], left)
	return left
}

func (l *leftKeys) follow(change *source.Change) {
	transaction := string(replicate.TransactionOf(change))
	count := func(image source.Row, rows int) {
		for _, k := range l.byKey[l.page.keyOf(image)] {
			if !k.at.Before(change.Position) {
				continue
			}
			k.settled = k.settled || k.gained != 0 && k.transaction != transaction
			if !k.settled {
				k.gained, k.transaction = k.gained+rows, transaction
			}
		}
	}
	moves := l.page.movesKey(change)
	if moves || change.Op == source.Delete {
		count(change.Before, -1)
	}
	if moves || change.Op == source.Create {
		count(change.After, 1)
	}
}

func (r *pageRead) movesKey(change *source.Change) bool {
	return change.Op == source.Update && change.Before != nil && !sqlreader.SameKey(r.layout.Key, change.Before, change.After)
}

func (r *pageRead) keyOf(row source.Row) string { return sqlreader.KeyText(r.layout.Key, row) }
