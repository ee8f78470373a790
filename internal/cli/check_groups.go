package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// fewFindings is how many findings of one kind are each shown in full.
const fewFindings = 3

// findingGroup has findings that share a level, a check and a fix, or are many and differ only in names.
type findingGroup []source.Finding

// groupFindings keeps the order in which each group first appears.
func groupFindings(findings []source.Finding) (groups []findingGroup) {
	// A finding without a remedy has it in its cause.
	fixOf := func(f source.Finding) string { return cmp.Or(f.Remedy, f.Cause) }
	kindOf := func(f source.Finding) string {
		return fmt.Sprintln(f.Level, f.Check, withoutNames(fixOf(f), f.Subject))
	}
	for _, alike := range groupBy(findings, kindOf) {
		sameFix := groupBy(alike, fixOf)
		if len(sameFix) > fewFindings {
			groups = append(groups, alike)
		} else {
			groups = append(groups, sameFix...)
		}
	}
	return groups
}

func groupBy(findings []source.Finding, keyOf func(source.Finding) string) (groups []findingGroup) {
	places := map[string]int{}
	for _, finding := range findings {
		key := keyOf(finding)
		if _, seen := places[key]; !seen {
			places[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], finding)
	}
	return groups
}

// quotedName matches a name, or a list of names, as messages and SQL write them.
var quotedName = regexp.MustCompile(`\[[^\]]*\]|"(?:[^"\\]|\\.)*"|\B'[^']*'\B|\bN'[^']*'`)

func withoutNames(text, subject string) string {
	text = quotedName.ReplaceAllString(text, "?")
	if subject == "" {
		return text
	}
	return strings.ReplaceAll(text, subject, "?")
}

func (g findingGroup) subjects() (names []string) {
	for _, finding := range g {
		if finding.Subject != "" && !slices.Contains(names, finding.Subject) {
			names = append(names, finding.Subject)
		}
	}
	return names
}

func (g findingGroup) write(text *strings.Builder) {
	first, subjects := g[0], g.subjects()
	about := first.Check
	if len(subjects) > 0 {
		about += ": " + someOf(subjects)
	}
	oneCause := !slices.ContainsFunc(g, func(f source.Finding) bool { return f.Cause != first.Cause })
	switch {
	case oneCause && (first.Level == source.LevelOK || len(subjects) == 0):
		writeWrapped(text, string(first.Level), about+": "+first.Cause)
	case oneCause:
		writeWrapped(text, string(first.Level), about)
		writeWrapped(text, "", first.Cause)
	default:
		writeWrapped(text, string(first.Level), about)
		g.writeCauses(text)
	}
	switch oneFix := !slices.ContainsFunc(g, func(f source.Finding) bool { return f.Remedy != first.Remedy }); {
	case !oneFix:
		writeWrapped(text, "", fmt.Sprintf("Fix for the first (--json has each one's): %s", first.Remedy))
	case first.Remedy != "":
		writeWrapped(text, "", "Fix: "+first.Remedy)
	}
}

// writeCauses gives one example of many causes that differ only in names.
func (g findingGroup) writeCauses(text *strings.Builder) {
	for _, alike := range groupBy(g, func(f source.Finding) string { return withoutNames(f.Cause, f.Subject) }) {
		shown := alike
		if len(alike) > fewFindings {
			shown = alike[:1]
		}
		for _, finding := range shown {
			writeWrapped(text, "", strings.TrimPrefix(finding.Subject+": "+finding.Cause, ": "))
		}
		if more := len(alike) - len(shown); more > 0 {
			writeWrapped(text, "", fmt.Sprintf("and %d more like this, with other names", more))
		}
	}
}
