package codec

import (
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// MaskParameters returns what Debezium adds to the schema of a column that it masks, hashes or truncates.
func MaskParameters(mask offsets.Mask) []schema.Parameter {
	if mask.Method == offsets.Truncation {
		return []schema.Parameter{{Key: "truncateLength", Value: strconv.Itoa(mask.Length)}}
	}
	return []schema.Parameter{{Key: "masked", Value: "true"}}
}

// TypeParameters returns what Debezium adds to the schema of a column whose source type it propagates.
func TypeParameters(column source.Declaration, format schema.Format) []schema.Parameter {
	const prefix = "__debezium.source.column."
	parameters := []schema.Parameter{
		{Key: prefix + "type", Value: strings.ToUpper(column.TypeName)},
		{Key: prefix + "length", Value: strconv.Itoa(column.Length)},
	}
	if column.HasScale {
		parameters = append(parameters, schema.Parameter{Key: prefix + "scale", Value: strconv.Itoa(column.Scale)})
	}
	if releaseOf(format.Debezium.Version).atLeast(2, 4, 0) {
		parameters = append(parameters, schema.Parameter{Key: prefix + "name", Value: column.Name})
	}
	return parameters
}
