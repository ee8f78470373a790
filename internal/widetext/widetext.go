// Package widetext reads and writes UTF-16 without losing what is not valid in it.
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

// Encode returns text as little-endian UTF-16. It is the inverse of AppendDecoded,
// so a key with an unpaired surrogate finds its row again.
func Encode(text []byte) []byte {
	encoded := make([]byte, 0, 2*len(text)+2) // with room for a terminator
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if StartsWithSurrogate(text) {
			r, size = 0xD000|rune(text[1]&0x3F)<<6|rune(text[2]&0x3F), 3
		}
		if high, low := utf16.EncodeRune(r); high != utf8.RuneError {
			encoded, r = binary.LittleEndian.AppendUint16(encoded, uint16(high)), low
		}
		encoded, text = binary.LittleEndian.AppendUint16(encoded, uint16(r)), text[size:]
	}
	return encoded
}

// StartsWithSurrogate reports whether text starts with the three bytes that
// AppendDecoded writes for an unpaired surrogate.
func StartsWithSurrogate(text []byte) bool {
	return len(text) >= 3 && text[0] == 0xED && text[1]&0xE0 == 0xA0 && text[2]&0xC0 == 0x80
}
