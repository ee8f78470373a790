package sqlserver

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/ctcast/ctcast/internal/mssqlclient"
)

const (
	codePageLatin1 = 1252
	codePageUTF8   = 65001
	// maxInlineBytes is the longest value that is not a (max) type.
	maxInlineBytes = 8000
)

// selectText reads text as bytes, because the driver replaces what it cannot
// decode and gets some code pages wrong. Code pages that are not decoded here
// are converted by the server.
func selectText(c *column) (expression string, toUTF8 func([]byte) []byte) {
	expression, length := mssqlclient.QuoteName(c.name), c.length
	cast := func(sqlType string, size int) {
		expression = "CAST(" + expression + " AS " + sized(sqlType, size) + ")"
	}
	if c.systemType == typeText {
		length = unlimited
		cast("varchar", length)
	}
	narrow := c.systemType == typeChar || c.systemType == typeVarChar || c.systemType == typeText
	toUTF8 = fromUTF16
	switch {
	case narrow && c.codePage == codePageLatin1:
		toUTF8 = fromLatin1
	case narrow && c.codePage == codePageUTF8:
		toUTF8 = func(text []byte) []byte { return text }
	case narrow && length != unlimited && 2*length <= maxInlineBytes:
		cast("nvarchar", length)
		length *= 2
	case c.systemType != typeNChar && c.systemType != typeNVarChar:
		length = unlimited
		cast("nvarchar", length)
	}
	cast("varbinary", length)
	return expression, toUTF8
}

// fromLatin1 decodes code page 1252. Like the server, it takes the five
// unassigned bytes for the control characters of the same number.
func fromLatin1(text []byte) []byte {
	first := slices.IndexFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
	if first < 0 {
		return text
	}
	decoded := append(make([]byte, 0, len(text)+len(text)/4+2), text[:first]...)
	for _, b := range text[first:] {
		r := charmap.Windows1252.DecodeByte(b)
		if r == utf8.RuneError {
			r = rune(b)
		}
		decoded = utf8.AppendRune(decoded, r)
	}
	return decoded
}

// fromUTF16 keeps an unpaired surrogate as the three bytes that UTF-8 would
// give it, so that the text stays invalid and can be sent back exactly.
func fromUTF16(text []byte) []byte {
	ascii := 0
	for ; 2*ascii+1 < len(text) && text[2*ascii] < utf8.RuneSelf && text[2*ascii+1] == 0; ascii++ {
		text[ascii] = text[2*ascii]
	}
	rest := text[2*ascii:]
	if len(rest) == 0 {
		return text[:ascii]
	}
	decoded := append(make([]byte, 0, ascii+len(rest)*3/2), text[:ascii]...)
	for ; len(rest) >= 2; rest = rest[2:] {
		r := rune(binary.LittleEndian.Uint16(rest))
		if utf16.IsSurrogate(r) && len(rest) >= 4 {
			if pair := utf16.DecodeRune(r, rune(binary.LittleEndian.Uint16(rest[2:]))); pair != utf8.RuneError {
				r, rest = pair, rest[2:]
			}
		}
		if utf16.IsSurrogate(r) {
			decoded = append(decoded, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
		} else {
			decoded = utf8.AppendRune(decoded, r)
		}
	}
	if len(rest) == 1 {
		decoded = append(decoded, 0xFF) // half a character is invalid text too
	}
	return decoded
}

// toUTF16 is the inverse of fromUTF16.
func toUTF16(text []byte) []byte {
	encoded := make([]byte, 0, 2*len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if size == 1 && text[0] == 0xED && len(text) >= 3 {
			r, size = 0xD000|rune(text[1]&0x3F)<<6|rune(text[2]&0x3F), 3
		}
		if high, low := utf16.EncodeRune(r); high != utf8.RuneError {
			encoded, r = binary.LittleEndian.AppendUint16(encoded, uint16(high)), low
		}
		encoded, text = binary.LittleEndian.AppendUint16(encoded, uint16(r)), text[size:]
	}
	return encoded
}
