package codec

import (
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
)

// ErrAdjustNames is the remedy for a namespace that Debezium's adjustment makes valid.
var ErrAdjustNames = errors.New("set --schema-names avro, which puts _ in place of the other characters")

// CheckNamespace fails if the format would make a name, which is usually a topic's, into a namespace
// that Avro forbids. An encoder accepts it all the same, as Debezium and some registries do.
func CheckNamespace(format schema.Format, name string) error {
	validIn := func(mode string) bool {
		adjusted := adjustName(name, mode, ".")
		return avro.Namespace(adjusted) == adjusted
	}
	hasAvroKey := format.Encoding == schema.DebeziumJSON && format.Key.Encoding == schema.DebeziumAvroKey && !format.Key.Bare
	if format.Encoding != schema.DebeziumAvro && !hasAvroKey || validIn(format.Debezium.SchemaNames) {
		return nil
	}
	problem := fmt.Sprintf("%q is no valid namespace in Avro, in which each part has only letters, digits and _, and starts with no digit", name)
	if validIn("avro") {
		return fmt.Errorf("%s; %w", problem, ErrAdjustNames)
	}
	return fmt.Errorf("%s; set a valid `record-namespace` under table-settings", problem)
}
