package selection

import (
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// columnsNamed returns the columns that a name may mean in any of the table's
// captures, or among those that only its topic's older events have.
func (t Table) columnsNamed(name string, collation source.Collation) (found []string) {
	if t.Origin == nil {
		return nil
	}
	former := maps.Clone(t.Record.Fields)
	for i := range t.Origin.Captures {
		columns := EveryColumn(&t.Origin.Captures[i])
		found = append(found, collation.Meanings(name, columns)...)
		for _, column := range columns {
			delete(former, column)
		}
	}
	found = append(found, collation.Meanings(name, slices.Collect(maps.Keys(former)))...)
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// columns returns every name that columnsNamed can find, each once.
func (t Table) columns() []string {
	if t.Origin == nil {
		return nil
	}
	names := slices.Collect(maps.Keys(t.Record.Fields))
	for i := range t.Origin.Captures {
		names = append(names, EveryColumn(&t.Origin.Captures[i])...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// For returns the settings with the globs in Key and Columns expanded for one capture.
// The published names are all that the table's topic has ever had.
func (s Settings) For(capture *source.Capture, published map[string]string) Settings {
	s.Key = s.Collation.ExpandColumns(s.Key, source.ColumnNames(capture.Columns))
	if !slices.ContainsFunc(s.Columns, source.IsGlob) {
		return s
	}
	known := slices.AppendSeq(EveryColumn(capture), maps.Keys(published))
	available := source.ColumnNames(capture.Columns)
	for _, c := range capture.Computed {
		available = append(available, c.Name)
	}
	// A glob may match nothing yet, or columns that this capture lacks. A name may not.
	listed := slices.DeleteFunc(s.Collation.ExpandColumns(s.Columns, known), func(name string) bool {
		if slices.Contains(s.Columns, name) {
			return source.IsGlob(name) && len(s.Collation.Meanings(name, known)) == 0
		}
		return !slices.Contains(available, name)
	})
	// An empty list would publish every column, whereas the globs themselves are refused.
	if len(listed) > 0 {
		s.Columns = listed
	}
	return s
}

// EveryColumn returns the names of all columns of a capture or its table, each once.
func EveryColumn(capture *source.Capture) []string {
	names := slices.Concat(capture.Added, capture.Uncaptured)
	for _, c := range capture.Computed {
		names = append(names, c.Name)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, c := range capture.Columns {
		if !slices.Contains(capture.Dropped, c.Name) || !slices.Contains(names, c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}

// ContainsFold reports whether a name is among others in any letter case.
func ContainsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
