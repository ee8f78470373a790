package selection

import (
	"cmp"

	"github.com/ctcast/ctcast/internal/condition"
	"github.com/ctcast/ctcast/producer/internal/fault"
)

// joinFilters sets Where to the conditions of all entries together. If the most specific
// one won, an entry for one table would publish the rows that a glob keeps back.
func (s *Settings) joinFilters(entries []entry) {
	var conditions []*condition.Condition
	for _, e := range entries {
		if e.Where == "" {
			continue
		}
		parsed, err := condition.Parse(e.Where)
		if err != nil {
			s.Conflict = cmp.Or(s.Conflict, fault.Misconfiguredf("`where` in entry %q of table-settings: %w", e.pattern, err))
			return
		}
		conditions, s.WhereEntries = append(conditions, parsed), append(s.WhereEntries, e.pattern.String())
	}
	if len(conditions) > 0 {
		s.Where = condition.Join(conditions)
	}
}
