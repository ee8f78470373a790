// Package spelling compares names as people type them.
package spelling

import (
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	// shortestPart is the fewest letters that count as part of a longer name.
	shortestPart = 4
	// plausibleEdits is the edit distance that always counts as a typo.
	plausibleEdits = 2
)

// Fold makes batch-rows, BATCH_ROWS and batchRows the same name.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// Nearest returns the valid name that is most like a mistyped one, and their edit distance.
func Nearest(typed string, valid []string) (name string, edits int) {
	const longest = 64
	typed = Fold(typed[:min(len(typed), longest)])
	edits = math.MaxInt
	for _, candidate := range valid {
		if distance := levenshtein.ComputeDistance(typed, Fold(candidate)); distance < edits {
			name, edits = candidate, distance
		}
	}
	// Part of a name, such as password, is nearer than its distance suggests.
	if edits > plausibleEdits && len(typed) >= shortestPart {
		for _, candidate := range valid {
			if strings.Contains(Fold(candidate), typed) {
				return candidate, edits
			}
		}
	}
	return name, edits
}

// Meant returns the nearest valid name, and whether it is near enough to suggest.
func Meant(typed string, valid []string) (name string, ok bool) {
	name, edits := Nearest(typed, valid)
	typed, folded := Fold(typed), Fold(name)
	partOfName := len(typed) >= shortestPart && strings.Contains(folded, typed)
	extendsName := len(folded) >= shortestPart && strings.HasPrefix(typed, folded)
	typo := edits < len(typed) && edits <= max(plausibleEdits, len(typed)/3)
	return name, partOfName || extendsName || typo
}
