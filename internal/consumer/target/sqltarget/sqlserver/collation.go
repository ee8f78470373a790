package sqlserver

import (
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// collation decides, among other things, the code page of char and varchar.
type collation struct {
	name     string
	codePage int
}

// bytes returns the length of text in the code page. The server checks whether the
// code page has the characters at all, since only it knows its own tables.
func (c collation) bytes(text []byte) int {
	const japanese, utf8CodePage = 932, 65001
	switch c.codePage {
	case utf8CodePage:
		return len(text)
	case japanese, 936, 949, 950:
		length := 0
		for _, r := range string(text) {
			halfWidthKana := c.codePage == japanese && r >= '｡' && r <= 'ﾟ'
			euro := c.codePage == 936 && r == '€'
			length++
			if r > utf8.RuneSelf && !halfWidthKana && !euro {
				length++
			}
		}
		return length
	}
	return utf8.RuneCount(text)
}

// allowsOldLOBs reports whether text and ntext can have the collation, which
// they cannot if it knows supplementary characters.
func (c collation) allowsOldLOBs() bool {
	return !strings.Contains(c.name, "_SC") && !strings.Contains(c.name, "_UTF8") && !strings.Contains(c.name, "_140_")
}

func utf16Units(text []byte) int {
	units := 0
	for _, r := range string(text) {
		units += utf16.RuneLen(r)
	}
	return units
}

// Likeness treats doubtful names as the same, which costs only a longer name. Every
// collation ignores trailing blanks. Most ignore width and the kind of kana, and the
// older ones ignore every supplementary character.
func (d *dialect) Likeness(name string) string {
	name = strings.TrimRight(name, " ")
	if strings.Contains(d.collation.name, "_BIN") {
		return name
	}
	if d.ignoresCase {
		name = cases.Fold().String(name)
	}
	ignoresAccents := strings.Contains(d.collation.name, "_AI")
	return strings.Map(func(r rune) rune {
		switch {
		case utf16.RuneLen(r) > 1, ignoresAccents && unicode.Is(unicode.Mn, r):
			return -1
		case 'ァ' <= r && r <= 'ヶ':
			return r - 'ァ' + 'ぁ'
		default:
			return r
		}
	}, norm.NFKD.String(name))
}
