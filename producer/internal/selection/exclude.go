package selection

import (
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// Excludes reports whether --exclude-tables has a name. The answer does not depend on
// which other tables exist, so the arrival of one cannot publish another.
func (s *Selector) Excludes(name string) bool {
	return slices.ContainsFunc(s.excluded, func(pattern source.Pattern) bool { return s.fits(pattern, name) })
}

func (s *Selector) fits(pattern source.Pattern, name string) bool {
	return pattern.Fit(name, s.collation.Fold(name)) != source.NoFit
}

// exclude deselects the tables that --exclude-tables has, by their present or first name.
func (s *Selector) exclude(tables []Table, result *Result) {
	isSelected := func(m Match) bool { return m.Selected }
	hadSome := slices.ContainsFunc(result.Matches, isSelected)
	for i, t := range tables {
		if s.Excludes(t.Record.Name) || t.Record.FirstName != "" && s.Excludes(t.Record.FirstName) {
			result.Matches[i].Selected = false
		}
	}
	if hadSome && !slices.ContainsFunc(result.Matches, isSelected) {
		result.Warnings = append(result.Warnings, "--exclude-tables leaves no table to publish")
	}
}

// IdleExclusions warns of each plain name in --exclude-tables that is none of the given
// ones. That is no error, as an excluded table may be dropped at any time.
func (s *Selector) IdleExclusions(names []string) (warnings []string) {
	for _, pattern := range s.excluded {
		if !pattern.IsGlob() && !slices.ContainsFunc(names, func(name string) bool { return s.fits(pattern, name) }) {
			warnings = append(warnings, fmt.Sprintf("%q in --exclude-tables matches no captured table, so it leaves nothing out; check its spelling", pattern))
		}
	}
	return warnings
}
