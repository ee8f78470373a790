package tables

import (
	"errors"
	"log/slog"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/source"
)

// followFilter brings a topic to the filter of a new feed, if the former record had another.
//
// The stream goes on under the new filter, so each row that changes from here on is
// right. Of the others, a load adds those that only the new filter has, and a sweep
// deletes those that only the old one had. An outbox's filter applies only to its next messages.
func (l Load) followFilter(was *offsets.Table) {
	t, f := l.t, l.t.stream.feed
	hasEvents := was.ValueSchemaID != 0 || was.Seam != nil
	if was.Where == t.record.Where || !hasEvents || t.IsOutbox() {
		return
	}
	load := wholeTable(true)
	neverLoaded := t.plan.opts.SkipSnapshot && t.record.Base == nil
	switch {
	case t.record.Load != nil:
		// That load was bringing rows of the former filter, so the topic may lack any of them.
	case neverLoaded && !f.IdentifiesRows():
		return // its topic is a log of changes, which no load may replace
	case !f.FindsRows():
		// Such a sweep deletes every key that the load has not published.
	case was.Where == "", neverLoaded:
		load.Ranges = nil
	case f.SkipsSomeUpdates():
		// Such an update can bring a row into the former filter, and the topic would still lack it.
	default:
		load.Except = was.Where
	}
	t.Announce(slog.LevelInfo, "the table's filter has changed, so its topic is brought to the new one", slog.String("where", t.record.Where))
	l.beginAnew(load)
}

// beginAnew gives the table a load in a new generation, while its changes go on.
func (l Load) beginAnew(load *offsets.Load) {
	l.t.newGeneration()
	load.Generation = l.t.record.Generation
	l.replace(load)
}

// reloadEffect loads and sweeps only the rows that match a condition.
func reloadEffect(t *Table, where string) (effect, error) {
	record, capture := &t.record, t.Captures().InUse()
	switch {
	case t.IsOutbox():
		return nil, errors.New("it is an outbox, whose consumers would take each row for a new message; have the application insert those rows again")
	case record.Load != nil, record.Unstarted, record.ValueSchemaID == 0:
		return nil, errors.New("it has a load or repair under way, or has yet to start; ask again once `ctcast offsets show` says that it is streaming")
	case record.Lost, capture == nil, t.Stream().heldForGap():
		return nil, errors.New("changes of any of its rows may be missing; leave out --where")
	case capture.Fault != nil:
		return nil, capture.Fault
	}
	if _, err := feed.BindReload(where, capture, t.plan.db, record); err != nil {
		return nil, err
	}
	indexes := feed.IndexesOver(capture, feed.KeyNames(record.UniqueKey()))
	findsRows := record.VouchedKey || slices.ContainsFunc(indexes, func(index source.Key) bool { return index.Ordered })
	if !findsRows {
		return nil, errors.New("it has no key by which its rows could replace those in its topic; leave out --where")
	}
	load := wholeTable(true)
	load.Only = where
	return func() { t.Load().beginAnew(load) }, nil
}
