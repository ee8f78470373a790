package producer

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// backfill publishes the rows that have a value in columns that the topic lacks.
// If a column's name was published before, the topic may hold old values where
// the table has NULL, and every row is published.
func (s *session) backfill(t *table, columns []string, nameReused bool) {
	load := t.Load
	switch {
	case len(columns) == 0:
	case load != nil && len(load.Ranges) > 0 && load.Rows == 0 && len(load.Filled) == 0:
		// A load that has yet to begin will read them.
	case nameReused && s.db.RowsLag:
		s.doubt(t, offsets.DoubtStale, "a column has come back")
	case load == nil:
		t.Load = &offsets.Load{Then: columns, ThenAll: nameReused}
		s.beginBackfill(t)
	default:
		load.Then, load.ThenAll = append(load.Then, columns...), load.ThenAll || nameReused
	}
}

func (s *session) beginBackfill(t *table) {
	load := t.Load
	s.announce(slog.LevelInfo, t, "backfilling new columns", slog.Any("columns", load.Then))
	if load.Filled = load.Then; load.ThenAll {
		load.Filled = nil
	}
	load.Then, load.ThenAll, load.Retries = nil, false, 0
	s.restartLoad(t)
	s.unsettle(t)
}

// onlyProbes reports whether a load is a backfill that cannot publish single rows:
// without a key they would be there twice, and rows that lag could undo changes.
func (s *session) onlyProbes(t *table) bool {
	return len(t.Load.Filled) > 0 && (!t.feed.keyed() || s.db.RowsLag)
}

// probe has the whole table published again if a row has a value in a new column.
func (s *session) probe(t *table, rows []source.Row) {
	for _, name := range t.Load.Filled {
		i := t.feed.columnIndex(name)
		if i >= 0 && slices.ContainsFunc(rows, func(row source.Row) bool { return row[i].State != source.Null }) {
			s.doubt(t, offsets.DoubtStale, fmt.Sprintf("its new column %q has values, and its rows cannot be published one by one", name))
		}
	}
}
