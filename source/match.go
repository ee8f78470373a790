package source

import "strings"

// Match returns the indexes of the names, each schema.table, that a pattern
// selects. It takes the first of these readings that matches anything: the
// exact name, the name in another letter case, the same without the brackets
// of [schema].[table], a glob in which * stands for any text, and a table name
// without its schema. No other character is special.
func Match(pattern string, names []string) []int {
	plain := unbracket(pattern)
	readings := []func(name string) bool{
		func(name string) bool { return name == pattern },
		func(name string) bool { return name == plain },
		func(name string) bool { return strings.EqualFold(name, pattern) || strings.EqualFold(name, plain) },
		func(name string) bool { return glob(strings.ToLower(plain), strings.ToLower(name)) },
		func(name string) bool {
			_, table, _ := strings.Cut(name, ".")
			return strings.EqualFold(table, plain)
		},
	}
	for _, matches := range readings {
		var found []int
		for i, name := range names {
			if matches(name) {
				found = append(found, i)
			}
		}
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// unbracket turns [a b].[c]]d] into a b.c]d.
func unbracket(name string) string {
	var plain strings.Builder
	quoted := false
	for i := 0; i < len(name); i++ {
		switch {
		case !quoted && name[i] == '[' && (i == 0 || name[i-1] == '.'):
			quoted = true
		case quoted && strings.HasPrefix(name[i:], "]]"):
			plain.WriteByte(']')
			i++
		case quoted && name[i] == ']':
			quoted = false
		default:
			plain.WriteByte(name[i])
		}
	}
	return plain.String()
}

func glob(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return false
	}
	rest, ok := strings.CutPrefix(name, parts[0])
	if !ok {
		return false
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}
