package source

import "strings"

// Match is Collation.Match where the database's collation is not known.
func Match(pattern string, names []string) []int { return Collation{}.Match(pattern, names) }

// Match returns the indexes of the names, each schema.table, that a pattern
// selects. It takes the first of these readings that matches anything: the
// exact name, the same without the brackets of [schema].[table], and then each
// Fit, the closest first. No character but * is special.
func (c Collation) Match(pattern string, names []string) []int {
	p := c.Pattern(pattern)
	readings := []func(name string) bool{
		func(name string) bool { return name == pattern },
		p.Spells,
		func(name string) bool { return p.Fit(c.Fold(name)) == FullName },
		func(name string) bool { return p.Fit(c.Fold(name)) != NoFit },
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
	// Glob is a pattern in which * stands for any text.
	Glob
	// BareName is the table's name without its schema.
	BareName
	// FullName is schema.table.
	FullName
)

// Pattern is a name or glob with which a user selects tables.
type Pattern struct {
	text, plain, folded string
	// parts are the folded texts around the stars.
	parts []string
}

// Pattern reads a name or glob.
func (c Collation) Pattern(text string) Pattern {
	p := Pattern{text: text, plain: unbracket(text)}
	for part := range strings.SplitSeq(strings.TrimRight(p.plain, " "), "*") {
		p.parts = append(p.parts, c.fold(part))
	}
	p.folded = strings.Join(p.parts, "*")
	return p
}

// String returns the pattern as it was written.
func (p Pattern) String() string { return p.text }

// IsGlob reports whether the pattern has a *.
func (p Pattern) IsGlob() bool { return len(p.parts) > 1 }

// Spells reports whether the pattern is exactly this schema.table, but for brackets.
func (p Pattern) Spells(name string) bool { return name == p.text || name == p.plain }

// Fit compares the pattern with one schema.table that Collation.Fold has folded. Unlike
// Match, it does not depend on which other tables exist.
func (p Pattern) Fit(folded string) Fit {
	switch _, table, _ := strings.Cut(folded, "."); {
	case folded == p.folded, p.text != p.plain && strings.EqualFold(folded, p.text):
		return FullName
	case table == p.folded:
		return BareName
	case p.globs(folded):
		return Glob
	}
	return NoFit
}

// Narrower reports whether another glob fits every name that this one does, and more.
func (p Pattern) Narrower(other Pattern) bool { return other.globs(p.folded) && !p.globs(other.folded) }

func (p Pattern) globs(folded string) bool {
	if !p.IsGlob() {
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
