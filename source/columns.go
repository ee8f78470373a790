package source

import "slices"

// ExpandColumns replaces each glob or regular expression in a list of names by the columns
// that it matches, in their order. It leaves one as it is if it matches none, or if a
// column has that very name.
func (c Collation) ExpandColumns(names, columns []string) []string {
	if !slices.ContainsFunc(names, IsGlob) {
		return names
	}
	var expanded []string
	for _, name := range names {
		isName := !IsGlob(name) || slices.ContainsFunc(columns, func(column string) bool { return c.Fold(column) == c.Fold(name) })
		var matched []string
		if !isName {
			matched = c.MatchColumns(c.Pattern(name), columns)
		}
		if len(matched) == 0 {
			expanded = append(expanded, name)
		}
		for _, column := range matched {
			listed := slices.ContainsFunc(names, func(other string) bool { return c.Fold(other) == c.Fold(column) })
			if !listed && !slices.Contains(expanded, column) {
				expanded = append(expanded, column)
			}
		}
	}
	return expanded
}

// MatchColumns returns the columns whose whole names a glob or regular expression matches.
func (c Collation) MatchColumns(pattern Pattern, columns []string) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return !pattern.matches(column, c.Fold(column)) })
}

// ColumnNames returns the names of some columns, in a new slice.
func ColumnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}
