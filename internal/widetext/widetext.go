// Package widetext reads UTF-16 without losing what is not valid in it.
package widetext

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendDecoded appends little-endian UTF-16 as UTF-8.
// It keeps an unpaired surrogate as the three bytes that UTF-8 would
// give it, so that the text stays invalid and can be sent back exactly.
func AppendDecoded(decoded, rest []byte) []byte {
	const beyondASCII = 0xFF80FF80FF80FF80
	decoded = slices.Grow(decoded, len(rest)/2)
	for len(rest) >= 2 {
		if len(rest) >= 8 && binary.LittleEndian.Uint64(rest)&beyondASCII == 0 {
			decoded, rest = append(decoded, rest[0], rest[2], rest[4], rest[6]), rest[8:]
			continue
		}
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
		rest = rest[2:]
	}
	if len(rest) == 1 {
		decoded = append(decoded, 0xFF) // half a character is invalid text too
	}
	return decoded
}
