package codec

import (
	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// DebeziumTraits says of a column in Debezium's formats whether some of its values
// cannot be written, and whether its schema has a default.
func DebeziumTraits(column source.Column, modes schema.Debezium) (overflows, hasDefault bool) {
	c, err := newCell(avro.Field{Column: column}, 0, converter{json: true}, &modes, DebeziumMapping(modes), false)
	return err == nil && c.mayOverflow(), c.jsonDefault != ""
}
