package connectorconfig

import (
	"regexp"
	"slices"
	"strings"
)

// patterns is a property's list of regular expressions. Each must match a whole
// name, in any letter case.
type patterns struct {
	texts    []string
	compiled []*regexp.Regexp
}

func (c *Connector) patterns(name string) patterns { return c.parsePatterns(name, c.get(name)) }

func (c *Connector) parsePatterns(name, list string) patterns {
	const escapedComma = "\x00"
	var p patterns
	for _, text := range splitList(strings.ReplaceAll(list, `\,`, escapedComma)) {
		text = strings.ReplaceAll(text, escapedComma, ",")
		p.texts = append(p.texts, text)
		p.compiled = append(p.compiled, c.compile(name, "i", text))
	}
	return p
}

// compile returns an expression that matches nothing if text is not one.
func (c *Connector) compile(name, flags, text string) *regexp.Regexp {
	compiled, err := regexp.Compile("^(?" + flags + ":" + text + ")$")
	if err != nil {
		c.fail("%s has a regular expression that is invalid, or uses lookahead or lookbehind, which ctcast does not support; "+
			"give an equivalent or the plain names with --set", shownName(name))
		return regexp.MustCompile(`\b\B`)
	}
	return compiled
}

func (p patterns) given() bool { return len(p.texts) > 0 }

func (p patterns) match(name string) bool {
	return slices.ContainsFunc(p.compiled, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
}

// mayMatchUnder reports whether some name that starts with prefix might match.
// In doubt it says yes.
func (p patterns) mayMatchUnder(prefix string) bool {
	return slices.ContainsFunc(p.texts, func(text string) bool {
		literal := strings.TrimPrefix(strings.ReplaceAll(text, `\.`, "."), "^")
		if special := strings.IndexAny(literal, `\[({*+?$`); special >= 0 {
			literal = literal[:max(0, special-1)] // a quantifier applies to what precedes it
		}
		wanted, have := []rune(strings.ToLower(literal)), []rune(strings.ToLower(prefix))
		for i := range min(len(wanted), len(have)) {
			if wanted[i] != '.' && wanted[i] != have[i] {
				return strings.Contains(text, "|")
			}
		}
		return true
	})
}

// filter is a pair of an include list and an exclude list.
type filter struct{ include, exclude patterns }

func (c *Connector) filter(subject string) filter {
	return filter{c.patterns(subject + ".include.list"), c.patterns(subject + ".exclude.list")}
}

func (f filter) given() bool { return f.include.given() || f.exclude.given() }

func (f filter) includes(name string) bool {
	return (!f.include.given() || f.include.match(name)) && !f.exclude.match(name)
}
