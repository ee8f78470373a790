package selection

import (
	"slices"

	"github.com/ctcast/ctcast/internal/condition"
	"github.com/ctcast/ctcast/producer/internal/fault"
)

// Conditions returns those of InheritedWhere and Where that are set.
func (s TableSettings) Conditions() []string {
	return slices.DeleteFunc([]string{s.InheritedWhere, s.Where}, func(text string) bool { return text == "" })
}

// joinFilters sets Where to the conditions of all entries together. If the most specific
// one won, an entry for one table would publish the rows that a glob keeps back.
func (s *Settings) joinFilters(entries []entry) {
	var conditions []*condition.Condition
	for _, e := range entries {
		for _, text := range e.Conditions() {
			parsed, err := condition.Parse(text)
			if err != nil {
				s.refuse(fault.Misconfiguredf("`where` in entry %q of table-settings: %w", e.pattern, err))
				return
			}
			conditions, s.WhereEntries = append(conditions, parsed), append(s.WhereEntries, e.pattern.String())
		}
	}
	if len(conditions) > 0 {
		s.Where = condition.Join(conditions)
	}
}
