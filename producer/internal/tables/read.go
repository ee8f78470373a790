package tables

import (
	"log/slog"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/source"
)

// SetStoredRows records how many rows the table has, if the load is yet to read its first.
func (l Load) SetStoredRows(stored int64) {
	load := l.Record()
	if load.Rows == 0 && len(load.Ranges) > 0 && load.Stored != stored {
		l.t.edit().Load.Stored = stored
	}
}

// Split divides the range that reaches to the table's end at a cursor, for another worker.
func (l Load) Split(open source.Range, at string) {
	l.expect("a range was split", Reading, Backfilling)
	load := l.t.edit().Load
	i := slices.Index(load.Ranges, open)
	load.Ranges = slices.Replace(load.Ranges, i, i+1, source.Range{After: open.After, Until: at}, source.Range{After: at})
}

// PutFirst makes a range that failed the first, which every later turn reads.
func (l Load) PutFirst(failed source.Range) {
	if i := slices.Index(l.Record().Ranges, failed); i > 0 {
		ranges := l.t.edit().Load.Ranges
		copy(ranges[1:i+1], ranges[:i])
		ranges[0] = failed
	}
}

// TakeChunk moves a range past a chunk whose rows are in the batch. After the last
// chunk of the last range, the load is Checking.
func (l Load) TakeChunk(from source.Range, chunk source.Chunk) {
	l.t.require(l.t.Stream().isAtSafePosition() || l.t.IsOutbox(), "a chunk was published out of step with its changes")
	load := l.count(chunk)
	i := slices.Index(load.Ranges, from)
	if chunk.Done {
		load.Ranges = slices.Delete(load.Ranges, i, i+1)
	} else {
		load.Ranges[i].After = chunk.Next
	}
	if len(load.Ranges) == 0 {
		l.beginChecking()
	}
}

// TakeScanned is TakeChunk for a AwaitingLoad table that is read in one pass.
func (l Load) TakeScanned(chunk source.Chunk) {
	l.t.Stream().expect("a scan was published", AwaitingLoad)
	l.count(chunk)
	if chunk.Done {
		l.beginChecking()
	}
}

func (l Load) count(chunk source.Chunk) *offsets.Load {
	l.expect("rows were published", Reading, Backfilling)
	l.t.Pass().begin()
	load := l.t.edit().Load
	load.Rows += int64(chunk.Visited)
	load.Filtered = load.Filtered || chunk.Filtered
	return load
}

func (l Load) beginChecking() {
	l.EndAttempt()
	load := l.t.edit().Load
	load.Ranges, load.Unchecked = nil, true
}

// FinishCheck ends Checking, once the login is known to see every row. The table has
// some number of them by then, or zero if the source cannot count them.
//
// A filter may have come and gone between the checks. Its signs are fewer rows than
// the table had both before and after the load, or a filter on a table whose count
// has moved. Writes give the same signs, and a comparison tells which it was. Where
// none is possible the table is read again, but only once, as the count may be wrong.
func (l Load) FinishCheck(stored int64) {
	const cause = "its load may have missed rows, going by the server's count of them"
	l.expect("it passed its check", Checking)
	record := l.t.edit()
	load := record.Load
	load.Unchecked = false

	backfill := len(load.Filled) > 0
	// A backfill does not count the rows that it passes over at the table's end.
	// Nor does a reload of some rows visit the others.
	short := !backfill && load.Only == "" && load.Rows < min(load.Stored, stored)
	suspect := short || load.Filtered && load.Stored != stored
	switch {
	case !suspect, l.t.IsOutbox(): // its rows come and go, and none may be sent again
	case l.t.stream.feed.FindsRows():
		l.t.Doubt().RaiseAnew(cause)
	case load.Retries == 0:
		load.Retries++
		l.Restart("the table is read again, as " + cause)
		return
	}

	l.t.Announce(slog.LevelInfo, "table is loaded", slog.Int64("rows", load.Rows), slog.Bool("backfill", backfill))
	if !load.Partial() {
		record.Since.Loaded = record.Generation
	}
	l.t.Pass().finish()
}

// planBackfill has the rows published that have a value in columns which the topic
// lacks. If a column's name was published before, the topic may have old values where
// the table has NULL, and every row is published.
func (l Load) planBackfill(added, everPublished []string) {
	t := l.t
	// Most targets take a name in another letter case for the same column.
	nameReused := slices.ContainsFunc(added, func(name string) bool { return selection.ContainsFold(everPublished, name) })
	everyRow := nameReused || slices.ContainsFunc(added, t.stream.feed.HidesNull)
	switch {
	case len(added) == 0, l.isWholeAndUnread(), t.IsOutbox():
	case nameReused && t.plan.db.RowsLag:
		t.Doubt().Raise(offsets.DoubtStale, "a column has come back")
	case t.record.Load == nil:
		t.edit().Load = &offsets.Load{Then: added, ThenAll: everyRow}
		l.beginBackfill()
	default:
		load := t.edit().Load
		load.Then = append(load.Then, added...)
		load.ThenAll = load.ThenAll || everyRow
	}
}

// beginBackfill turns the columns that are waiting (Then) into those being read (Filled).
func (l Load) beginBackfill() {
	load := l.t.edit().Load
	l.t.Announce(slog.LevelInfo, "backfilling new columns", slog.Any("columns", load.Then))
	load.Filled = load.Then
	if load.ThenAll {
		load.Filled = nil
		load.Only, load.Except = "", ""
	}
	load.Then = nil
	load.ThenAll = false
	load.Retries = 0
	l.readFromStart()
}
