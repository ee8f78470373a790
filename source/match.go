package source

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Match is Collation.Match where the database's collation is not known.
func Match(pattern string, names []string) []int { return Collation{}.Match(pattern, names) }

// Match returns the indexes of the names, each schema.table, that a pattern
// selects. It takes the first of these readings that matches anything: the
// exact name, the same without the brackets of [schema].[table], and then each
// Fit, the closest first. No character but * is special, unless the pattern is a regular
// expression between slashes.
func (c Collation) Match(pattern string, names []string) []int {
	p := c.Pattern(pattern)
	readings := []func(name string) bool{
		func(name string) bool { return name == pattern },
		p.Spells,
		func(name string) bool { return p.Fit(name, c.Fold(name)) == FullName },
		func(name string) bool { return p.Fit(name, c.Fold(name)) != NoFit },
	}
	for _, matches := range readings {
		var found []int
		for i, name := range names {
			if matches(name) {
				found = append(found, i)
			}
		}
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// Fit says how closely a Pattern describes a table. A greater one is closer.
type Fit int

// The ways in which a Pattern can fit.
const (
	NoFit Fit = iota
	// Glob is a pattern in which * stands for any text, or a regular expression.
	Glob
	// BareName is the table's name without its schema.
	BareName
	// FullName is schema.table.
	FullName
)

// Pattern is a name, glob or /regular expression/ with which a user selects tables or columns.
type Pattern struct {
	text, plain, folded string
	// parts are the folded texts around the stars.
	parts []string
	// regexp is nil unless the text is a valid regular expression.
	regexp *regexp.Regexp
}

// Pattern reads a name, glob or regular expression. An invalid one is taken for a name or glob.
func (c Collation) Pattern(text string) Pattern {
	p := Pattern{text: text, plain: unbracket(text)}
	for part := range strings.SplitSeq(strings.TrimRight(p.plain, " "), "*") {
		p.parts = append(p.parts, c.fold(part))
	}
	p.folded = strings.Join(p.parts, "*")
	if expression := expressionOf(text); expression != "" {
		p.regexp, _ = compileWhole(expression) // CheckPattern reports the error
	}
	return p
}

// String returns the pattern as it was written.
func (p Pattern) String() string { return p.text }

// IsGlob reports whether a pattern can stand for many names: it has a *, or is a regular expression.
func IsGlob(pattern string) bool { return strings.Contains(pattern, "*") || IsRegexp(pattern) }

// IsGlob is the function of that name.
func (p Pattern) IsGlob() bool { return IsGlob(p.text) }

// Exclusions returns the patterns by which to leave tables out. Like a plain name, a glob
// without a schema also means tables of any schema. Nothing else would show that tmp_* had
// matched no table, as an exclusion need not match any.
func Exclusions(patterns []string) []string {
	all := slices.Clone(patterns)
	for _, pattern := range patterns {
		if IsGlob(pattern) && !IsRegexp(pattern) && !strings.Contains(pattern, ".") {
			all = append(all, "*."+pattern)
		}
	}
	return all
}

// Spells reports whether the pattern is exactly this schema.table, but for brackets.
func (p Pattern) Spells(name string) bool { return name == p.text || name == p.plain }

// Fit compares the pattern with one schema.table, and what Collation.Fold makes of that.
// Unlike Match, it does not depend on which other tables exist.
func (p Pattern) Fit(name, folded string) Fit {
	switch _, table, _ := strings.Cut(folded, "."); {
	case folded == p.folded, p.text != p.plain && strings.EqualFold(folded, p.text):
		return FullName
	case table == p.folded:
		return BareName
	case p.matches(name, folded):
		return Glob
	}
	return NoFit
}

// Narrower reports whether another glob fits every name that this one does, and more.
// A regular expression can be compared only with *.
func (p Pattern) Narrower(other Pattern) bool {
	if p.regexp != nil || other.regexp != nil {
		return other.folded == "*"
	}
	return other.globs(p.folded) && !p.globs(other.folded)
}

// matches reports whether the pattern is a glob or regular expression that covers a whole name.
func (p Pattern) matches(name, folded string) bool {
	if p.regexp == nil {
		return p.globs(folded)
	}
	// Beyond ASCII, a database takes more spellings for the same than Go's folding does.
	ascii := utf8.RuneCountInString(name) == len(name)
	return p.regexp.MatchString(strings.TrimRight(name, " ")) || !ascii && p.regexp.MatchString(folded)
}

func (p Pattern) globs(folded string) bool {
	if len(p.parts) < 2 {
		return false
	}
	rest, ok := strings.CutPrefix(folded, p.parts[0])
	if !ok {
		return false
	}
	last := len(p.parts) - 1
	for _, part := range p.parts[1:last] {
		_, rest, ok = strings.Cut(rest, part)
		if !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, p.parts[last])
}

// unbracket turns [a b].[c]]d] into a b.c]d.
func unbracket(name string) string {
	var plain strings.Builder
	quoted := false
	for i := 0; i < len(name); i++ {
		startsPart := i == 0 || name[i-1] == '.'
		switch {
		case !quoted && startsPart && name[i] == '[':
			quoted = true
		case quoted && strings.HasPrefix(name[i:], "]]"):
			plain.WriteByte(']')
			i++
		case quoted && name[i] == ']':
			quoted = false
		default:
			plain.WriteByte(name[i])
		}
	}
	return plain.String()
}
