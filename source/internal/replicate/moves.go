package replicate

import (
	"slices"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// Moves follows one table's key changes from page to page. A statement such as
// SET id = id + 1 can move a row onto a key that another row leaves later.
type Moves struct{ moves *sqlreader.Moves }

// NewMoves follows the key of a capture, as it was narrowed for reading.
func NewMoves(capture *source.Capture) *Moves { return &Moves{sqlreader.NewMoves(capture)} }

// Untangle takes the changes that follow those of the last call, and takes out of
// them the leaving of keys that other rows have taken.
func (m *Moves) Untangle(changes []source.Change) []source.Change {
	taken, _ := m.moves.Follow(changes)
	// A task's transformations can make a row differ from itself, so every delete stands.
	taken = slices.DeleteFunc(taken, func(i int) bool { return changes[i].Op == source.Delete })
	return sqlreader.WithoutLeaving(changes, taken)
}
