package codec

import (
	"slices"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// MappingOf returns the mapping of a topic that has had these value schemas. Its version
// is zero if none of them is of ctcast's own format.
func MappingOf(valueSchemas []string) offsets.Mapping {
	var found offsets.Mapping
	for _, text := range valueSchemas {
		for _, f := range avro.DescribedFields(text) {
			if !f.StringProperties {
				return offsets.Mapping{Version: schema.FirstMapping}
			}
			found.Version = schema.SecondMapping
			found.Micros = addMicros(found.Micros, &f)
		}
	}
	return found
}

// DebeziumMapping returns the mapping of a new topic in Debezium's formats. It is zero where the
// mappings are alike, so that earlier releases of ctcast can still read the table's state.
func DebeziumMapping(modes schema.Debezium) schema.Mapping {
	if r := releaseOf(modes.Version); r.isLegacy() || r.atLeast(2, 7, 0) {
		return 0
	}
	return schema.SecondMapping
}

// KeepMicros returns the columns with room for six digits in each time that the topic has
// had as microseconds. So a column that loses digits keeps its unit.
func KeepMicros(columns []source.Column, mapping offsets.Mapping) []source.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		c := &columns[i]
		if avro.HasScaledUnit(c.Kind) && slices.Contains(mapping.Micros, c.Name) {
			c.Scale = max(c.Scale, avro.MicrosDigits)
		}
	}
	return columns
}

// PinMicros returns a mapping that also has the columns which the encoder writes as microseconds.
func (e *Encoder) PinMicros(mapping offsets.Mapping) offsets.Mapping {
	for i := 0; mapping.Version == schema.SecondMapping && i < len(e.fields); i++ {
		mapping.Micros = addMicros(mapping.Micros, &e.fields[i])
	}
	return mapping
}

// addMicros keeps the names sorted, and leaves the slice that it is given as it is.
func addMicros(names []string, f *avro.Field) []string {
	at, known := slices.BinarySearch(names, f.Name)
	if known || !avro.HasScaledUnit(f.Kind) || f.CarriedScale() != avro.MicrosDigits {
		return names
	}
	return slices.Insert(slices.Clone(names), at, f.Name)
}
