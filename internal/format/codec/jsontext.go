package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ctcast/ctcast/internal/format/avro"
)

const capitalDigits = "0123456789ABCDEF"

// appendJSONString escapes as Java does, and writes U+FFFD for what is not UTF-8.
func appendJSONString(dst, text []byte) (_ []byte, valid bool) {
	dst, valid = append(dst, '"'), true
	// What lies between written and i needs no escape.
	written := 0
	for i := plainRun(text); i < len(text); i += plainRun(text[i:]) {
		r, size := avro.NextRune(text[i:])
		if r >= utf8.RuneSelf && r < utf8.RuneError {
			i += size
			continue
		}
		valid = valid && (r != utf8.RuneError || utf8.Valid(text[i:i+size]))
		dst = appendJSONRune(append(dst, text[written:i]...), r)
		i, written = i+size, i+size
	}
	return append(append(dst, text[written:]...), '"'), valid
}

// plainRun counts the leading ASCII that needs no escape, many bytes at a time.
func plainRun(text []byte) (n int) {
	for ; len(text)-n >= 32; n += 32 {
		block := (*[32]byte)(text[n:])
		if specialBytes(block[:])|specialBytes(block[8:])|specialBytes(block[16:])|specialBytes(block[24:]) != 0 {
			break
		}
	}
	for ; len(text)-n >= 8; n += 8 {
		if flags := specialBytes(text[n:]); flags != 0 {
			return n + bits.TrailingZeros64(flags)/8
		}
	}
	for n < len(text) && isPlain(text[n]) {
		n++
	}
	return n
}

func isPlain(c byte) bool { return c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' }

// specialBytes looks at eight bytes, and sets the top bit of each that is not plain. A
// borrow in the subtraction can flag a plain byte, but only after one that is rightly
// flagged.
func specialBytes(text []byte) uint64 {
	const each, tops = 0x0101010101010101, 0x8080808080808080
	word := binary.LittleEndian.Uint64(text)
	return (word | (word - each*' ') | ((word ^ each*'"') - each) | ((word ^ each*'\\') - each)) & tops
}

func appendJSONRune(dst []byte, r rune) []byte {
	const controls, letters = "\"\\\b\t\n\f\r", `"\btnfr`
	switch short := strings.IndexRune(controls, r); {
	case short >= 0:
		return append(dst, '\\', letters[short])
	case r < ' ':
		return appendEscape(dst, r)
	case r > math.MaxUint16:
		high, low := utf16.EncodeRune(r)
		return appendEscape(appendEscape(dst, high), low)
	}
	return utf8.AppendRune(dst, r)
}

func appendEscape(dst []byte, unit rune) []byte {
	return append(dst, '\\', 'u', capitalDigits[unit>>12], capitalDigits[unit>>8&15], capitalDigits[unit>>4&15], capitalDigits[unit&15])
}

func jsonString(text string) string {
	quoted, _ := appendJSONString(nil, []byte(text))
	return string(quoted)
}
