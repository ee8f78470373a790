package drift_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
)

// outcome is how the tables came through an event.
type outcome string

const (
	unharmed    outcome = "unharmed"
	republished outcome = "published again"
	mended      outcome = "held and mended"
)

// summary counts the events that passed, by kind and outcome.
type summary struct {
	mu     sync.Mutex
	counts map[string]map[outcome]int
}

func (s *summary) add(kind string, o outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts[kind] == nil {
		s.counts[kind] = map[outcome]int{}
	}
	s.counts[kind][o]++
}

func (s *summary) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := []string{fmt.Sprintf("event\ttimes\t%s\t%s\t%s", unharmed, republished, mended)}
	addLine := func(name string, n map[outcome]int) {
		lines = append(lines, fmt.Sprintf("%s\t%d\t%d\t%d\t%d", name, n[unharmed]+n[republished]+n[mended], n[unharmed], n[republished], n[mended]))
	}
	all := map[outcome]int{}
	for _, kind := range slices.Sorted(maps.Keys(s.counts)) {
		addLine(kind, s.counts[kind])
		for o, n := range s.counts[kind] {
			all[o] += n
		}
	}
	addLine("all", all)
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprint(table, "\n"+strings.Join(lines, "\n")) // a Builder cannot fail
	_ = table.Flush()
	return text.String()
}
