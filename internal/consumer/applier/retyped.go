package applier

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// tableFor returns the table to which a run of events of one schema version is applied.
//
// One of their columns may since have been replaced by one of the same name and an
// incompatible type. The old values must neither be refused by the new column nor
// change its type. So a log or a history keeps them in a column of their own, and
// Latest mode writes NULL, which a later event replaces.
func (b *batch) tableFor(r *replica, events []*topicreader.Event) (*target.Table, error) {
	table, err := b.shapes.of(r, events[0].KeyColumns, events[0].Columns, b.options.History)
	if err != nil {
		return nil, err
	}
	limit := r.supersededBefore(table.Mode)
	superseded := !slices.ContainsFunc(events, func(e *topicreader.Event) bool { return e.Source.Position >= limit })
	fitted := *table
	fitted.Columns = slices.Clone(table.Columns)
	fitted.ReplaceInvalidText = b.options.ReplaceInvalidText
	for i, former := range events[0].Columns {
		present, found := r.successorOf(former.Name, events[0].Columns)
		retyped := found && !slices.Contains(table.Key, i) && !widensTo(table.Columns[i], present)
		if !superseded || !retyped {
			continue
		}
		if table.Mode != target.Latest {
			fitted.Columns[i].Name = target.Substitute(former.Name + " " + former.SQLType)
			continue
		}
		present.Name = table.Columns[i].Name
		fitted.Columns[i] = present
		for _, event := range events {
			event.Row()[i] = source.Value{}
		}
	}
	return &fitted, nil
}

// supersededBefore returns the position before which every event is followed by a newer
// one of its row, once any load under way has ended. A log keeps the old values anyway,
// so there it covers all that has been published.
func (r *replica) supersededBefore(mode target.Mode) string {
	switch {
	case mode == target.Log:
		return r.PublishedLimit()
	case r.Load != nil && !r.Load.Partial():
		return topicreader.StartOf(r.Generation)
	default:
		return topicreader.StartOf(r.Since.Loaded)
	}
}

// successorOf returns the current column that a target may treat as an earlier one: that
// of the same name, or else one whose name differs only in letter case.
func (r *replica) successorOf(name string, siblings []schema.Column) (source.Column, bool) {
	named := func(name string) func(schema.Column) bool {
		return func(c schema.Column) bool { return c.Name == name }
	}
	i := slices.IndexFunc(r.Columns, named(name))
	if i < 0 {
		i = slices.IndexFunc(r.Columns, func(c schema.Column) bool {
			return strings.EqualFold(c.Name, name) && !slices.ContainsFunc(siblings, named(c.Name))
		})
	}
	if i < 0 {
		return source.Column{}, false
	}
	return target.AsSQLServer(r.Connector, r.Columns[i].Column), true
}

// widensTo reports whether every target can widen the present column to hold the former's values.
func widensTo(former, present source.Column) bool {
	const mostDigits = 38
	formerWhole, formerExact := wholeDigits(former)
	presentWhole, presentExact := wholeDigits(present)
	formerType, _, _ := strings.Cut(former.SQLType, "(")
	presentType, _, _ := strings.Cut(present.SQLType, "(")
	both := func(types ...string) bool {
		return slices.Contains(types, formerType) && slices.Contains(types, presentType)
	}
	switch {
	case formerExact && presentExact:
		return max(formerWhole, presentWhole)+max(former.Scale, present.Scale) <= mostDigits
	case presentType == "datetime2":
		return both("date", "smalldatetime", "datetime", "datetime2")
	default:
		return formerType == presentType || both("real", "float") || both("smalldatetime", "datetime") ||
			both("char", "varchar", "text", "nchar", "nvarchar", "ntext") || both("binary", "varbinary", "image")
	}
}

// wholeDigits returns the most digits before the point, if the column is an exact number.
func wholeDigits(column source.Column) (digits int, exact bool) {
	const int32Digits, int64Digits = 10, 19
	switch column.Kind {
	case source.Int32:
		return int32Digits, true
	case source.Int64:
		return int64Digits, true
	default:
		return column.Precision - column.Scale, column.Kind == source.Decimal
	}
}
