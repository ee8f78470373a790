package words

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// ForShell quotes text, if need be, so that a shell reads it as one word.
func ForShell(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return escapedForShell(text)
	}
	plain := func(r rune) bool {
		return strings.ContainsRune("._:/-", r) || unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	if text != "" && strings.TrimFunc(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// escapedForShell escapes bytes and not characters, because a shell reads \u by its locale.
func escapedForShell(text string) string {
	var quoted strings.Builder
	for _, b := range []byte(text) {
		if printable := b >= ' ' && b <= '~'; !printable || b == '\'' || b == '\\' {
			fmt.Fprintf(&quoted, `\x%02x`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return "$'" + quoted.String() + "'"
}
