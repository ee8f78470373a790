package replayer

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consume"
	"github.com/ctcast/ctcast/internal/target"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// tableFor returns the table to which a run of events of one schema version is
// applied. A column of theirs may since have given way to one of the same name and
// another type. So that its values neither block that one nor change its type, a log
// or a history keeps them in a column of their own, and the latest rows do without.
func (p *pass) tableFor(l *lane, events []*consume.Event, replaceInvalidText bool) (*target.Table, error) {
	table, err := p.shapes.of(l, events[0].KeyColumns, events[0].Columns, p.History)
	if err != nil {
		return nil, err
	}
	bound := l.supersededBefore(table.Mode)
	superseded := !slices.ContainsFunc(events, func(e *consume.Event) bool { return e.Source.Position >= bound })
	fitted := *table
	fitted.Columns, fitted.ReplaceInvalidText = slices.Clone(table.Columns), replaceInvalidText
	for i, former := range events[0].Columns {
		present, found := l.successorOf(former.Name, events[0].Columns)
		if !superseded || !found || slices.Contains(table.Key, i) || widensTo(table.Columns[i], present) {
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

// supersededBefore returns the position before which no event is its row's last
// word, once the load that may be under way has ended. A log has no such rows.
func (l *lane) supersededBefore(mode target.Mode) string {
	switch {
	case mode == target.Log:
		return l.Horizon()
	case l.Load != nil && len(l.Load.Filled) == 0:
		return consume.StartOf(l.Generation)
	default:
		return consume.StartOf(l.Since.Loaded)
	}
}

// successorOf returns the present column that a target may take for an earlier one.
func (l *lane) successorOf(name string, siblings []schema.Column) (source.Column, bool) {
	named := func(name string) func(schema.Column) bool {
		return func(c schema.Column) bool { return c.Name == name }
	}
	i := slices.IndexFunc(l.Columns, named(name))
	if i < 0 {
		i = slices.IndexFunc(l.Columns, func(c schema.Column) bool {
			return strings.EqualFold(c.Name, name) && !slices.ContainsFunc(siblings, named(c.Name))
		})
	}
	if i < 0 {
		return source.Column{}, false
	}
	return target.AsSQLServer(l.Connector, l.Columns[i].Column), true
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
