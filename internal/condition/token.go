package condition

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	// A symbolToken is a keyword in upper case, an operator or punctuation.
	symbolToken
	nameToken
	textToken
	numberToken
	// A bytesToken has the digits after 0x.
	bytesToken
	boolToken
)

type token struct {
	kind tokenKind
	// text is without quotes.
	text string
	// offset is the place of its first byte in the condition.
	offset int
}

var (
	wordPattern   = regexp.MustCompile(`^[\pL_][\pL\pM\pN_@#$]*`)
	bytesPattern  = regexp.MustCompile(`^0[xX]([0-9a-fA-F]{2})*`)
	numberPattern = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?`)
	symbolPattern = regexp.MustCompile(`^(<=>|[<>!=]=|<>|[=!][<>]|[=<>(),])`)
)

func keywords() []string {
	return []string{"AND", "OR", "NOT", "IN", "BETWEEN", "LIKE", "ESCAPE", "IS", "NULL"}
}

func (t token) is(symbol string) bool { return t.kind == symbolToken && t.text == symbol }

func (t token) isValue() bool { return t.kind >= textToken }

// String returns the token as a condition spells it.
func (t token) String() string {
	switch {
	case t.kind == textToken:
		return "'" + strings.ReplaceAll(t.text, "'", "''") + "'"
	case t.kind == bytesToken:
		return "0x" + t.text
	case t.kind == nameToken && (wordPattern.FindString(t.text) != t.text || wordToken(t.text).kind != nameToken):
		return "[" + strings.ReplaceAll(t.text, "]", "]]") + "]"
	}
	return t.text
}

// tokenize returns a condition's tokens, the last of which is the end.
func tokenize(text string) ([]token, error) {
	var tokens []token
	for rest := text; ; {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		offset := len(text) - len(rest)
		if rest == "" {
			return append(tokens, token{offset: offset}), nil
		}
		next, length, problem := firstToken(rest)
		if problem != "" {
			return nil, errorAt(text, offset, "%s", problem)
		}
		if len(next.text) > maxLiteralBytes {
			return nil, errorAt(text, offset, "a name or value may have at most %d bytes", maxLiteralBytes)
		}
		next.offset = offset
		tokens, rest = append(tokens, next), rest[length:]
	}
}

func firstToken(text string) (_ token, length int, problem string) {
	switch {
	case text[0] == '\'':
		return quotedToken(textToken, text, 1, '\'')
	case strings.HasPrefix(text, "N'"), strings.HasPrefix(text, "n'"):
		return quotedToken(textToken, text, 2, '\'')
	case text[0] == '[':
		return quotedToken(nameToken, text, 1, ']')
	case text[0] == '"':
		return quotedToken(nameToken, text, 1, '"')
	}
	if word := wordPattern.FindString(text); word != "" {
		return wordToken(word), len(word), ""
	}
	symbol := symbolPattern.FindString(text)
	if symbol == "" {
		return numeralToken(text)
	}
	if meant := map[string]string{"==": "=", "<=>": "=", "=<": "<=", "!>": "<=", "=>": ">=", "!<": ">="}[symbol]; meant != "" {
		return token{}, 0, "write " + meant + " in place of " + symbol
	}
	return token{kind: symbolToken, text: strings.Replace(symbol, "!=", "<>", 1)}, len(symbol), ""
}

func wordToken(word string) token {
	switch upper := strings.ToUpper(word); {
	case slices.Contains(keywords(), upper):
		return token{kind: symbolToken, text: upper}
	case upper == "TRUE", upper == "FALSE":
		return token{kind: boolToken, text: upper}
	}
	return token{kind: nameToken, text: word}
}

// quotedToken reads from an offset up to a closing quote. Two of those stand for one.
func quotedToken(kind tokenKind, text string, from int, quote byte) (_ token, length int, problem string) {
	var content strings.Builder
	for i := from; i < len(text); i++ {
		if text[i] == quote {
			i++
			if i < len(text) && text[i] == quote {
				content.WriteByte(quote)
				continue
			}
			if kind == nameToken && content.Len() == 0 {
				return token{}, 0, "a column's name cannot be empty; write empty text as ''"
			}
			return token{kind: kind, text: content.String()}, i, ""
		}
		content.WriteByte(text[i])
	}
	return token{}, 0, "the closing " + string(quote) + " is missing; write it twice where it is part of the text"
}

func numeralToken(text string) (_ token, length int, problem string) {
	numeral := bytesPattern.FindString(text)
	found := token{kind: bytesToken, text: strings.ToUpper(numeral[min(2, len(numeral)):])}
	if numeral == "" {
		numeral = numberPattern.FindString(text)
		found = token{kind: numberToken, text: numeral}
	}
	next, _ := utf8.DecodeRuneInString(text[len(numeral):])
	runsOn := unicode.IsLetter(next) || unicode.IsDigit(next) || strings.ContainsRune("-:/.", next)
	switch {
	case numeral == "":
		return token{}, 0, explainCharacter(text)
	case runsOn && found.kind == bytesToken:
		return token{}, 0, "write bytes as pairs of hex digits, as in 0x0A1B"
	case runsOn:
		return token{}, 0, "this is not a number; put a date, a time or other text in single quotes, as in '2026-03-01'"
	}
	return found, len(numeral), ""
}

// explainCharacter says what to write in place of a character with which no token begins.
func explainCharacter(text string) string {
	if strings.HasPrefix(text, "--") || strings.HasPrefix(text, "/*") {
		return "a condition has no comments; remove it"
	}
	switch r, _ := utf8.DecodeRuneInString(text); r {
	case '&':
		return "write AND in its place"
	case '|':
		return "write OR in its place"
	case '!':
		return "write NOT in its place, or <> for a comparison"
	case '‘', '’', '“', '”':
		return "write text in straight single quotes, as in 'open'"
	case '`':
		return "quote a column's name with brackets, as in [order date]"
	case '.':
		return "name the column alone, without its table; a name with a dot goes in brackets, as in [a.b]"
	case '~':
		return "a condition has no regular expressions; use LIKE, as in name LIKE 'A%'"
	case '%':
		return "a condition has no arithmetic, and a pattern goes in single quotes, as in name LIKE 'A%'"
	case '+', '-', '*', '/':
		return "a condition has no arithmetic; compare a column with a value, as in total > 100"
	case '@', '?', ':', '$':
		return "a condition has no variables; write the value itself, as in id = 42"
	}
	return "a condition has no such character outside quotes; remove it"
}
