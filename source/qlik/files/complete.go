package files

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// maxKnownBytes bounds the rows that are kept for all tables together.
const maxKnownBytes = 32 << 20

// knownRows has a table's present rows, from which updates get the values that were not
// logged. Without those, compaction would leave a topic with only a part of each row.
// They also tell which row leaves a key, where two that look alike have it in turn.
type knownRows struct {
	key  []int
	rows map[string][]byte
	// displaced are the rows of one transaction whose keys others took before they left them.
	displaced   map[string][]byte
	transaction []byte
	// bytes is this table's share of total.
	bytes   int64
	total   *atomic.Int64
	scratch []byte
}

// Why a table's rows are not known.
var (
	errTooManyRows = errors.New("the tables are too large to keep their rows in memory")
	errNoHistory   = errors.New("the earlier files that would tell are not all there")
)

// complete gives the updates of a page that begins at a point all their values, and
// takes out of it the leaving of keys that other rows have taken.
func (c *changeStream) complete(ctx context.Context, changes []source.Change, from point) ([]source.Change, error) {
	if len(sqlreader.KeyPlaces(c.capture)) == 0 {
		return changes, nil
	}
	var taken, doubtful []int
	partial := slices.ContainsFunc(changes, lacksValues)
	if !partial {
		taken, doubtful = c.moves.Follow(changes)
	}
	if c.known == nil && c.unknowable == nil && (partial || len(doubtful) > 0) {
		moves, err := c.recall(ctx, from)
		if err != nil {
			return nil, err
		}
		if partial && moves != nil {
			c.moves = moves // it has followed whole rows
		}
	}
	var displaced []int
	for i := 0; c.known != nil && i < len(changes); i++ {
		wasDisplaced, err := c.known.apply(&changes[i])
		if wasDisplaced {
			displaced = append(displaced, i)
		}
		if err != nil {
			c.forget(err)
		}
	}
	if partial && c.unknowable != nil {
		return nil, source.Errorf(source.ErrUnreadable, "an update has a NULL that may only mean that the value was not logged, and %v; "+
			"make Replicate's source log every column, and set --qlik-whole-rows", c.unknowable)
	}
	if partial {
		taken, doubtful = c.moves.Follow(changes)
	}
	for _, i := range doubtful {
		if _, found := slices.BinarySearch(displaced, i); found {
			taken = append(taken, i)
		}
	}
	return sqlreader.WithoutLeaving(changes, taken), nil
}

func (c *changeStream) forget(cause error) {
	c.known.release()
	c.known, c.unknowable = nil, cause
}

func lacksValues(change source.Change) bool {
	return slices.ContainsFunc(change.After, func(v source.Value) bool { return v.State == source.Unavailable })
}

// recall reads the table from its full load up to a point, and returns its moves there.
// It sets known, or else unknowable.
func (c *changeStream) recall(ctx context.Context, until point) (*replicate.Moves, error) {
	s, limit := c.source, source.Limit{Rows: 1000, Bytes: 1 << 20}
	if err := s.checkHistory(ctx, c.table, c.memo); errors.Is(err, source.ErrUnreadable) {
		c.unknowable = errNoHistory
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	earlier := s.newChangeStream(c.capture, point{file: beforeFiles})
	defer earlier.close()
	earlier.table = c.table
	earlier.known = &knownRows{key: sqlreader.KeyPlaces(c.capture), rows: map[string][]byte{}, displaced: map[string][]byte{}, total: &s.knownBytes}
	err := s.scanLoad(ctx, c.table, source.RowQuery{Capture: c.capture, Limit: limit}, func(chunk source.Chunk) error {
		for _, row := range chunk.Rows {
			if _, err := earlier.known.apply(&source.Change{After: row}); err != nil {
				earlier.forget(err)
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = s.replay(ctx, earlier, until, limit, func([]source.Change) error { return earlier.unknowable })
	}
	switch {
	case earlier.unknowable != nil:
		c.unknowable = earlier.unknowable
		return nil, nil
	case err != nil:
		return nil, err
	}
	c.known, earlier.known = earlier.known, nil
	return earlier.moves, nil
}

var errUnloggedOrNull = errors.New("its change_mask does not tell whether it replaces the row's value")

// apply completes a change from the row that it finds, and notes the row that it leaves.
// It reports whether the row leaves a key that another has taken.
func (k *knownRows) apply(change *source.Change) (displaced bool, err error) {
	if change.Before != nil || len(k.displaced) > 0 {
		k.enter(replicate.TransactionOf(change))
	}
	var was []byte
	if change.Before != nil {
		key := string(packKey(change.Before, k.key))
		leaves := change.After == nil || !sqlreader.SameKey(k.key, change.Before, change.After)
		// The row that leaves a key is the one that had it first.
		was, displaced = k.displaced[key], leaves && k.displaced[key] != nil
		if displaced {
			delete(k.displaced, key)
		} else {
			was = k.take(key)
		}
	}
	if change.After == nil {
		return displaced, nil
	}
	key := string(packKey(change.After, k.key))
	holder := k.take(key)
	if was == nil {
		was = holder // the full load may have the change already
	} else if holder != nil {
		k.displaced[key] = holder
	}
	if was != nil && lacksValues(*change) {
		if err := fill(change, unpack(was)); err != nil {
			return displaced, err
		}
	}
	k.scratch = pack(k.scratch[:0], change.After...)
	k.rows[key] = bytes.Clone(k.scratch)
	if k.grow(key, k.scratch, 1) > maxKnownBytes {
		return displaced, errTooManyRows
	}
	return displaced, nil
}

func (k *knownRows) enter(transaction []byte) {
	if !bytes.Equal(transaction, k.transaction) {
		k.transaction = transaction
		clear(k.displaced)
	}
}

func fill(change *source.Change, was source.Row) error {
	for i := range change.After {
		if change.After[i].State != source.Unavailable {
			continue
		}
		if was[i].State == source.Present && slices.Contains(change.Changed, i) {
			return errUnloggedOrNull
		}
		change.After[i] = was[i]
		if change.Before != nil && change.Before[i].State == source.Unavailable {
			change.Before[i] = was[i]
		}
	}
	return nil
}

// take removes a key's row.
func (k *knownRows) take(key string) []byte {
	row := k.rows[key]
	if row != nil {
		delete(k.rows, key)
		k.grow(key, row, -1)
	}
	return row
}

// grow accounts for a row that comes or goes, and returns the size of all tables' rows.
func (k *knownRows) grow(key string, row []byte, sign int64) int64 {
	const entryBytes = 96
	size := sign * int64(len(key)+len(row)+entryBytes)
	k.bytes += size
	return k.total.Add(size)
}

func (k *knownRows) release() {
	if k != nil {
		k.total.Add(-k.bytes)
	}
}
