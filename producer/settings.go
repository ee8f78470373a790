package producer

import (
	"maps"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// mergedSettings are the entries of table-settings that match one table.
type mergedSettings = TableSettings

// misconfiguredf makes an error that holds one table through the settings' own
// fault, rather than the table's. It also matches ErrConfig.
func misconfiguredf(format string, args ...any) error { return configError(holdf(format, args...)) }

// configure applies --tables and table-settings, and returns the names that it
// matched them against. A renamed table still answers to its first name.
func (p *pipeline) configure(tables []*table) (names, slips []string) {
	var named []*table
	for _, t := range tables {
		t.selected, t.settings = len(p.cfg.Tables) == 0, TableSettings{}
		names, named = append(names, t.Name), append(named, t)
		if t.FirstName != "" {
			names, named = append(names, t.FirstName), append(named, t)
		}
	}
	for _, pattern := range p.cfg.Tables {
		for _, i := range source.Match(pattern, names) {
			named[i].selected = true
		}
	}
	exact := map[*table]bool{}
	for _, pattern := range slices.Sorted(maps.Keys(p.cfg.TableSettings)) {
		entry := p.cfg.TableSettings[pattern]
		var matched []*table
		for _, i := range source.Match(pattern, names) {
			t := named[i]
			if earlier := t.settings; !exact[t] {
				t.settings, exact[t] = entry, pattern == t.Name
				t.settings.Exclude, t.settings.Hash = earlier.Exclude, earlier.Hash
			}
			t.settings.hideAlso(t, pattern, entry)
			matched = append(matched, t)
		}
		slips = append(slips, hidesNothing(pattern, entry, matched)...)
	}
	return names, slips
}
