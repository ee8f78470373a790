package codec

import (
	"maps"
	"strconv"

	"github.com/ctcast/ctcast/internal/format/avro"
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
		if _, named := fields[column.Name]; !named && avro.IsName(column.Name) && !taken[column.Name] {
			fields[column.Name], taken[column.Name] = column.Name, true
		}
	}
	for _, column := range columns {
		if _, named := fields[column.Name]; named {
			continue
		}
		base := avro.Name(column.Name)
		name := base
		for n := 2; taken[name]; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		fields[column.Name], taken[name] = name, true
	}
	return fields
}
