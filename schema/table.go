package schema

import "github.com/ctcast/ctcast/source"

// Table is everything that decides a table's schemas and bytes. It is the
// encoder's input. A pipeline's state stores it as an offsets.Revision.
type Table struct {
	Connector string
	// Pipeline is the name in each event's source: in Debezium's formats, the topic prefix.
	Pipeline string
	Database string
	Schema   string
	Name     string
	Topic    string
	// Origin is set if the topic is shared. OriginField, unless empty, has it at the end of each key.
	Origin, OriginField string

	Format Format
	// Mapping is the one with which the topic began.
	Mapping Mapping
	// Revision counts the changes to this description, in the formats that store it.
	Revision int
	// RunID identifies the process in Debezium's context headers.
	RunID string

	Columns []source.Column
	// Computed columns become fields that are always null, and only in Debezium's formats.
	Computed []source.Computed
	// Parameters has, by column, what Debezium's formats add to the schema of its field.
	Parameters map[string][]Parameter
	// Fields maps column names to Avro names. Debezium's formats
	// name fields by their own rules.
	Fields map[string]string
	// Key is empty for a table whose messages have no key.
	Key []KeyField
	// Identity is the table's own key, if it has one and Format.Key is shared.
	Identity []KeyField
	// MicrosecondTimes drops the seventh digit of times in the native format, and
	// ReplaceInvalidText writes U+FFFD for what is not UTF-8. Neither applies to the key's columns.
	MicrosecondTimes   bool
	ReplaceInvalidText bool
}

// Parameter is a property of a field in a schema of Kafka Connect.
type Parameter struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// KeyField is one column of a key, by its index in Table.Columns.
type KeyField struct {
	Column   int
	Nullable bool
}
