package sqlserver

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ctcast/ctcast/internal/widetext"
)

func TestUTF16ComesBackExactlyAndIsValidOnlyIfItWas(t *testing.T) {
	alphabet := []uint16{0, 'a', 'b', 'c', 'd', 'e', 0x7F, 0x80, 0xE9, 0x100, 0x6F22, 0xD7FF, 0xD83D, 0xDE00, 0xFFFD}
	r := rand.New(rand.NewPCG(5, 6))
	for range 5000 {
		var units []uint16
		var stored []byte
		for range r.IntN(12) {
			units = append(units, alphabet[r.IntN(len(alphabet))])
			stored = binary.LittleEndian.AppendUint16(stored, units[len(units)-1])
		}
		text := widetext.AppendDecoded(nil, stored)
		if back := widetext.Encode(text); !bytes.Equal(back, stored) {
			t.Fatalf("%x came back as %x", stored, back)
		}
		decoded := utf16.Decode(units)
		if valid := slices.Equal(utf16.Encode(decoded), units); valid != utf8.Valid(text) || valid && string(text) != string(decoded) {
			t.Fatalf("%x became %q", stored, text)
		}
	}
}

func TestLatin1KeepsItsUnassignedBytes(t *testing.T) {
	if got, want := string(appendFromLatin1(nil, []byte("a\x80\x81\x9d\xe9, then a longer run\xff."))), "a€\u0081\u009dé, then a longer runÿ."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLatin1IsDecodedAfterAnyRunOfASCII(t *testing.T) {
	for n := range 100 {
		before, after := strings.Repeat("a", n), strings.Repeat("z", 100-n)
		if got := string(appendFromLatin1(nil, []byte(before+"\xe9"+after))); got != before+"é"+after {
			t.Errorf("after %d bytes: %q", n, got)
		}
	}
}
