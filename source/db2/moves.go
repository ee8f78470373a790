package db2

import (
	"context"
	"slices"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// moves are those of a commit from its beginning up to a position.
type moves struct {
	*sqlreader.Moves
	narrowed *source.Capture
	through  source.Position
}

// untangle takes out of a page the leaving of keys that other rows have taken.
func (w *window) untangle(ctx context.Context, c *capture, from source.Cursor, limit source.Limit, page *source.Page) error {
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
	if len(doubtful) > 0 {
		// The table settles it. If the key has changed hands again since, those changes follow.
		left := make([]source.Row, len(doubtful))
		for i, at := range doubtful {
			left[i] = page.Changes[at].Before
		}
		query := source.RowQuery{Capture: from.Capture, Mark: w.mark, Key: from.Capture.Keys[0].Columns}
		present, err := w.source.FindKeys(ctx, query, left)
		if err != nil {
			return err
		}
		taken = append(taken, m.Among(present, page.Changes, doubtful)...)
	}
	page.Changes = sqlreader.WithoutLeaving(page.Changes, taken)
	if m.through = page.Through; m.through.InsideCommit() && (whole || !m.through.SameCommit(from.After)) {
		c.moves.Store(m)
	}
	return nil
}

// followBeginning reads again what a commit has before a cursor, as after a restart.
func (w *window) followBeginning(ctx context.Context, c *capture, until source.Cursor, limit source.Limit, m *moves) error {
	commit, from := *w, until
	commit.end, from.After = commitOf(until.After), source.NewPosition(until.After.Commit(), make([]byte, sequenceBytes))
	for from.After.Before(until.After) {
		page, err := commit.readPage(ctx, c, from, limit)
		if err != nil {
			return sqlreader.ForTable(err, w.source.quoted(c.changes))
		}
		m.Follow(slices.DeleteFunc(page.Changes, func(change source.Change) bool { return until.After.Before(change.Position) }))
		from.After = page.Through
	}
	return nil
}
