package sqlserver

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func TestUTF16ComesBackExactlyAndIsValidOnlyIfItWas(t *testing.T) {
	alphabet := []uint16{0, 'a', 0x7F, 0xE9, 0x6F22, 0xD7FF, 0xD83D, 0xDE00, 0xFFFD}
	r := rand.New(rand.NewPCG(5, 6))
	for range 5000 {
		var units []uint16
		var stored []byte
		for range r.IntN(6) {
			units = append(units, alphabet[r.IntN(len(alphabet))])
			stored = binary.LittleEndian.AppendUint16(stored, units[len(units)-1])
		}
		text := fromUTF16(slices.Clone(stored))
		if back := toUTF16(text); !bytes.Equal(back, stored) {
			t.Fatalf("%x came back as %x", stored, back)
		}
		decoded := utf16.Decode(units)
		if valid := slices.Equal(utf16.Encode(decoded), units); valid != utf8.Valid(text) || valid && string(text) != string(decoded) {
			t.Fatalf("%x became %q", stored, text)
		}
	}
}

func TestLatin1KeepsItsUnassignedBytes(t *testing.T) {
	if got, want := string(fromLatin1([]byte("a\x80\x81\x9d\xe9"))), "a€\u0081\u009dé"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
