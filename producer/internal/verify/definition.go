package verify

import (
	"context"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// definitions finds the changes of a table's definition that can change its rows without change rows.
func definitions(_ context.Context, chosen []tables.Choice) (map[*tables.Table]error, error) {
	causes := map[*tables.Table]error{}
	for _, c := range chosen {
		t, record := c.Table, c.Table.Record()
		was := record.Definition
		if was != nil && was.Version == c.Capture.Version && slices.Equal(was.Storage, c.Capture.Storage) {
			continue
		}
		t.SetDefinition(definitionOf(c))
		switch {
		case record.Columns == nil:
			// Nothing has been published that could be out of date.
		case was == nil:
			doubtUnrecordedTypes(c)
			doubtKey(c)
		default:
			doubtKey(c)
			if !slices.Equal(was.Storage, c.Capture.Storage) {
				t.Doubt().RaiseAnew("a partition was rebuilt, or switched with another table's")
			}
			// A new type, collation or capture can move rows across a filter, even if it keeps their values.
			if record.Where != "" {
				t.Doubt().RaiseAnew("it has a filter, and its definition has changed")
			}
			causes[t] = checkTypes(c, was)
		}
	}
	return causes, nil
}

func definitionOf(c tables.Choice) *offsets.Definition {
	d := &offsets.Definition{Version: c.Capture.Version, Types: make(map[string]source.Type, len(c.Capture.Columns)), Storage: c.Capture.Storage}
	for _, column := range c.Capture.Columns {
		d.Types[column.Name] = c.Capture.TypeOf(column)
	}
	for _, retyping := range retypingsOf(c.Table) {
		d.Retyped = source.Later(d.Retyped, retyping.At)
	}
	return d
}

// retypingsOf takes those of all captures, as a new one knows none from before its start.
func retypingsOf(t *tables.Table) (all []source.Retyping) {
	captures := t.Origin().Captures
	for i := range captures {
		all = append(all, captures[i].Retypings...)
	}
	return all
}

// checkTypes compares a published column's recorded type with each that it has had since.
func checkTypes(c tables.Choice, was *offsets.Definition) error {
	since := slices.DeleteFunc(retypingsOf(c.Table), func(r source.Retyping) bool { return !was.Retyped.Before(r.At) })
	for _, column := range c.Capture.Columns {
		since = append(since, source.Retyping{Column: column.Name, To: c.Capture.TypeOf(column)})
	}
	for _, r := range since {
		from, known := was.Types[r.Column]
		if known && !r.To.KeepsValuesOf(from) && isPublished(c, r.Column) {
			return source.Errorf(source.ErrStale, "column %q was changed from %s to %s, which may have changed its values", r.Column, from, r.To)
		}
	}
	return nil
}

func isPublished(c tables.Choice, column string) bool {
	return slices.Contains(c.Table.Record().Columns, column) && !slices.Contains(c.Capture.Dropped, column)
}

// doubtUnrecordedTypes judges a published table whose earlier types are not on record.
func doubtUnrecordedTypes(c tables.Choice) {
	for _, r := range retypingsOf(c.Table) {
		if c.Table.Position().Before(r.At) && isPublished(c, r.Column) {
			c.Table.Doubt().Raise(offsets.DoubtRows, "a column's type was changed")
		}
	}
}

// doubtKey allows for a unique index that was dropped and made again between two
// listings, which leaves no trace but a new version.
func doubtKey(c tables.Choice) {
	record := c.Table.Record()
	key := feed.KeyNames(record.UniqueKey())
	hasIndex := len(feed.IndexesOver(c.Capture, key)) > 0
	switch {
	case len(key) == 0, record.VouchedKey && !hasIndex:
	case !hasIndex:
		c.Table.Doubt().Raise(offsets.DoubtRows, "its key is no longer unique")
	case !feed.Protected(c.Capture, key):
		c.Table.Doubt().RaiseKey()
	}
}
