package sqltype

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

const utf8CodePage = 65001

// codePage is the encoding of varchar data: single-byte, double-byte or, with
// neither set, UTF-8.
type codePage struct {
	number int
	single *charmap.Charmap
	double encoding.Encoding
}

func codePages() map[int]*codePage {
	pages := map[int]*codePage{utf8CodePage: {number: utf8CodePage}}
	for number, m := range map[int]*charmap.Charmap{
		437: charmap.CodePage437, 850: charmap.CodePage850, 874: charmap.Windows874,
		1250: charmap.Windows1250, 1251: charmap.Windows1251, 1252: charmap.Windows1252,
		1253: charmap.Windows1253, 1254: charmap.Windows1254, 1255: charmap.Windows1255, 1256: charmap.Windows1256,
	} {
		pages[number] = &codePage{number: number, single: m}
	}
	for number, e := range map[int]encoding.Encoding{
		932: japanese.ShiftJIS, 936: simplifiedchinese.GBK, 949: korean.EUCKR, 950: traditionalchinese.Big5,
	} {
		pages[number] = &codePage{number: number, double: e}
	}
	return pages
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// decode turns stored bytes into UTF-8.
func (p *codePage) decode(raw string) string {
	switch {
	case isASCII(raw):
		return raw
	case p.double != nil:
		// Decoders replace what they cannot read; they do not fail.
		text, _ := p.double.NewDecoder().String(raw)
		return text
	case p.single == nil:
		return strings.ToValidUTF8(raw, string(utf8.RuneError))
	}
	text := make([]byte, 0, 2*len(raw))
	for i := range len(raw) {
		text = utf8.AppendRune(text, p.decodeByte(raw[i]))
	}
	return string(text)
}

// decodeByte follows Windows in reading unassigned bytes as C1 controls.
func (p *codePage) decodeByte(b byte) rune {
	r := p.single.DecodeByte(b)
	if r == utf8.RuneError && b < 0xa0 {
		return rune(b)
	}
	return r
}

// encode turns UTF-8 into stored bytes. A character that the page lacks loses
// its accent or becomes a question mark per UTF-16 unit.
func (p *codePage) encode(text string) string {
	if p.number == utf8CodePage || isASCII(text) {
		return text
	}
	raw := make([]byte, 0, len(text))
	for _, r := range text {
		var ok bool
		if raw, ok = p.appendRune(raw, r); ok {
			continue
		}
		base, _ := splitAccent(r)
		if raw, ok = p.appendRune(raw, base); ok {
			continue
		}
		raw = append(raw, '?')
		if r > 0xffff {
			raw = append(raw, '?')
		}
	}
	return string(raw)
}

func (p *codePage) appendRune(raw []byte, r rune) ([]byte, bool) {
	if r < utf8.RuneSelf {
		return append(raw, byte(r)), true
	}
	if p.double != nil {
		encoded, err := p.double.NewEncoder().String(string(r))
		if err != nil {
			return raw, false
		}
		return append(raw, encoded...), true
	}
	if b, ok := p.single.EncodeRune(r); ok {
		return append(raw, b), true
	}
	if r < 0xa0 && p.decodeByte(byte(r)) == r {
		return append(raw, byte(r)), true
	}
	return raw, false
}

// cut shortens raw, which is longer than size, without splitting a character.
func (p *codePage) cut(raw string, size int) string {
	switch {
	case p.single != nil:
		return raw[:size]
	case p.double == nil:
		for size > 0 && !utf8.RuneStart(raw[size]) {
			size--
		}
		return raw[:size]
	}
	for end := 0; ; {
		next := end + 1
		halfWidthKana := p.number == 932 && raw[end] >= 0xa1 && raw[end] <= 0xdf
		if raw[end] > 0x80 && !halfWidthKana {
			next++
		}
		if next > size {
			return raw[:end]
		}
		end = next
	}
}
