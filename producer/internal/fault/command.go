package fault

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Command returns a ctcast command for a table, as the remedy in a message. It is
// safe to paste into a shell, whatever the table's name.
func Command(verb, table string) string {
	return fmt.Sprintf("`ctcast %s %s`", verb, shellQuote(table))
}

func shellQuote(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return escapedForShell(text)
	}
	plain := func(r rune) bool { return r == '.' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	if strings.TrimFunc(text, plain) == "" {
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
