package schema

import (
	"time"
)

// Encoding is the envelope of events together with their serialisation.
type Encoding string

// The encodings. NativeAvro is ctcast's own envelope.
const (
	NativeAvro   Encoding = ""
	DebeziumAvro Encoding = "debezium-avro"
	DebeziumJSON Encoding = "debezium-json"
)

// Format holds every setting that decides what a record looks like. The zero
// Format is ctcast's own envelope, and a zero field is the default. Modes are
// spelt as in Debezium's properties; docs/reference/debezium-format.md describes them.
type Format struct {
	Encoding Encoding `json:"encoding,omitempty"`
	// NoTombstones leaves out the record that follows a delete.
	NoTombstones bool      `json:"no_tombstones,omitempty"`
	Key          KeyFormat `json:"key,omitzero"`
	Flatten      Flatten   `json:"flatten,omitzero"`
	Debezium     Debezium  `json:"debezium,omitzero"`
}

// Debezium holds the settings that only Debezium's encodings have.
type Debezium struct {
	// Version is the release whose records are written, such as "2.5" or "3.0.8".
	Version string `json:"version,omitempty"`
	// Decimals is "double" or "string".
	Decimals string `json:"decimals,omitempty"`
	// Times is "adaptive_time_microseconds", "connect", "microseconds", "nanoseconds" or "isostring".
	Times string `json:"times,omitempty"`
	// Binaries is "base64", "base64-url-safe" or "hex".
	Binaries string `json:"binaries,omitempty"`
	// SchemaNames and FieldNames adjust names: "avro" or "avro_unicode". Before
	// Debezium 2.0, an empty SchemaNames means "avro", and "none" turns that off.
	SchemaNames string `json:"schema_names,omitempty"`
	FieldNames  string `json:"field_names,omitempty"`
	// TimeOverflow is "clamp" or "wrap", for a time that 64 bits of nanoseconds
	// cannot hold. By default such a time is refused.
	TimeOverflow string `json:"time_overflow,omitempty"`
	// NullAsDefault writes a column's default in place of NULL.
	NullAsDefault bool `json:"null_as_default,omitempty"`
	// Placeholder stands for a large value that the source did not supply.
	Placeholder string `json:"placeholder,omitempty"`
	// NoKeySchemas and NoValueSchemas write JSON payloads without their schemas.
	NoKeySchemas   bool `json:"no_key_schemas,omitempty"`
	NoValueSchemas bool `json:"no_value_schemas,omitempty"`
	// NumericDecimals writes decimals in JSON values as numbers, and
	// NumericKeyDecimals those in keys.
	NumericDecimals    bool `json:"numeric_decimals,omitempty"`
	NumericKeyDecimals bool `json:"numeric_key_decimals,omitempty"`
	NoContextHeaders   bool `json:"no_context_headers,omitempty"`
	// Transactions fills each event's transaction block, and publishes BEGIN and END records
	// to TransactionTopic, or else <prefix>.transaction.
	Transactions     bool   `json:"transactions,omitempty"`
	TransactionTopic string `json:"transaction_topic,omitempty"`
	// Heartbeat, unless zero, is the interval of the records in HeartbeatTopic,
	// or else __debezium-heartbeat.<prefix>.
	Heartbeat      time.Duration `json:"heartbeat,omitempty"`
	HeartbeatTopic string        `json:"heartbeat_topic,omitempty"`
	// SchemaChangeTopic, unless empty, gets a description of each table, and another whenever that changes.
	SchemaChangeTopic string `json:"schema_change_topic,omitempty"`
}

// Flatten makes a record's value the row alone.
type Flatten struct {
	Enabled bool `json:"enabled,omitempty"`
	// Deletes is "drop", "rewrite" or "rewrite-with-tombstone". By default a
	// delete becomes a tombstone.
	Deletes string `json:"deletes,omitempty"`
	// Fields and Headers add parts of the envelope to the row or its headers. Name each as
	// op, table or source.ts_ms, or as op:kind to rename it.
	Fields  []string `json:"fields,omitempty"`
	Headers []string `json:"headers,omitempty"`
	// FieldPrefix and HeaderPrefix start the added names. Nil means two underscores.
	FieldPrefix  *string `json:"field_prefix,omitempty"`
	HeaderPrefix *string `json:"header_prefix,omitempty"`
}

// NeedsRegistry reports whether records' keys or values refer to schemas in a registry.
func (f Format) NeedsRegistry() bool {
	return f.Encoding.NeedsRegistry() || f.KeyEncoding().NeedsRegistry()
}

// NeedsRegistry reports whether values refer to schemas in a registry.
func (e Encoding) NeedsRegistry() bool { return e != DebeziumJSON }
