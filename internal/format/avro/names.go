package avro

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// IsName reports whether Avro allows a name.
func IsName(name string) bool { return Name(name) == name }

// Name turns any text into a valid Avro name. It writes a character outside ASCII as its
// code point. With plain underscores, the columns of a table in another script could be
// told apart only by a number.
func Name(name string) string {
	var valid []byte
	if name == "" || isDigit(name[0]) {
		valid = append(valid, '_')
	}
	for _, r := range name {
		switch {
		case r >= utf8.RuneSelf:
			valid = fmt.Appendf(valid, "_u%04x", r)
		case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
			valid = utf8.AppendRune(valid, r)
		default:
			valid = append(valid, '_')
		}
	}
	return string(valid)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// Namespace returns the Avro namespace of a topic's schemas.
func Namespace(topic string) string {
	parts := strings.Split(topic, ".")
	for i, part := range parts {
		parts[i] = Name(part)
	}
	return strings.Join(parts, ".")
}
