package producer

import (
	"maps"
	"slices"
)

func (p *pipeline) unmatchedPatterns(found survey) []string {
	patterns := slices.Concat(p.cfg.Tables, slices.Sorted(maps.Keys(p.cfg.TableSettings)))
	if len(p.cfg.Tables) == 0 {
		patterns = append(patterns, "*")
	}
	return slices.DeleteFunc(patterns, func(pattern string) bool { return len(p.db.Collation().Match(pattern, found.names)) > 0 })
}
