package cli

import (
	"fmt"
	"io"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// escaper is the writer through which all output goes. It writes each character that a
// terminal would obey or hide as \uXXXX, which JSON reads back as the same character.
// It lets line ends and tabs through, so a name within text needs Printable too.
type escaper struct {
	out io.Writer

	mu sync.Mutex
	// partial is the start of a character whose rest the next write brings.
	partial []byte
}

func (e *escaper) Write(text []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	rest := append(e.partial, text...)
	escaped := make([]byte, 0, len(rest))
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		if invalid := r == utf8.RuneError && size == 1; invalid || invisible(r) {
			for _, unit := range utf16.AppendRune(nil, r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
		} else {
			escaped = append(escaped, rest[:size]...)
		}
		rest = rest[size:]
	}
	e.partial = append([]byte(nil), rest...)
	if _, err := e.out.Write(escaped); err != nil {
		return 0, err
	}
	return len(text), nil
}

func invisible(r rune) bool {
	return altersDisplay(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
}

// altersDisplay reports whether a character can change how the text around it is shown.
func altersDisplay(r rune) bool {
	if r <= unicode.MaxASCII {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
