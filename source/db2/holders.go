package db2

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// A row takes a key, and then a row that looks the same leaves it. Either they are one
// row, and the key is free; or one statement has moved both, and the key is taken.
// The log does not say which. So the rows that hold the key are counted backwards, from
// the table as it is now and through all changes since.

// holders counts, by sqlreader.KeyText, the rows that have some keys at one position.
// Within a statement that can be two.
type holders map[string]int

// keysOf returns the key that a change leaves and the one that it takes. Either may be "".
func keysOf(key []int, change *source.Change) (left, taken string) {
	if change.Op == source.Update && (change.Before == nil || sqlreader.SameKey(key, change.Before, change.After)) {
		return "", ""
	}
	if change.Before != nil {
		left = sqlreader.KeyText(key, change.Before)
	}
	if change.After != nil {
		taken = sqlreader.KeyText(key, change.After)
	}
	return left, taken
}

// follow moves the counts past some changes. It returns those of the doubtful ones
// that leave a key which another row still holds.
func (h holders) follow(key []int, changes []source.Change, doubtful []int) (stillHeld []int) {
	if len(h) == 0 {
		return nil
	}
	for i := range changes {
		left, taken := keysOf(key, &changes[i])
		if _, counted := h[taken]; counted {
			h[taken]++
		}
		if _, counted := h[left]; !counted {
			continue
		}
		h[left]--
		if _, inDoubt := slices.BinarySearch(doubtful, i); inDoubt && h[left] > 0 {
			stillHeld = append(stillHeld, i)
		}
	}
	return stillHeld
}

// countHolders counts, as of a page's beginning, the rows under each key that the page's
// doubtful changes leave and that the table has now. It reuses the known counts if they
// suffice.
func (w *window) countHolders(ctx context.Context, c *capture, from source.Cursor, limit source.Limit, page *source.Page, doubtful []int, known holders) (holders, error) {
	key := sqlreader.KeyPlaces(from.Capture)
	left := make([]source.Row, len(doubtful))
	for i, at := range doubtful {
		left[i] = page.Changes[at].Before
	}
	unknown := func(text string) bool {
		_, counted := known[text]
		return !counted
	}
	if !slices.ContainsFunc(left, func(row source.Row) bool { return unknown(sqlreader.KeyText(key, row)) }) {
		return known, nil
	}
	count := &census{key: key, open: map[string]*tally{}, counted: holders{}}
	if err := w.addPresent(ctx, from.Capture, left, count); err != nil || !slices.ContainsFunc(slices.Collect(maps.Keys(count.open)), unknown) {
		return known, err
	}
	if err := w.addRestOfCommit(ctx, c, source.Cursor{Capture: from.Capture, After: page.Through}, limit, count); err != nil {
		return nil, err
	}
	if err := w.scan(ctx, c, from, w.synchpoint, limit, count.follow); err != nil {
		return nil, err
	}
	count.endCommit()
	if len(count.open) == 0 {
		return count.counted, nil
	}
	// The table may have shown commits that Capture has yet to reach.
	fence, err := w.awaitCapture(ctx)
	if err != nil {
		return nil, err
	}
	from.After = w.synchpoint.end()
	if err := w.scan(ctx, c, from, commitOf(fence), limit, count.follow); err != nil {
		return nil, err
	}
	return count.finish(), nil
}

// addPresent adds to a census the keys of the given rows, if the table has them now.
func (w *window) addPresent(ctx context.Context, narrowed *source.Capture, rows []source.Row, count *census) error {
	present, err := w.source.FindKeys(ctx, source.RowQuery{Capture: narrowed, Mark: w.mark, Key: narrowed.Key}, rows)
	for _, row := range present {
		count.open[sqlreader.KeyText(count.key, row)] = &tally{most: 2}
	}
	return err
}

// addRestOfCommit adds the keys that later pages will ask about, so that each page need
// not wait for Capture again.
func (w *window) addRestOfCommit(ctx context.Context, c *capture, from source.Cursor, limit source.Limit, count *census) error {
	const mostKeys = 100_000
	return w.scan(ctx, c, from, commitOf(from.After), limit, func(changes []source.Change) error {
		if len(count.open) >= mostKeys {
			return sqlreader.ErrEnough
		}
		var rows []source.Row
		for i := range changes {
			if left, _ := keysOf(count.key, &changes[i]); left != "" {
				rows = append(rows, changes[i].Before)
			}
		}
		return w.addPresent(ctx, from.Capture, rows, count)
	})
}

func (w *window) awaitCapture(ctx context.Context) (source.Position, error) {
	bounded, cancel := context.WithTimeout(ctx, w.patience())
	defer cancel()
	fence, err := w.source.Fence(bounded)
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		err = source.Errorf(source.ErrBusy, "rows have moved onto each other's keys, and ctcast cannot tell which keys are free until the Capture program has caught up")
	}
	return fence, err
}

// census finds how many rows held some keys at a position, from the changes after
// it. Each of the keys was seen in the table at some later time.
type census struct {
	key     []int
	open    map[string]*tally
	counted holders
	// touched are the open keys that the commit of the last change has changed.
	touched []string
	last    source.Position
}

// tally has the bounds on a key's count, and the rows that it has gained since.
type tally struct {
	least, most, gained int
	touched             bool
}

// follow takes the next changes, and returns sqlreader.ErrEnough once all keys are counted.
func (c *census) follow(changes []source.Change) error {
	for i := range changes {
		if !changes[i].Position.SameCommit(c.last) {
			c.endCommit()
		}
		c.last = changes[i].Position
		left, taken := keysOf(c.key, &changes[i])
		c.gain(left, -1)
		c.gain(taken, 1)
	}
	if len(c.open) == 0 {
		return sqlreader.ErrEnough
	}
	return nil
}

// gain narrows a key's bounds, given that its count of rows is never negative.
func (c *census) gain(key string, rows int) {
	if t := c.open[key]; t != nil {
		if !t.touched {
			t.touched, c.touched = true, append(c.touched, key)
		}
		t.gained += rows
		t.least = max(t.least, -t.gained)
	}
}

// endCommit narrows the bounds, given that no key has more than one row after a commit.
func (c *census) endCommit() {
	for _, key := range c.touched {
		t := c.open[key]
		t.touched, t.most = false, min(t.most, 1-t.gained)
		if t.least >= t.most {
			c.counted[key] = t.least
			delete(c.open, key)
		}
	}
	c.touched = c.touched[:0]
}

// finish must be called after every commit that the table can have shown. A key that is
// still open had the same count after each of them, so that count is the one row that
// was seen.
func (c *census) finish() holders {
	c.endCommit()
	for key, t := range c.open {
		c.counted[key] = 1 - t.gained
	}
	return c.counted
}
