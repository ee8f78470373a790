package selection

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// entry is an entry of table-settings as it matches one table.
type entry struct {
	TableSettings
	pattern source.Pattern
	fit     source.Fit
	// former says that the pattern fits only a name that the table no longer has.
	former bool
	// globs has the globs of columns that have been read, for all tables of the entry.
	globs map[string]source.Pattern
}

// foldedNames are a table's present and first names, as the collation compares them.
type foldedNames struct{ present, first string }

// entriesOf returns, for each table, the entries that match it.
func (s *Selector) entriesOf(tables []Table) (entries [][]entry, warnings []string) {
	folded := make([]foldedNames, len(tables))
	for i, t := range tables {
		folded[i] = foldedNames{present: s.collation.Fold(t.Record.Name), first: s.collation.Fold(t.Record.FirstName)}
	}
	entries = make([][]entry, len(tables))
	for _, text := range slices.Sorted(maps.Keys(s.opts.TableSettings)) {
		e := entry{TableSettings: s.opts.TableSettings[text], pattern: s.collation.Pattern(text), globs: map[string]source.Pattern{}}
		exact := slices.IndexFunc(tables, func(t Table) bool { return t.Origin != nil && e.pattern.Spells(t.Record.Name) })
		var matched []Table
		for i, t := range tables {
			// A database that has both dbo.item and dbo.Item tells them apart.
			twin := exact >= 0 && t.Record.Name != tables[exact].Record.Name && folded[i].present == folded[exact].present
			e.fit, e.former = fitOf(e.pattern, t.Record, folded[i], twin)
			// A table that has its first name again gives up the entry of the name that it had meanwhile.
			givenUp := e.former && t.Record.FirstName == "" && exact >= 0 && !twin
			if e.fit != source.NoFit && !givenUp {
				entries[i], matched = append(entries[i], e), append(matched, t)
			}
		}
		warnings = append(warnings, e.unusedNames(matched, s.collation)...)
	}
	return entries, warnings
}

// fitOf keeps an entry that has once applied to a table, so that neither a rename nor
// the arrival of another table can publish what the entry hides.
func fitOf(pattern source.Pattern, record *offsets.Table, folded foldedNames, twin bool) (fit source.Fit, former bool) {
	if !twin {
		fit = pattern.Fit(record.Name, folded.present)
	}
	switch {
	case fit != source.NoFit:
		return fit, false
	case record.FirstName != "" && pattern.Fit(record.FirstName, folded.first) != source.NoFit:
		return pattern.Fit(record.FirstName, folded.first), true
	case !slices.Contains(record.Entries, pattern.String()):
		return source.NoFit, false
	case pattern.IsGlob():
		return source.Glob, true
	}
	return source.BareName, true
}

// outranks reports whether an entry is more specific than another. A present name
// outranks a former one, and any name outranks a glob. Of two globs, such as dbo.* and
// *.users, neither need outrank the other.
func (e entry) outranks(other entry) bool {
	switch {
	case e.fit == source.Glob && other.fit == source.Glob:
		return e.pattern.Narrower(other.pattern)
	case e.fit == source.Glob, other.fit == source.Glob, e.former == other.former:
		return e.fit > other.fit
	}
	return other.former
}

// columnsOf spells the names of columns to be hidden as the table does, and expands their
// globs. An entry under a glob may name columns that only some of its tables have, so those
// are left out for the others.
func (e entry) columnsOf(t Table, names []string, collation source.Collation) (columns []string) {
	for _, name := range names {
		found := e.columnsMeant(t, name, collation)
		if len(found) == 0 && !e.pattern.IsGlob() && !source.IsGlob(name) {
			found = []string{name}
		}
		columns = append(columns, found...)
	}
	return columns
}

// columnsMeant takes a text for a glob only if no column has it as its name.
func (e entry) columnsMeant(t Table, text string, collation source.Collation) []string {
	named := t.columnsNamed(text, collation)
	if len(named) > 0 || !source.IsGlob(text) {
		return named
	}
	if _, read := e.globs[text]; !read {
		e.globs[text] = collation.Pattern(text)
	}
	return collation.MatchColumns(e.globs[text], t.columns())
}

// unusedNames warns of each column that a glob hides and none of its tables has. That
// may be a typing mistake, or a precaution.
func (e entry) unusedNames(matched []Table, collation source.Collation) (warnings []string) {
	if len(matched) == 0 {
		return nil
	}
	for _, name := range slices.Concat(e.Exclude, e.MaskedColumns()) {
		if !e.pattern.IsGlob() && !source.IsGlob(name) {
			continue // it is refused
		}
		if !slices.ContainsFunc(matched, func(t Table) bool { return len(e.columnsMeant(t, name, collation)) > 0 }) {
			warnings = append(warnings, fmt.Sprintf("no table that matches %q has a column %q, so that name under table-settings hides nothing; "+
				"check its spelling", e.pattern, name))
		}
	}
	return warnings
}
