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
		found = append(found, Meanings(name, columns, collation)...)
		for _, column := range columns {
			delete(former, column)
		}
	}
	found = append(found, Meanings(name, slices.Collect(maps.Keys(former)), collation)...)
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// Meanings returns the column that is spelt exactly as a name is, or else all that
// the database may take for that name.
func Meanings(name string, columns []string, collation source.Collation) []string {
	if slices.Contains(columns, name) {
		return []string{name}
	}
	folded := collation.Fold(name)
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return collation.Fold(column) != folded })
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
