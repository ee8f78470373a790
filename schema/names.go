package schema

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ctcast/ctcast/source"
)

// FieldNames gives each column a valid Avro name of its own. The result also
// holds every pinned entry, so that a name stays with its column for ever and
// the name of a dropped column is never given to another.
func FieldNames(columns []source.Column, pinned map[string]string) map[string]string {
	fields := make(map[string]string, len(columns))
	maps.Copy(fields, pinned)
	taken := make(map[string]bool, len(columns))
	for _, name := range pinned {
		taken[name] = true
	}
	// Names that need no change go first, so that [a b] cannot take the name of [a_b].
	for _, column := range columns {
		if _, named := fields[column.Name]; !named && isAvroName(column.Name) && !taken[column.Name] {
			fields[column.Name], taken[column.Name] = column.Name, true
		}
	}
	for _, column := range columns {
		if _, named := fields[column.Name]; named {
			continue
		}
		base := avroName(column.Name)
		name := base
		for n := 2; taken[name]; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		fields[column.Name], taken[name] = name, true
	}
	return fields
}

func isAvroName(name string) bool { return avroName(name) == name }

// avroName spells characters outside ASCII by their code point: with plain
// underscores, a table named in another script would have only numbered fields.
func avroName(name string) string {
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

func namespace(topic string) string {
	parts := strings.Split(topic, ".")
	for i, part := range parts {
		parts[i] = avroName(part)
	}
	return strings.Join(parts, ".")
}
