package odbc

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// An unpaired surrogate has, in UTF-8, the invalid three bytes that its number
// would give. So a key that holds one finds its row again.

// appendNarrow appends UTF-16 as UTF-8.
func appendNarrow(dst, wide []byte) []byte {
	dst = slices.Grow(dst, len(wide)/2)
	for len(wide) >= 2 {
		unit := rune(binary.LittleEndian.Uint16(wide))
		wide = wide[2:]
		switch {
		case unit < utf8.RuneSelf:
			dst = append(dst, byte(unit))
		case !utf16.IsSurrogate(unit):
			dst = utf8.AppendRune(dst, unit)
		default:
			if len(wide) >= 2 {
				if pair := utf16.DecodeRune(unit, rune(binary.LittleEndian.Uint16(wide))); pair != utf8.RuneError {
					dst, wide = utf8.AppendRune(dst, pair), wide[2:]
					continue
				}
			}
			dst = append(dst, 0xed, 0x80|byte(unit>>6)&0x3f, 0x80|byte(unit)&0x3f)
		}
	}
	return dst
}

// widen returns text as UTF-16, followed by a terminator.
func widen(text string) []byte {
	wide := make([]byte, 0, 2*len(text)+2)
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if size == 1 && len(text) >= 3 && text[0] == 0xed && text[1]&0xe0 == 0xa0 && text[2]&0xc0 == 0x80 {
			r, size = 0xd000|rune(text[1]&0x3f)<<6|rune(text[2]&0x3f), 3
		}
		if r > 0xffff {
			high, low := utf16.EncodeRune(r)
			wide, r = binary.LittleEndian.AppendUint16(wide, uint16(high)), low
		}
		wide, text = binary.LittleEndian.AppendUint16(wide, uint16(r)), text[size:]
	}
	return append(wide, 0, 0)
}

// units is the length of what widen returned.
func units(wide []byte) uintptr { return uintptr(len(wide)/2 - 1) }

func terminated(text []uint16) string {
	if end := slices.Index(text, 0); end >= 0 {
		text = text[:end]
	}
	return string(utf16.Decode(text))
}
