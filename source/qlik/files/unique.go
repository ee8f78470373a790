package files

import (
	"context"
	"errors"

	"github.com/ctcast/ctcast/internal/keyset"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

const duplicateRemedy = "set `key` under table-settings to columns that are unique, or to [] for none"

// keyCheck is the outcome of checkUnique, which is too costly to repeat while a table is held.
type keyCheck struct {
	load    loadMark
	version string
	err     error
}

// checkUnique fails if two rows of the full load share a key that only the settings declare.
func (s *Source) checkUnique(ctx context.Context, t *table, query source.RowQuery) error {
	if !t.keyIsDeclared {
		return nil
	}
	w := s.watchOf(t)
	last := w.keyCheck.Load()
	if last != nil && last.load == t.loadMark && last.version == t.capture.Version {
		return last.err
	}
	// A key's value has a byte for each of its rows, up to two.
	counts := keyset.NewMap(func(value, change []byte) []byte { return make([]byte, min(2, len(value)+len(change))) })
	defer counts.Close()
	key := sqlreader.KeyPlaces(query.Capture)
	err := s.scanLoad(ctx, t, query, func(chunk source.Chunk) error {
		defer chunk.Release()
		for _, row := range chunk.Rows {
			if err := counts.Apply(packKey(row, key), []byte{0}); err != nil {
				return diskFault(err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	duplicate := source.Errorf(source.ErrUnreadable, "two rows of the full load in %q have the same key %q; %s", t.loadFolder, t.key, duplicateRemedy)
	err = counts.Each(func(_, rows []byte) error {
		if len(rows) > 1 {
			return duplicate
		}
		return nil
	})
	if err != nil && !errors.Is(err, duplicate) {
		return diskFault(err)
	}
	w.keyCheck.Store(&keyCheck{t.loadMark, t.capture.Version, err})
	return err
}
