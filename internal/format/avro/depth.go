package avro

import "fmt"

// maxSchemaDepth limits the work of parsing a schema, whose text is read again at each level.
const maxSchemaDepth = 32

// ErrTooDeep is the error for a schema that NestsTooDeeply.
var ErrTooDeep = fmt.Errorf("nests beyond the limit of %d levels", maxSchemaDepth)

// NestsTooDeeply reports whether a text has too many levels of objects and arrays. The
// text need not be valid JSON.
func NestsTooDeeply(text string) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= maxSchemaDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > maxSchemaDepth
}
