package schema

import "github.com/ctcast/ctcast/source"

// Table is everything that decides a table's schemas and bytes. A pipeline's state
// keeps one for each revision of a table whose records do not describe themselves.
type Table struct {
	Connector string `json:"connector"`
	// Pipeline is the name in each event's source: in Debezium's formats, the topic prefix.
	Pipeline string `json:"pipeline"`
	Database string `json:"database"`
	Schema   string `json:"schema"`
	Name     string `json:"name"`
	Topic    string `json:"topic"`

	Format Format `json:"format"`
	// Revision counts the changes to such a table.
	Revision int `json:"revision"`
	// RunID identifies the process in Debezium's context headers.
	RunID string `json:"-"`

	Columns []source.Column `json:"columns"`
	// Computed columns are fields that are always null, in Debezium's formats only.
	Computed []source.Computed `json:"computed,omitempty"`
	// Fields maps column names to Avro names. Debezium's formats
	// name fields by their own rules.
	Fields map[string]string `json:"fields,omitempty"`
	// Key is empty for a table whose messages have no key.
	Key []KeyField `json:"key,omitempty"`
	// MicrosecondTimes drops the seventh digit of times in the native format, and
	// ReplaceInvalidText writes U+FFFD for what is not UTF-8. Neither applies to the key's columns.
	MicrosecondTimes   bool `json:"microsecond_times,omitempty"`
	ReplaceInvalidText bool `json:"-"`
}

// KeyField is one column of a key, by its index in Table.Columns.
type KeyField struct {
	Column   int  `json:"column"`
	Nullable bool `json:"nullable,omitempty"`
}
