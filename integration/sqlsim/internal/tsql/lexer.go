package tsql

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken      tokenKind = iota
	wordToken               // a keyword or a regular identifier
	quotedToken             // [name] or "name"
	variableToken           // @name or @@name
	literalToken
	symbolToken
)

const (
	maxIdentifierLength = 128
	maxPrecision        = 38
)

type token struct {
	kind       tokenKind
	text       string // unescaped
	key        string // words in upper case, and symbols; empty for the rest
	literal    LiteralKind
	start, end int
}

// lexer yields tokens on demand. Like the parser, it reports errors through fail.
type lexer struct {
	source string
	offset int
}

// failure is the panic value that carries an error out of the recursive descent.
type failure struct{ err *Error }

func (l *lexer) failAt(offset, number int, message string) {
	panic(failure{&Error{Number: number, Message: message, Line: 1 + strings.Count(l.source[:offset], "\n")}})
}

func (l *lexer) scan() token {
	l.skipBlanks()
	start := l.offset
	t := l.scanToken()
	t.start, t.end = start, l.offset
	if t.kind != literalToken && len(t.text) > maxIdentifierLength {
		if units := utf16.Encode([]rune(t.text)); len(units) > maxIdentifierLength {
			l.failAt(start, 103, fmt.Sprintf("The identifier that starts with '%s' is too long. Maximum length is 128.",
				string(utf16.Decode(units[:maxIdentifierLength]))))
		}
	}
	return t
}

func (l *lexer) rest() string { return l.source[l.offset:] }

func (l *lexer) scanToken() token {
	rest := l.rest()
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return token{kind: endToken}
	case first == '\'':
		return literal(StringLiteral, l.delimited('\''))
	case strings.HasPrefix(rest, "N'"):
		l.offset++
		return literal(UnicodeLiteral, l.delimited('\''))
	case first == '[':
		return l.quotedName(']')
	case first == '"':
		return l.quotedName('"')
	case strings.HasPrefix(rest, "0x"), strings.HasPrefix(rest, "0X"):
		return l.binary()
	case startsNumber(rest):
		return l.number()
	case first == '$' && upperASCII(rest[:min(len(rest), len(PartitionPrefix))]) == PartitionPrefix:
		l.takeWhile(isNamePart)
		return token{kind: wordToken, text: PartitionPrefix, key: PartitionPrefix}
	case first == '$' && startsNumber(rest[1:]):
		l.offset++
		return literal(MoneyLiteral, l.number().text)
	case first == '@':
		return token{kind: variableToken, text: l.takeWhile(isNamePart)}
	case unicode.IsLetter(first), first == '_', first == '#':
		word := l.takeWhile(isNamePart)
		return token{kind: wordToken, text: word, key: upperASCII(word)}
	default:
		return l.symbol()
	}
}

func literal(kind LiteralKind, text string) token {
	return token{kind: literalToken, literal: kind, text: text}
}

// upperASCII leaves other letters alone, so that none turns a name into a keyword.
func upperASCII(word string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' {
			return r - 'a' + 'A'
		}
		return r
	}, word)
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isHexDigit(r rune) bool { return isDigit(r) || 'a' <= r && r <= 'f' || 'A' <= r && r <= 'F' }

func isNamePart(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '@' || r == '#' || r == '$'
}

func startsNumber(s string) bool {
	s = strings.TrimPrefix(s, ".")
	return s != "" && isDigit(rune(s[0]))
}

func (l *lexer) takeWhile(accept func(rune) bool) string {
	rest := l.rest()
	taken := rest[:len(rest)-len(strings.TrimLeftFunc(rest, accept))]
	l.offset += len(taken)
	return taken
}

func (l *lexer) takeOneOf(chars string) bool {
	if l.rest() == "" || strings.IndexByte(chars, l.source[l.offset]) < 0 {
		return false
	}
	l.offset++
	return true
}

func (l *lexer) skipBlanks() {
	for {
		l.takeWhile(unicode.IsSpace)
		switch {
		case strings.HasPrefix(l.rest(), "--"):
			l.takeWhile(func(r rune) bool { return r != '\n' })
		case strings.HasPrefix(l.rest(), "/*"):
			l.skipBlockComment()
		default:
			return
		}
	}
}

// skipBlockComment counts depth, because comments nest in T-SQL.
func (l *lexer) skipBlockComment() {
	start := l.offset
	l.offset += 2
	for depth := 1; depth > 0; {
		switch rest := l.rest(); {
		case rest == "":
			l.failAt(start, 113, "Missing end comment mark '*/'.")
		case strings.HasPrefix(rest, "/*"):
			depth++
			l.offset += 2
		case strings.HasPrefix(rest, "*/"):
			depth--
			l.offset += 2
		default:
			l.offset++
		}
	}
}

// delimited reads up to the closing character, which is escaped by doubling.
func (l *lexer) delimited(closer byte) string {
	l.offset++
	start := l.offset
	for {
		i := strings.IndexByte(l.rest(), closer)
		if i < 0 {
			l.failAt(start, 105, fmt.Sprintf("Unclosed quotation mark after the character string '%.128s'.", l.source[start:]))
		}
		l.offset += i + 1
		if mark := string(closer); !l.takeOneOf(mark) {
			return strings.ReplaceAll(l.source[start:l.offset-1], mark+mark, mark)
		}
	}
}

func (l *lexer) quotedName(closer byte) token {
	name := l.delimited(closer)
	if name == "" {
		l.failAt(l.offset, 1038, "An object or column name is missing or empty.")
	}
	return token{kind: quotedToken, text: name}
}

func (l *lexer) binary() token {
	l.offset += 2
	digits := l.takeWhile(isHexDigit)
	if len(digits)%2 == 1 {
		digits = "0" + digits
	}
	decoded, _ := hex.DecodeString(digits) // cannot fail on an even number of hex digits
	return literal(BinaryLiteral, string(decoded))
}

func (l *lexer) number() token {
	start, kind := l.offset, IntegerLiteral
	precision := len(strings.TrimLeft(l.takeWhile(isDigit), "0"))
	if l.takeOneOf(".") {
		kind = DecimalLiteral
		precision += len(l.takeWhile(isDigit))
	}
	if l.takeOneOf("eE") {
		l.takeOneOf("+-")
		missingExponent := l.takeWhile(isDigit) == ""
		text := l.source[start:l.offset]
		if missingExponent {
			text += "0"
		}
		return literal(FloatLiteral, text)
	}
	text := l.source[start:l.offset]
	if precision > maxPrecision {
		l.failAt(start, 1007, fmt.Sprintf("The number '%.128s' is out of the range for numeric representation (maximum precision 38).", text))
	}
	return literal(kind, text)
}

func (l *lexer) symbol() token {
	rest := l.rest()
	_, size := utf8.DecodeRuneInString(rest)
	switch rest[:min(2, len(rest))] {
	case "<>", "!=", "<=", ">=", "!<", "!>", "::", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=":
		size = min(2, len(rest))
	}
	l.offset += size
	return token{kind: symbolToken, text: rest[:size], key: rest[:size]}
}
