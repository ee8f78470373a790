package producer

import (
	"log/slog"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// backfill publishes the rows that have a value in columns that the topic lacks.
// If a column's name was published before, the topic may hold old values where
// the table has NULL, and every row is published.
func (s *session) backfill(t *table, columns []string, nameReused bool) {
	load := t.Load
	reading := load != nil && len(load.Ranges) > 0
	switch {
	case len(columns) == 0:
	case !t.feed.keyed():
		s.announce(slog.LevelWarn, t, "the table has no key, so values that new columns had before they were captured are not published",
			slog.Any("columns", columns))
	case reading && load.Rows == 0 && len(load.Filled) == 0:
		// A load that has yet to begin will read them.
	case s.db.RowsLag:
		s.announce(slog.LevelWarn, t, "the table may lag its changes, so values that new columns had before they were captured "+
			"are published only by "+command("snapshot", t.Name), slog.Any("columns", columns))
	default:
		if load == nil {
			t.Load = &offsets.Load{}
		}
		t.Load.Then, t.Load.ThenAll = append(t.Load.Then, columns...), t.Load.ThenAll || nameReused
		if !reading {
			s.beginBackfill(t)
		}
	}
}

func (s *session) beginBackfill(t *table) {
	load := t.Load
	s.announce(slog.LevelInfo, t, "backfilling new columns", slog.Any("columns", load.Then))
	if load.Filled = load.Then; load.ThenAll {
		load.Filled = nil
	}
	load.Ranges, load.Then, load.ThenAll, load.Rows = []source.Range{{}}, nil, false, 0
	t.Generation++
	s.unsettle(t)
}
