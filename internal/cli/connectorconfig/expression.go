package connectorconfig

import (
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strings"
)

// Debezium matches one regular expression against a dotted name, such as schema.table.column,
// whereas ctcast has one pattern for the table and another for the column. This file takes
// expressions apart.

// mostSplits limits the work for one expression.
const mostSplits = 200

// halves match what precedes and what follows one dot of a name.
type halves struct{ before, after *syntax.Regexp }

// splitAtDot returns halves for each part of a simplified expression that can match a dot. The
// expression matches a.b exactly if, for one of them, before matches a and after matches b.
// It stops once it has more than mostSplits.
func splitAtDot(re *syntax.Regexp) (all []halves) {
	switch re.Op {
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpCharClass:
		if admits(re, '.') {
			all = append(all, halves{concat(), concat()})
		}
	case syntax.OpLiteral:
		for i, r := range re.Rune {
			if r == '.' && len(all) <= mostSplits {
				all = append(all, halves{literal(re.Rune[:i], re.Flags), literal(re.Rune[i+1:], re.Flags)})
			}
		}
	default:
		for i := 0; i < len(re.Sub) && len(all) <= mostSplits; i++ {
			left, right := around(re, i)
			for _, h := range splitAtDot(re.Sub[i]) {
				all = append(all, halves{concat(append(slices.Clone(left), h.before)...), concat(append([]*syntax.Regexp{h.after}, right...)...)})
			}
		}
	}
	return all
}

// around returns what an expression matches before and after one of its parts.
func around(re *syntax.Regexp, part int) (left, right []*syntax.Regexp) {
	switch re.Op {
	case syntax.OpConcat:
		return re.Sub[:part], re.Sub[part+1:]
	case syntax.OpStar, syntax.OpPlus:
		repeated := []*syntax.Regexp{{Op: syntax.OpStar, Sub: re.Sub}}
		return repeated, repeated
	default:
		return nil, nil
	}
}

func literal(runes []rune, flags syntax.Flags) *syntax.Regexp {
	if len(runes) == 0 {
		return concat()
	}
	return &syntax.Regexp{Op: syntax.OpLiteral, Rune: runes, Flags: flags}
}

// concat leaves out anchors, as whole names are matched anyway.
func concat(parts ...*syntax.Regexp) *syntax.Regexp {
	joined := &syntax.Regexp{Op: syntax.OpConcat}
	for _, part := range parts {
		switch part.Op {
		case syntax.OpBeginText, syntax.OpEndText, syntax.OpEmptyMatch:
		case syntax.OpConcat, syntax.OpCapture:
			joined.Sub = append(joined.Sub, concat(part.Sub...).Sub...)
		default:
			joined.Sub = append(joined.Sub, part)
		}
	}
	return joined
}

// admits reports whether an expression for one character matches r.
func admits(re *syntax.Regexp, r rune) bool {
	for i := 0; i < len(re.Rune); i += 2 {
		if re.Rune[i] <= r && r <= re.Rune[i+1] {
			return true
		}
	}
	return re.Op != syntax.OpCharClass
}

// fixedDots counts the dots that a result of concat has as literal text.
func fixedDots(re *syntax.Regexp) (n int) {
	for _, part := range re.Sub {
		if part.Op == syntax.OpLiteral {
			n += strings.Count(string(part.Rune), ".")
		}
	}
	return n
}

// example returns a random text that an expression probably matches.
func example(re *syntax.Regexp, random *rand.Rand) string {
	const likely = "....qxzjQXZJ0179_abcdefghiklmnop"
	parts := re.Sub
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpCharClass:
		for range len(likely) {
			if r := rune(likely[random.IntN(len(likely))]); admits(re, r) {
				return string(r)
			}
		}
		return string(re.Rune[:min(1, len(re.Rune))])
	case syntax.OpAlternate:
		parts = parts[random.IntN(len(parts)):][:1]
	case syntax.OpQuest:
		parts = parts[:random.IntN(2)]
	case syntax.OpStar, syntax.OpPlus:
		parts = slices.Repeat(parts, random.IntN(repeats(parts[0])))
	default:
	}
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(example(part, random))
	}
	return text.String()
}

// repeats is small for a group, so that nested stars give no huge example.
func repeats(re *syntax.Regexp) int {
	if len(re.Sub) > 0 {
		return 3
	}
	return 12
}
