package schema

import "fmt"

const (
	// maxRecordBytes is the most that a broker takes in one request by default.
	maxRecordBytes = 100 << 20
	// maxSchemaDepth matters as a schema's text is read again at each level.
	maxSchemaDepth = 32
)

var errTooDeep = fmt.Errorf("nests beyond the limit of %d levels", maxSchemaDepth)

func checkRecordSize(key, value []byte) error {
	if len(key)+len(value) > maxRecordBytes {
		return foreignf("the record is over the limit of %d MiB", maxRecordBytes>>20)
	}
	return nil
}

// nestsTooDeeply counts the objects and arrays of JSON, valid or not.
func nestsTooDeeply(text string) bool {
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
