package pseudonym

import (
	"crypto/md5"  //nolint:gosec // topics that Debezium began may have such hashes
	"crypto/sha1" //nolint:gosec // likewise
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/binary"
	"hash"
	"maps"
	"math"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ctcast/ctcast/source"
)

// Debezium hashes and truncates Java's strings. This file does the same with UTF-8.

// algorithms has those of Java's MessageDigest by their names, but for MD2.
func algorithms() map[string]func() hash.Hash {
	return map[string]func() hash.Hash{
		"MD5": md5.New, "SHA-1": sha1.New, "SHA-224": sha256.New224, "SHA-256": sha256.New, "SHA-384": sha512.New384,
		"SHA-512": sha512.New, "SHA-512/224": sha512.New512_224, "SHA-512/256": sha512.New512_256,
		"SHA3-224": func() hash.Hash { return sha3.New224() }, "SHA3-256": func() hash.Hash { return sha3.New256() },
		"SHA3-384": func() hash.Hash { return sha3.New384() }, "SHA3-512": func() hash.Hash { return sha3.New512() },
	}
}

// Algorithms returns the names of those that a salted hash can have.
func Algorithms() []string { return slices.Sorted(maps.Keys(algorithms())) }

// Digits returns the length of the hashes of one of the Algorithms.
func Digits(algorithm string) int { return 2 * algorithms()[algorithm]().Size() }

// appendJavaString appends what ObjectOutputStream writes for a string, which is the
// input of a hash of version 1.
func appendJavaString(dst, text []byte) []byte {
	const (
		streamHeader             = "\xac\xed\x00\x05"
		shortString, longString  = 0x74, 0x7c
		perNUL, perSurrogatePair = 1, 2
	)
	length := len(text)
	for _, b := range text {
		if b == 0 {
			length += perNUL
		} else if beginsPair(b) {
			length += perSurrogatePair
		}
	}
	dst = append(dst, streamHeader...)
	if length <= math.MaxUint16 {
		dst = binary.BigEndian.AppendUint16(append(dst, shortString), uint16(length))
	} else {
		dst = binary.BigEndian.AppendUint64(append(dst, longString), uint64(length))
	}
	return appendModifiedUTF8(dst, text)
}

// beginsPair reports whether a byte begins a character that takes two units in UTF-16.
func beginsPair(b byte) bool { return b >= 0xf0 }

// appendModifiedUTF8 writes NUL in two bytes, and each half of a surrogate pair in three.
func appendModifiedUTF8(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == 0:
			dst = append(dst, 0xc0, 0x80)
		case size == utf8.UTFMax:
			high, low := utf16.EncodeRune(r)
			for _, unit := range [...]rune{high, low} {
				dst = append(dst, 0xe0|byte(unit>>12), 0x80|byte(unit>>6&0x3f), 0x80|byte(unit&0x3f))
			}
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

// truncate counts a text's length in units of UTF-16, as Java does. Where Java would
// keep half of a character, it keeps none of it.
func truncate(kind source.Kind, value []byte, length int) []byte {
	if kind == source.Binary || len(value) <= length {
		return value[:min(len(value), length)]
	}
	units := 0
	for i, b := range value {
		if utf8.RuneStart(b) {
			units++
		}
		if beginsPair(b) {
			units++
		}
		if units > length {
			return value[:i]
		}
	}
	return value
}
