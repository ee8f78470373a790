package sqltype

import "slices"

// Like reports whether v matches pattern. Both are of the character type t
// and not NULL; escape is 0 for none.
func Like(t Type, v, pattern Value, escape rune) bool {
	m := matcher{orderOf(t), escape}
	text, wanted := m.appendRunes(nil, v.raw), m.appendRunes(nil, pattern.raw)
	for !m.match(text, wanted) {
		// Trailing blanks of the value count only in Unicode.
		if m.wide || len(text) == 0 || text[len(text)-1] != ' ' {
			return false
		}
		text = text[:len(text)-1]
	}
	return true
}

type matcher struct {
	textOrder
	escape rune
}

func (m matcher) match(text, pattern []rune) bool {
	var retryText, retryPattern []rune
	canRetry := false
	for len(text) > 0 || len(pattern) > 0 {
		if len(pattern) > 0 && pattern[0] == '%' && m.escape != '%' {
			pattern = pattern[1:]
			retryText, retryPattern, canRetry = text, pattern, true
			continue
		}
		if len(text) > 0 && len(pattern) > 0 {
			if rest, ok := m.matchOne(text[0], pattern); ok {
				text, pattern = text[1:], rest
				continue
			}
		}
		if !canRetry || len(retryText) == 0 {
			return false
		}
		retryText = retryText[1:]
		text, pattern = retryText, retryPattern
	}
	return true
}

// matchOne tests r against the first element of pattern and returns the rest.
func (m matcher) matchOne(r rune, pattern []rune) ([]rune, bool) {
	switch first := pattern[0]; {
	case first == m.escape && m.escape != 0:
		if pattern = pattern[1:]; len(pattern) == 0 {
			return nil, false
		}
	case first == '_':
		return pattern[1:], true
	case first == '[':
		end := slices.Index(pattern, ']')
		if end < 0 {
			return nil, false
		}
		return pattern[end+1:], m.inSet(r, pattern[1:end])
	}
	return pattern[1:], r == pattern[0] || m.compareRunes(r, pattern[0]) == 0
}

func (m matcher) inSet(r rune, set []rune) bool {
	negated := len(set) > 1 && set[0] == '^'
	if negated {
		set = set[1:]
	}
	for ; len(set) > 0; set = set[1:] {
		low := set[0]
		if len(set) > 2 && set[1] == '-' {
			set = set[2:]
		}
		if m.compareRunes(r, low) >= 0 && m.compareRunes(r, set[0]) <= 0 {
			return !negated
		}
	}
	return negated
}
