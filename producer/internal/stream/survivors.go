package stream

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// survivors are the rows that the table has under the keys which some changes delete, by
// the position of that change.
//
// Without a unique index, two rows can have one key, if only within a statement that
// renumbers them. The delete of one must then not take the other out of the topic. So
// each deleted key is looked up, and a row that has it is published right after the
// delete. That row may instead have been inserted since, which does no harm: as after a
// load, the changes that follow bring the key to its last state.
type survivors map[source.Position][]source.Row

// findSurvivors may run beside the planner.
func findSurvivors(ctx context.Context, src source.Source, f *feed.Feed, mark source.Mark, changes []source.Change) (survivors, error) {
	deletes := deletesByKey(f, changes)
	if len(deletes) == 0 {
		return nil, nil
	}
	deleted := make([]source.Row, 0, len(deletes))
	for _, ofKey := range deletes {
		deleted = append(deleted, ofKey[0].Before)
	}
	rows, err := src.FindRows(ctx, source.RowQuery{Capture: &f.Capture, Mark: mark, Key: f.Index.Columns, Limit: f.Limit(source.Limit{})}, deleted)
	if errors.Is(err, source.ErrBusy) {
		// The other tables need not wait for this one's locks.
		return nil, fault.Holdf("its deleted keys cannot be looked up just now: %s; an index on %q keeps that from reading the whole table", err.Error(), f.Index.Columns)
	}
	found := survivors{}
	for _, row := range rows {
		// The server takes 'abc' and 'ABC' for one key, and Kafka for two.
		key, valid := keyOf(f, row)
		if !valid {
			continue
		}
		for _, change := range deletes[key] {
			found[change.Position] = append(found[change.Position], row)
		}
	}
	return found, err
}

// deletesByKey returns the changes that take a key from its row, unless their own
// transaction gives that key to a row again.
func deletesByKey(f *feed.Feed, changes []source.Change) map[string][]*source.Change {
	deletes := map[string][]*source.Change{}
	for i := range changes {
		change := &changes[i]
		oldKey, hadKey := keyOf(f, change.Before)
		newKey, hasKey := keyOf(f, change.After)
		if hadKey && hasKey && oldKey == newKey {
			continue
		}
		if hadKey {
			deletes[oldKey] = append(deletes[oldKey], change)
		}
		if earlier := deletes[newKey]; hasKey && earlier != nil {
			deletes[newKey] = slices.DeleteFunc(earlier, func(c *source.Change) bool { return c.Position.SameCommit(change.Position) })
		}
	}
	maps.DeleteFunc(deletes, func(_ string, ofKey []*source.Change) bool { return len(ofKey) == 0 })
	return deletes
}

// keyOf fails for no row, and for one whose change will be refused as it is written.
func keyOf(f *feed.Feed, row source.Row) (string, bool) {
	if row == nil {
		return "", false
	}
	key, err := f.Encoder.AppendKey(nil, f.KeyID, row)
	return string(key), err == nil
}

// publishSurvivor follows a change whose records are the batch's from first on. If it fails, it takes those back.
func (p *Publisher) publishSurvivor(b *commit.Batch, first int, t *tables.Table, at source.Position, rows []source.Row) error {
	if len(rows) > 1 {
		t.Announce(slog.LevelWarn, "several rows have one key although `key-uniqueness` vouches for it, and the topic has only one of them; `ctcast audit` says how to find them")
	}
	t.Settling().NoteRowAhead()
	return p.opts.Writer.WriteSurvivor(b, first, t, at, rows[0])
}
