package qlik

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// completion gives one page's updates the values that Replicate's source did not
// log. Without them, compaction would leave only part of a row.
type completion struct {
	source *Source
	page   *pageRead
	// logsUnchanged says that some update shows a value which it did not change.
	logsUnchanged bool
	// confirmed are the keys whose rows the table shows just as they were stored, NULLs included.
	confirmed map[string]bool
	// stored are the rows of the last lookup.
	stored map[string]source.Row
	// pageMoves says that a key moves in the page, and followedMove that one does later.
	pageMoves, followedMove bool
	// readsLater says that later changes had to be read.
	readsLater bool
	// waited says that the table has had its time to show the page's hinted NULLs.
	waited bool
}

// newCompletion must see the page's moves before they are untangled.
func (s *Source) newCompletion(r *pageRead) *completion {
	c := &completion{source: s, page: r}
	s.withWatch(r.table, func(w *watch) { c.waited = r.after < w.waitedThrough })
	for i := range r.changes {
		change := &r.changes[i]
		c.pageMoves = c.pageMoves || r.movesKey(change)
		c.logsUnchanged = c.logsUnchanged || c.showsUnchanged(change)
	}
	return c
}

func (c *completion) showsUnchanged(change *source.Change) bool {
	if change.Op != source.Update {
		return false
	}
	for i, value := range change.After {
		if value.State == source.Present && !slices.Contains(change.Changed, i) && !slices.Contains(c.page.layout.Key, i) {
			return true
		}
	}
	return false
}

func (c *completion) complete(ctx context.Context, trail *trail) error {
	r := c.page
	if len(r.layout.Key) == 0 {
		return nil // the topic is never compacted
	}
	involved := c.involved()
	lost, err := sqlreader.Completion{Key: r.layout.Key, Find: c.find, Later: c.later, Recent: trail.recent}.Complete(ctx, involved)
	if err != nil {
		return err
	}
	if len(lost) > 0 {
		at := replicate.SequenceAt(involved[lost[0]].Position)
		return &lagError{at: at, cause: fmt.Sprintf("the update at change_seq %s has NULLs that may stand for values which were not logged, "+
			"and the table does not have its row as that update left it; let the task apply its changes (Full Load and Apply Changes on), "+
			"or set --qlik-whole-rows if Replicate's source logs every column", at)}
	}
	switch {
	case c.followedMove, r.overruledHints:
		// The table may not have had that move or update yet, so what it showed must not reach later pages.
		trail.recent = nil
	case c.readsLater && trail.recent == nil:
		trail.recent = &sqlreader.RecentRows{}
	}
	if trail.recent != nil {
		trail.recent.Follow(r.layout.Key, r.changes)
	}
	return nil
}

// involved returns the changes of the rows that lack values, which are often few. They
// share their rows with the page's. Any others that it returns do no harm.
func (c *completion) involved() []source.Change {
	r, seed := c.page, maphash.MakeSeed()
	hash := func(row source.Row) (sum uint64) {
		for _, at := range r.layout.Key {
			sum = 31*sum + uint64(row[at].Int) + maphash.Bytes(seed, row[at].Bytes)
		}
		return sum
	}
	keys := map[uint64]bool{}
	for i := range r.changes {
		if change := &r.changes[i]; sqlreader.Lacks(change.After) {
			keys[hash(change.After)] = true
		}
	}
	if len(keys) == 0 {
		return nil
	}
	if c.pageMoves {
		return r.changes
	}
	involved := make([]source.Change, 0, 2*len(keys))
	for i := range r.changes {
		change := &r.changes[i]
		row := change.After
		if row == nil {
			row = change.Before
		}
		if keys[hash(row)] {
			involved = append(involved, *change)
		}
	}
	return involved
}

// find leaves out the rows that lag. A row is new enough if it fits the change,
// or what later changes have made of that.
func (c *completion) find(ctx context.Context, rows []source.Row) (found []source.Row, err error) {
	r := c.page
	c.stored, err = c.source.findRows(ctx, r, rows)
	if err != nil {
		return nil, err
	}
	c.confirmed = map[string]bool{}
	unfit, versions := []source.Row(nil), map[string]source.Row{}
	for _, row := range rows {
		key := r.keyOf(row)
		switch stored := c.stored[key]; {
		case c.accepts(stored, row):
			found = append(found, stored)
			// Rows that were followed to later keys may have had one key in turn.
			c.confirmed[key] = c.logsUnchanged && !c.followedMove && onlyNullsBeyond(stored, row)
		case stored != nil:
			unfit, versions[key] = append(unfit, row), slices.Clone(row)
		}
	}
	if len(unfit) == 0 {
		return found, nil
	}
	return found, c.source.readLater(ctx, r, unfit, r.through.Position(), func(change *source.Change) error {
		if change.After == nil || change.Position.Before(r.through.Position()) {
			return nil
		}
		key := r.keyOf(change.After)
		version := versions[key]
		// A row that comes to the key has nothing of the one that was there.
		arrives := change.Op == source.Create || r.movesKey(change)
		for i := range version {
			if value := change.After[i]; arrives || value.State != source.Unavailable || sqlreader.MaySet(change, i) {
				value.Bytes = bytes.Clone(value.Bytes)
				version[i] = value
			}
		}
		if version != nil && c.accepts(c.stored[key], version) {
			found = append(found, c.stored[key])
			delete(versions, key)
		}
		if len(versions) == 0 {
			return sqlreader.ErrEnough
		}
		return nil
	})
}

// accepts reports whether an image may take its missing values from a row of the table.
func (c *completion) accepts(stored, image source.Row) bool {
	switch {
	case !c.page.fits(stored, image):
		return false
	case hasHintedNulls(stored, image):
		return true
	case c.waited:
		c.page.overruledHints = true
	}
	return c.waited
}

// onlyNullsBeyond reports whether a row is NULL wherever an image has no value.
func onlyNullsBeyond(stored, image source.Row) bool {
	for i, value := range image {
		if value.State == source.Unavailable && stored[i].State != source.Null {
			return false
		}
	}
	return true
}

// later reads the later changes of some rows. It skips the confirmed rows, whose NULLs
// are real, and so usually need not read the change table.
func (c *completion) later(ctx context.Context, rows []source.Row, after source.Position, each func(*source.Change) error) error {
	r := c.page
	rows = slices.DeleteFunc(slices.Clone(rows), func(row source.Row) bool { return c.confirmed[r.keyOf(row)] })
	if len(rows) == 0 {
		return nil
	}
	c.readsLater = true
	displaced, err := c.findDisplaced(ctx, rows, after)
	if err != nil {
		return err
	}
	return c.source.readLater(ctx, r, rows, after, func(change *source.Change) error {
		c.followedMove = c.followedMove || r.movesKey(change)
		if arrival, ok := displaced[change.Position]; ok {
			// This deletes the row that had the key, and ignores the row that has taken it.
			return each(&source.Change{Op: source.Delete, Position: arrival, Before: change.Before})
		}
		return each(change)
	})
}

// findDisplaced looks for the later changes in which a row leaves a key that another
// has just taken, as in SET id = id + 1. It maps their positions to the other's.
func (c *completion) findDisplaced(ctx context.Context, rows []source.Row, from source.Position) (map[source.Position]source.Position, error) {
	if !c.pageMoves && !c.followedMove {
		return nil, nil
	}
	type suspect struct {
		left    *leftKey
		arrival source.Position
		inTable bool
	}
	var suspects []suspect
	r, left := c.page, leftKeys{page: c.page}
	arrivals := map[string]*source.Change{}
	for _, row := range rows {
		arrivals[r.keyOf(row)] = &source.Change{}
	}
	err := c.source.readLater(ctx, r, rows, from, func(change *source.Change) error {
		left.follow(change)
		if !r.movesKey(change) {
			return nil
		}
		old, transaction := r.keyOf(change.Before), replicate.TransactionOf(change)
		if arrival := arrivals[old]; arrival != nil && bytes.Equal(arrival.Transaction, transaction) {
			suspects = append(suspects, suspect{left.add(change), arrival.Position, c.stored[old] != nil})
		}
		if arrival := arrivals[r.keyOf(change.After)]; arrival != nil {
			arrival.Position, arrival.Transaction = change.Position, transaction
		}
		return nil
	})
	displaced := map[source.Position]source.Position{}
	for _, s := range suspects {
		if s.left.occupied(s.inTable) {
			displaced[s.left.at] = s.arrival
		}
	}
	return displaced, err
}
