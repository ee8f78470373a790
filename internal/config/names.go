package config

import (
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
)

// fold makes batch-rows, BATCH_ROWS and batchRows the same name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// Nearest returns the valid name that is most like a mistyped one.
func Nearest(typed string, valid []string) string {
	name, _ := nearest(typed, valid)
	return name
}

func nearest(typed string, valid []string) (name string, slips int) {
	const longest = 64
	typed = fold(typed[:min(len(typed), longest)])
	slips = math.MaxInt
	for _, candidate := range valid {
		if distance := levenshtein.ComputeDistance(typed, fold(candidate)); distance < slips {
			name, slips = candidate, distance
		}
	}
	// Part of a name, such as password, is nearer than its distance suggests.
	const shortestPart, plausibleSlips = 4, 2
	if slips > plausibleSlips && len(typed) >= shortestPart {
		for _, candidate := range valid {
			if strings.Contains(fold(candidate), typed) {
				return candidate, slips
			}
		}
	}
	return name, slips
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
