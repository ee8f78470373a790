package connectorconfig

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ctcast/ctcast/source"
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
		c.checkEncoding(name, text)
		p.texts = append(p.texts, text)
		p.compiled = append(p.compiled, c.compile(name, "i", text))
	}
	return p
}

// patternWord finds the words of a pattern, in the characters of ISO 8859-1. It finds
// an escape by itself, so that the w of \w does not join the word after it.
var patternWord = regexp.MustCompile(`\\[[:ascii:]]|[\w\x{80}-\x{ff}]+`)

// checkEncoding fails if a pattern has a word that is not ASCII and is part of no name
// in the database. That happens when a properties file is saved as UTF-8, and a column
// that the pattern should hide would then be published. Each word is checked by
// itself, because a pattern such as (ssn|größe) still matches one of its columns.
func (c *Connector) checkEncoding(property, pattern string) {
	for _, word := range patternWord.FindAllString(pattern, -1) {
		isASCII := utf8.RuneCountInString(word) == len(word)
		if !isASCII && !strings.Contains(c.names, strings.ToLower(word)) {
			c.fail("%s has a name that is not ASCII and matches no captured table or column. A properties file is read as ISO 8859-1, "+
				"as Kafka reads it, so if this one is UTF-8, save it with a byte order mark. "+
				`If the name is right and is not captured yet, write its letters as escapes, such as \x{f6} for ö, with --set`, shownName(property))
		}
	}
}

// allNames returns, in lower case, a line for each name that a pattern may refer to.
func allNames(database string, tables []source.Table) string {
	names := []string{database}
	for _, table := range tables {
		names = append(names, table.Schema, table.Name)
		for _, capture := range table.Captures {
			names = append(names, capture.Uncaptured...)
			for _, column := range capture.Columns {
				names = append(names, column.Name)
			}
			for _, computed := range capture.Computed {
				names = append(names, computed.Name)
			}
		}
	}
	return strings.ToLower(strings.Join(names, "\n"))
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
