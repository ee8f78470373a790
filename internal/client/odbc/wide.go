package odbc

import (
	"slices"
	"unicode/utf16"

	"github.com/ctcast/ctcast/internal/widetext"
)

// widen returns text as UTF-16, followed by a terminator.
func widen(text string) []byte { return append(widetext.Encode([]byte(text)), 0, 0) }

// units is the length of what widen returned.
func units(wide []byte) uintptr { return uintptr(len(wide)/2 - 1) }

func terminated(text []uint16) string {
	if end := slices.Index(text, 0); end >= 0 {
		text = text[:end]
	}
	return string(utf16.Decode(text))
}
