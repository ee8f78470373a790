// Package spelling compares names as people type them.
package spelling

import (
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
)

const shortestPart, plausibleSlips = 4, 2

// Fold makes batch-rows, BATCH_ROWS and batchRows the same name.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// Nearest returns the valid name that is most like a mistyped one, and how far off that is.
func Nearest(typed string, valid []string) (name string, slips int) {
	const longest = 64
	typed = Fold(typed[:min(len(typed), longest)])
	slips = math.MaxInt
	for _, candidate := range valid {
		if distance := levenshtein.ComputeDistance(typed, Fold(candidate)); distance < slips {
			name, slips = candidate, distance
		}
	}
	// Part of a name, such as password, is nearer than its distance suggests.
	if slips > plausibleSlips && len(typed) >= shortestPart {
		for _, candidate := range valid {
			if strings.Contains(Fold(candidate), typed) {
				return candidate, slips
			}
		}
	}
	return name, slips
}

// Meant returns the nearest valid name, and whether it is near enough to suggest.
func Meant(typed string, valid []string) (name string, ok bool) {
	name, slips := Nearest(typed, valid)
	typed, folded := Fold(typed), Fold(name)
	within := len(typed) >= shortestPart && strings.Contains(folded, typed) ||
		len(folded) >= shortestPart && strings.HasPrefix(typed, folded)
	return name, within || slips < len(typed) && slips <= max(plausibleSlips, len(typed)/3)
}
