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

// Follow takes the changes that follow those of the last call. It returns the places
// of the updates that leave a key which another row seems to have taken, and of the
// changes for which the rows cannot tell.
func (m *Moves) Follow(changes []source.Change) (taken, doubtful []int) {
	if len(changes) > 0 && len(changes[0].Transaction) == 0 {
		changes = slices.Clone(changes)
		for i := range changes {
			changes[i].Transaction = TransactionOf(&changes[i])
		}
	}
	all, doubtful := m.moves.Follow(changes)
	for _, i := range all {
		// A task's transformations can make a row differ from itself, and a delete is rarely a move.
		if changes[i].Op == source.Delete {
			doubtful = append(doubtful, i)
		} else {
			taken = append(taken, i)
		}
	}
	return taken, doubtful
}

// TransactionOf returns what the changes of one transaction share: its id, or
// without that header the time of its commit.
func TransactionOf(change *source.Change) []byte {
	if len(change.Transaction) > 0 {
		return change.Transaction
	}
	return []byte(SequenceAt(change.Position).Moment())
}
