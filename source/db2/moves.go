package db2

import (
	"context"
	"errors"
	"slices"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// moves are the key changes of a commit, from its beginning up to a position.
type moves struct {
	*sqlreader.Moves
	narrowed *source.Capture
	through  source.Position
	holders  holders
}

// untangle rewrites a page so that no change deletes a key which another row has taken meanwhile.
func (w *window) untangle(ctx context.Context, c *capture, from source.Cursor, limit source.Limit, page *source.Page) error {
	if len(from.Capture.Key) == 0 {
		// Without a key, no event replaces another.
		return nil
	}
	m, whole := c.moves.Swap(nil), true
	if m == nil || m.through != from.After || m.narrowed != from.Capture {
		m, whole = &moves{Moves: sqlreader.NewMoves(from.Capture), narrowed: from.Capture}, !from.After.InsideCommit()
	}
	needsBeginning := func(change source.Change) bool { return change.Position.SameCommit(from.After) && m.Leaves(&change) }
	if !whole && slices.ContainsFunc(page.Changes, needsBeginning) {
		if err := w.followBeginning(ctx, c, from, limit, m); err != nil {
			return err
		}
		whole = true
	}
	taken, doubtful := m.Follow(page.Changes)
	key := sqlreader.KeyPlaces(from.Capture)
	recounted, err := w.countHolders(ctx, c, from, limit, page, doubtful, m.holders)
	if err != nil {
		return err
	}
	m.holders = recounted
	taken = append(taken, m.holders.follow(key, page.Changes, doubtful)...)
	page.Changes = sqlreader.WithoutLeaving(page.Changes, taken)
	m.through = page.Through
	if m.through.InsideCommit() && (whole || !m.through.SameCommit(from.After)) {
		c.moves.Store(m)
	}
	return nil
}

// followBeginning reads again what a commit has before a cursor, as after a restart.
func (w *window) followBeginning(ctx context.Context, c *capture, until source.Cursor, limit source.Limit, m *moves) error {
	from := source.Cursor{Capture: until.Capture, After: source.NewPosition(until.After.Commit(), make([]byte, sequenceBytes))}
	return w.scan(ctx, c, from, commitOf(until.After), limit, func(changes []source.Change) error {
		before := slices.DeleteFunc(changes, func(change source.Change) bool { return until.After.Before(change.Position) })
		m.Follow(before)
		if len(before) < len(changes) {
			return sqlreader.ErrEnough
		}
		return nil
	})
}

// scan hands over pages up to the end of a commit, which may lie beyond the window,
// or until it is answered with sqlreader.ErrEnough.
func (w *window) scan(ctx context.Context, c *capture, from source.Cursor, end sequence, limit source.Limit, each func([]source.Change) error) error {
	stretch := *w
	stretch.end, from.Until = end, source.Position{}
	for from.After.Before(end.end()) {
		page, err := stretch.readPage(ctx, c, from, limit)
		if err != nil {
			return sqlreader.ForTable(err, w.source.quoted(c.changes))
		}
		err = each(page.Changes)
		if errors.Is(err, sqlreader.ErrEnough) {
			return nil
		}
		if err != nil {
			return err
		}
		from.After = page.Through
	}
	return nil
}
