package sqltype

import (
	"bytes"
	"cmp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// textOrder compares stored text under a collation.
//
// Windows rules compare letters first, then accents, then case, and only then
// the hyphens and apostrophes that they skipped. Legacy SQL collations use
// those rules for Unicode, but give every varchar character a weight.
type textOrder struct {
	*Collation
	wide bool
}

func orderOf(t Type) textOrder { return textOrder{t.Collation.orDefault(), t.Kind.IsUnicode()} }

func (o textOrder) legacy() bool { return o.sortID != 0 && !o.wide }

func (o textOrder) blank() string {
	if o.wide {
		return NChar.blank()
	}
	return Char.blank()
}

func (o textOrder) compare(a, b string) int {
	if a == b {
		return 0
	}
	if o.has(binaryOrder | binary2Order) {
		return o.compareBinary(a, b)
	}
	if c := o.compareLeadingASCII(a, b); c != 0 {
		return c
	}
	var bufferA, bufferB [256]byte
	return bytes.Compare(o.appendKey(bufferA[:0], a), o.appendKey(bufferB[:0], b))
}

// compareBinary compares by code unit, as if the shorter side had more
// blanks. The older _BIN order does so for the first unit, then goes by bytes.
func (o textOrder) compareBinary(a, b string) int {
	if !o.wide {
		return comparePadded(a, b, ' ')
	}
	unit := func(s string, i int) rune {
		u := ' '
		if i+1 < len(s) {
			u = unitAt(s, i)
		}
		if i > 0 && o.has(binaryOrder) {
			return u>>8 | u&0xff<<8
		}
		return u
	}
	for i := 0; i < max(len(a), len(b)); i += 2 {
		if c := cmp.Compare(unit(a, i), unit(b, i)); c != 0 {
			return c
		}
	}
	return 0
}

// compareLeadingASCII decides the usual case, a first difference in plain
// letters or digits, without building keys. Zero means undecided.
func (o textOrder) compareLeadingASCII(a, b string) int {
	step := len(o.blank())
	for i := 0; i+step <= min(len(a), len(b)); i += step {
		x, y := a[i], b[i]
		if x|y >= utf8.RuneSelf || o.wide && a[i+1]|b[i+1] != 0 {
			return 0
		}
		if x == y {
			continue
		}
		if !isAlphanumeric(x) || !isAlphanumeric(y) {
			return 0
		}
		return cmp.Compare(x|0x20, y|0x20)
	}
	return 0
}

func isAlphanumeric(c byte) bool { return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z' }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func (o textOrder) compareRunes(a, b rune) int {
	if o.has(binaryOrder | binary2Order) {
		return cmp.Compare(a, b)
	}
	var bufferA, bufferB [32]byte
	return bytes.Compare(o.appendWeights(bufferA[:0], []rune{a}), o.appendWeights(bufferB[:0], []rune{b}))
}

// appendRunes decodes raw into characters, or UTF-16 units if it is wide.
func (o textOrder) appendRunes(runes []rune, raw string) []rune {
	if o.wide {
		for i := 0; i+1 < len(raw); i += 2 {
			runes = append(runes, unitAt(raw, i))
		}
		return runes
	}
	for _, r := range o.codePage.decode(raw) {
		runes = append(runes, r)
	}
	return runes
}

// appendKey appends bytes that are the same for equal strings and, unless the
// collation is binary, sort as the strings do.
func (o textOrder) appendKey(key []byte, raw string) []byte {
	raw = trimPadding(raw, o.blank())
	if o.has(binaryOrder | binary2Order) {
		return append(key, raw...)
	}
	var buffer [64]rune
	return o.appendWeights(key, o.appendRunes(buffer[:0], raw))
}

func (o textOrder) appendWeights(key []byte, runes []rune) []byte {
	var accentBuffer, formBuffer, skippedBuffer [96]byte
	accents, forms, skipped := accentBuffer[:0], formBuffer[:0], skippedBuffer[:0]
	for _, r := range runes {
		w := o.weigh(r)
		switch {
		case w.skipped:
			skipped = append(skipped, byte(len(forms)>>8), byte(len(forms)), byte(r))
		case w.letters[0] == 0 && w.accent != 0 && len(accents) > 0:
			accents[len(accents)-1] += w.accent
		}
		for _, letter := range w.letters {
			if letter != 0 {
				key = append(key, byte(letter>>16), byte(letter>>8), byte(letter))
				accents, forms = append(accents, w.accent), append(forms, w.form)
			}
		}
	}
	key = append(key, 0, 0, 0)
	return append(append(append(key, accents...), forms...), skipped...)
}

// weight is a character's share in each level of a comparison.
type weight struct {
	// letters has two entries for a ligature and none for an ignored character.
	letters [2]rune
	accent  byte
	// form holds case, width and kana type.
	form    byte
	skipped bool
}

const (
	windowsSymbols = " \t\n\v\f\r!\"#$%&()*,./:;?@[\\]^_`{|}~+<=>"
	// Letters and digits follow all symbols.
	firstLetterWeight = 0x200000
)

func (o textOrder) weigh(r rune) weight {
	var w weight
	if r >= utf8.RuneSelf {
		r, w.form = o.foldWidthAndKana(r)
		if r, w.accent = splitAccent(r); o.has(ignoreAccent) {
			w.accent = 0
		}
	}
	lower := unicode.ToLower(r)
	// Windows rules put lower case first, legacy rules upper case.
	if !o.has(ignoreCase) && (lower != r) != o.legacy() {
		w.form |= 1
	}
	switch {
	case lower == 'ß' && !o.legacy():
		w.letters = [2]rune{firstLetterWeight + 's', firstLetterWeight + 's'}
	case lower == 'æ' && !o.legacy():
		w.letters = [2]rune{firstLetterWeight + 'a', firstLetterWeight + 'e'}
	case unicode.IsLetter(r) || unicode.IsDigit(r):
		w.letters[0] = firstLetterWeight + lower
	case o.legacy():
		w.letters[0] = 1 + r
	default:
		w.letters[0], w.skipped = o.weighSymbol(r)
	}
	return w
}

func (o textOrder) weighSymbol(r rune) (letter rune, skipped bool) {
	switch {
	case r == 0 || isCombining(r):
		return 0, false
	case utf16.IsSurrogate(r) && o.version == 0:
		// Unversioned collations have no weights for these: all emoji are equal.
		return 0, false
	case r >= utf8.RuneSelf:
		return r, false
	}
	at := strings.IndexByte(windowsSymbols, byte(r))
	return rune(at + 1), at < 0
}

func (o textOrder) foldWidthAndKana(r rune) (folded rune, form byte) {
	var ignored bool
	switch {
	case r >= '！' && r <= '～':
		r, form, ignored = r-'！'+'!', 2, o.has(ignoreWidth)
	case r >= 'ァ' && r <= 'ヶ':
		r, form, ignored = r-'ァ'+'ぁ', 4, o.has(ignoreKana)
	}
	if ignored {
		return r, 0
	}
	return r, form
}

func isCombining(r rune) bool { return r >= 0x300 && r <= 0x36f }

// splitAccent returns a character without its accents, and their weight.
func splitAccent(r rune) (base rune, accent byte) {
	if r < 0xc0 || r >= 0x2000 {
		return r, 0
	}
	parts := []rune(norm.NFD.String(string(r)))
	for _, mark := range parts {
		if isCombining(mark) {
			accent += byte(mark-0x300) + 1
		}
	}
	if accent == 0 {
		return r, 0
	}
	return parts[0], accent
}
