package source

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Collation says which names of tables and columns a database may treat as the same.
// When in doubt it says that they are: it always ignores letter case, width and kana. A
// caller should therefore prefer a name that matches exactly.
type Collation struct {
	IgnoresAccents bool
}

// Collation returns how the database compares names.
func (d Database) Collation() Collation { return Collation{IgnoresAccents: d.IgnoresAccents} }

// Fold returns a text that is equal for names that may be the same.
func (c Collation) Fold(name string) string { return c.fold(strings.TrimRight(name, " ")) }

// Meanings returns the column that is spelt exactly as a name is, or else all that
// the database may take for that name.
func (c Collation) Meanings(name string, columns []string) []string {
	if slices.Contains(columns, name) {
		return []string{name}
	}
	folded := c.Fold(name)
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return c.Fold(column) != folded })
}

func (c Collation) fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	// Turkish pairs İ with i and I with ı, and other languages I with i.
	text = strings.NewReplacer("İ", "i", "ı", "i").Replace(norm.NFKC.String(text))
	var folded strings.Builder
	for _, r := range norm.NFD.String(cases.Fold().String(text)) {
		folded.WriteString(c.foldRune(r))
	}
	return norm.NFC.String(folded.String())
}

func (c Collation) foldRune(r rune) string {
	// Unicode does not take a stroke for an accent, though collations do.
	stroked := slices.Index([]rune("đħłøŧ"), r)
	switch {
	case r == 'æ':
		return "ae"
	case r == 'œ':
		return "oe"
	case r >= 'ァ' && r <= 'ヶ':
		return string(r - 'ァ' + 'ぁ')
	case unicode.Is(unicode.Cf, r), c.IgnoresAccents && unicode.Is(unicode.Mn, r):
		return ""
	case c.IgnoresAccents && stroked >= 0:
		return string("dhlot"[stroked])
	}
	return string(r)
}
