package config

import (
	"strings"

	"github.com/ctcast/ctcast/internal/spelling"
)

func fold(name string) string { return spelling.Fold(name) }

// Nearest returns the valid name that is most like a mistyped one.
func Nearest(typed string, valid []string) string {
	name, _ := nearest(typed, valid)
	return name
}

func nearest(typed string, valid []string) (name string, slips int) {
	return spelling.Nearest(typed, valid)
}

// LeadingName returns the start of a word that should have been a name, as far
// as it looks like one. The rest may be a secret that ran into it.
func LeadingName(word string) string {
	const longest = 64
	if end := strings.IndexAny(word, ":=@/ "); end >= 0 {
		word = word[:end]
	}
	return word[:min(len(word), longest)]
}
