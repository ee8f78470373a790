package feed

import (
	"slices"

	"github.com/ctcast/ctcast/internal/condition"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/source"
)

// bindFilter applies the setting `where`. It returns nil for a table without one.
func (f *Factory) bindFilter(whole *source.Capture, settings selection.Settings) (*source.Condition, error) {
	where := settings.Where
	if where == "" {
		return nil, nil
	}
	// A sweep cannot tell a row that has left the filter from one that was deleted, so neither may be kept.
	if slices.Contains(settings.Skip, offsets.SkipDelete) && settings.Outbox == nil {
		return nil, fault.Misconfiguredf("it has both `where` and `skip: [delete]`, so a row that stops matching would stay in its topic " +
			"as if it still matched; under table-settings, remove one of the two")
	}
	filter, err := condition.Filter(where, whole, f.db)
	if err != nil {
		return nil, fault.Misconfiguredf("`where` under table-settings, %.200q, cannot be applied: %w", where, err)
	}
	return filter, nil
}

// PinFilter stores the table's filter in its record. It holds a table that has lost a
// `where`, since a line that is missing by mistake would publish the rows that it kept back.
func (f *Feed) PinFilter(record *offsets.Table) error {
	s := &f.settings
	// One name can have two conditions, so each present one stands for only one former.
	lost := slices.Clone(record.WhereEntries)
	for _, entry := range s.WhereEntries {
		if i := slices.Index(lost, entry); i >= 0 {
			lost = slices.Delete(lost, i, i+1)
		}
	}
	if len(lost) > 0 && s.Where != record.Where && !record.AcceptSchema {
		return fault.Holdf("only its rows where %.200q were published, and table-settings no longer have a `where` that they had under %q; "+
			"undo that, or run %s to %s", record.Where, lost[0],
			fault.Command("snapshot --accept-schema", record.Name), effectOfAccepting(record, "publish the rows that now match"))
	}
	record.Where, record.WhereEntries = s.Where, s.WhereEntries
	return nil
}

// Whole returns the feed's capture with all its columns, which conditions may test.
func (f *Feed) Whole() *source.Capture { return f.whole }

// BindReload binds the condition of a reload. A sweep must test the topic's rows by it,
// so the topic must have the values of its columns.
func BindReload(where string, whole *source.Capture, db source.Database, record *offsets.Table) (*source.Condition, error) {
	return condition.Bind(where, condition.Table{Capture: whole, Database: db, Refuse: func(column string) string {
		if !slices.Contains(record.Columns, column) || slices.Contains(record.MaskedColumns(), column) {
			return "is not in the topic as it is in the table, so a sweep could not tell which of the topic's rows match"
		}
		return ""
	}})
}

// PageByFor returns the index along which to read the rows of a reload: one whose first
// column the condition bounds, or else PageBy. The condition may be nil, but PageBy may not.
func (s *Shape) PageByFor(only *source.Condition) source.Key {
	if only == nil {
		return *s.PageBy
	}
	bounding := []source.Operator{source.Equal, source.In, source.Less, source.LessOrEqual, source.Greater, source.GreaterOrEqual}
	for _, index := range slices.Concat([]source.Key{*s.PageBy}, s.Capture.Keys) {
		isBounded := slices.ContainsFunc(only.Terms(), func(term *source.Condition) bool {
			return slices.Contains(bounding, term.Operator) && term.Column.Name == index.Columns[0]
		})
		if isBounded && index.Ordered && !index.Scattered {
			return index
		}
	}
	return *s.PageBy
}
