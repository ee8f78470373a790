package avro

import "fmt"

// maxSchemaDepth matters as a schema's text is read again at each level.
const maxSchemaDepth = 32

// ErrTooDeep goes with NestsTooDeeply.
var ErrTooDeep = fmt.Errorf("nests beyond the limit of %d levels", maxSchemaDepth)

// NestsTooDeeply counts the objects and arrays of JSON, valid or not.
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
