package connectorconfig

import (
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ctcast/ctcast/source"
)

// pattern is a regular expression that must match a whole name.
type pattern struct {
	text     string
	tree     *syntax.Regexp
	compiled *regexp.Regexp
}

// newPattern ignores letter case, as Debezium's lists and ctcast's patterns do.
func newPattern(text string) (pattern, error) {
	tree, err := syntax.Parse(text, syntax.Perl|syntax.DotNL)
	if err != nil {
		return pattern{}, err
	}
	compiled, err := regexp.Compile("^(?is:" + text + ")$")
	return pattern{text, concat(tree.Simplify()), compiled}, err
}

// compile returns a pattern that matches nothing if a property's text is not one.
func (c *Connector) compile(property, text string) pattern {
	p, err := newPattern(text)
	switch {
	case err != nil:
		c.fail("%s has a regular expression that is invalid, or uses lookahead or lookbehind, which ctcast does not support; "+
			"give an equivalent or the plain names with --set", shownName(property))
		p, _ = newPattern(`\b\B`)
	case hasClassOperator(text):
		c.fail("%s has a regular expression with [ or && inside [...], which ctcast would read otherwise than Java does; "+
			"give it with --set, with the characters listed in one pair of brackets", shownName(property))
	case len(text) > maxPatternBytes:
		c.fail("%s has a regular expression of over %d bytes; give it as a list of shorter ones with --set", shownName(property), maxPatternBytes)
		p, _ = newPattern(`\b\B`)
	}
	return p
}

const maxPatternBytes = 20_000

// patternToken finds quoted text and escapes, so that they are passed over, and what gives a class its structure.
var patternToken = regexp.MustCompile(`(?s)\\Q.*?\\E|\\.|\[\^?\]?|\]|&&`)

// hasClassOperator finds Java's unions and intersections, such as [a-c[x-z]] and [a-z&&[^x]].
// Go accepts them too, but takes their signs for members of the class.
func hasClassOperator(text string) bool {
	inClass := false
	for _, token := range patternToken.FindAllString(text, -1) {
		opens := token[0] == '['
		if inClass && (opens || token == "&&") {
			return true
		}
		inClass = opens || inClass && token != "]"
	}
	return false
}

// part turns a part of a property's expression into a pattern.
func (c *Connector) part(property string, tree *syntax.Regexp) pattern {
	// Patterns have the flag s anyway.
	text := strings.ReplaceAll(tree.String(), "(?s:.)", ".")
	if inner, wrapped := strings.CutPrefix(text, "(?s:"); wrapped {
		if p, err := newPattern(strings.TrimSuffix(inner, ")")); err == nil {
			return p
		}
	}
	return c.compile(property, text)
}

// split returns each way in which a pattern can match two names with a dot between them.
func (c *Connector) split(property string, p pattern) []halves {
	all := splitAtDot(p.tree)
	if len(all) > mostSplits {
		c.fail("%s has a regular expression with over %d dots; give it as a list of shorter ones with --set", shownName(property), mostSplits)
		return nil
	}
	return all
}

// after returns patterns for what may follow a prefix and a dot in a name that p matches.
func (c *Connector) after(property string, p pattern, prefix string) (rest patterns) {
	for _, h := range c.split(property, p) {
		if c.part(property, h.before).match(prefix) {
			rest = append(rest, c.part(property, h.after))
		}
	}
	return rest
}

func (p pattern) match(name string) bool { return p.compiled.MatchString(name) }

// The numbers of dots in plain names.
const (
	columnDots = 0
	tableDots  = 1
)

// plain returns the one name that a pattern stands for, or "". Users rarely escape the dot
// in schema.table, and no other character can stand there.
func (p pattern) plain(dots int) string {
	var name strings.Builder
	for _, part := range p.tree.Sub {
		switch part.Op {
		case syntax.OpLiteral:
			name.WriteString(string(part.Rune))
		case syntax.OpAnyChar:
			name.WriteByte('.')
		default:
			return ""
		}
	}
	if strings.Count(name.String(), ".") != dots {
		return ""
	}
	return name.String()
}

// spell returns a pattern as ctcast's settings have it. That is a plain name only if exactly
// one of the present names is meant, since ctcast refuses a name that does not exist.
func (p pattern) spell(dots int, present []string) string {
	matched := p.among(present)
	switch {
	case p.plain(dots) != "" && len(matched) == 1:
		return matched[0]
	case p.text == ".*":
		return "*"
	}
	return "/" + p.text + "/"
}

func (p pattern) among(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !p.match(name) })
}

var exampleTable = regexp.MustCompile(`^\w[\w-]*\.\w[\w-]*$`)

// exampleTables returns names of tables that a pattern matches, and always the same ones.
func (p pattern) exampleTables() (names []string) {
	const tries, enough = 2000, 50
	if name := p.plain(tableDots); name != "" {
		return []string{name}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := 0; i < tries && len(names) < enough; i++ {
		name := example(p.tree, random)
		if exampleTable.MatchString(name) && p.match(name) {
			names = append(names, name)
		}
	}
	return names
}

// patterns is a property's list of regular expressions.
type patterns []pattern

func (c *Connector) patterns(name string) patterns { return c.parsePatterns(name, c.get(name)) }

func (c *Connector) parsePatterns(name, list string) (all patterns) {
	const escapedComma = "\x00"
	for _, text := range splitList(strings.ReplaceAll(list, `\,`, escapedComma)) {
		text = strings.ReplaceAll(text, escapedComma, ",")
		c.checkEncoding(name, text)
		all = append(all, c.compile(name, text))
	}
	return all
}

func (all patterns) match(name string) bool {
	return slices.ContainsFunc(all, func(p pattern) bool { return p.match(name) })
}

func (all patterns) exampleTables() (names []string) {
	for _, p := range all {
		names = append(names, p.exampleTables()...)
	}
	return names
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
		if !isASCII && !c.offline && !strings.Contains(c.names, strings.ToLower(word)) {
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

// filter is a pair of an include list and an exclude list.
type filter struct{ include, exclude patterns }

func (c *Connector) filter(subject string) filter {
	return filter{c.patterns(subject + ".include.list"), c.patterns(subject + ".exclude.list")}
}

func (f filter) includes(name string) bool {
	return (len(f.include) == 0 || f.include.match(name)) && !f.exclude.match(name)
}
