package condition

import (
	"fmt"
	"unicode/utf8"
)

// errorAt returns an error that names a place in a condition, and quotes what follows it.
func errorAt(text string, offset int, format string, args ...any) error {
	place := "at its end"
	if offset < len(text) {
		place = fmt.Sprintf("at character %d (%.24q)", utf8.RuneCountInString(text[:offset])+1, text[offset:])
	}
	return fmt.Errorf("the condition is wrong %s: %s", place, fmt.Sprintf(format, args...))
}
