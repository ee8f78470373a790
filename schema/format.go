package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
// spelt as in Debezium's properties; docs/debezium-format.md describes them.
type Format struct {
	Encoding Encoding `json:"encoding,omitempty"`
	// NoTombstones leaves out the record that follows a delete.
	NoTombstones bool     `json:"no_tombstones,omitempty"`
	Flatten      Flatten  `json:"flatten,omitzero"`
	Debezium     Debezium `json:"debezium,omitzero"`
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
	// SchemaNames and FieldNames adjust names: "avro" or "avro_unicode".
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
	// Transactions fills each event's transaction block, and publishes the
	// bounds of transactions to TransactionTopic, or else <prefix>.transaction.
	Transactions     bool   `json:"transactions,omitempty"`
	TransactionTopic string `json:"transaction_topic,omitempty"`
	// Heartbeat, unless zero, is the interval of the records in HeartbeatTopic,
	// or else __debezium-heartbeat.<prefix>.
	Heartbeat      time.Duration `json:"heartbeat,omitempty"`
	HeartbeatTopic string        `json:"heartbeat_topic,omitempty"`
}

// Flatten makes a record's value the row alone.
type Flatten struct {
	Enabled bool `json:"enabled,omitempty"`
	// Deletes is "drop", "rewrite" or "rewrite-with-tombstone". By default a
	// delete becomes a tombstone.
	Deletes string `json:"deletes,omitempty"`
	// Fields and Headers add parts of the envelope, each written as op, table,
	// source.ts_ms or, with another name, op:kind.
	Fields  []string `json:"fields,omitempty"`
	Headers []string `json:"headers,omitempty"`
	// FieldPrefix and HeaderPrefix start the added names. Nil is two underscores.
	FieldPrefix  *string `json:"field_prefix,omitempty"`
	HeaderPrefix *string `json:"header_prefix,omitempty"`
}

// NeedsRegistry reports whether records refer to schemas in a registry.
func (f Format) NeedsRegistry() bool { return f.Encoding != DebeziumJSON }

// SelfDescribing reports whether records and their schemas say all that a reader
// needs. In other formats the pipeline's state keeps the revisions of each Table.
func (f Format) SelfDescribing() bool { return f.Encoding == NativeAvro && !f.Flatten.Enabled }

// Deletes says which records a delete becomes.
func (f Format) Deletes() (event, tombstone bool) {
	switch {
	case !f.Flatten.Enabled, f.Flatten.Deletes == "rewrite-with-tombstone":
		return true, !f.NoTombstones
	case f.Flatten.Deletes == "":
		return false, true
	}
	return f.Flatten.Deletes == "rewrite", false
}

// Validate refuses unknown modes, and settings that would have no effect.
func (f Format) Validate() error {
	d := f.Debezium
	for _, mode := range []struct {
		setting, value string
		valid          []string
	}{
		{"format", string(f.Encoding), []string{string(DebeziumAvro), string(DebeziumJSON)}},
		{"decimal-mode", d.Decimals, []string{"double", "string"}},
		{"time-mode", d.Times, []string{"adaptive_time_microseconds", "connect", "microseconds", "nanoseconds", "isostring"}},
		{"binary-mode", d.Binaries, []string{"base64", "base64-url-safe", "hex"}},
		{"schema-names", d.SchemaNames, []string{"avro", "avro_unicode"}},
		{"field-names", d.FieldNames, []string{"avro", "avro_unicode"}},
		{"time-overflow", d.TimeOverflow, []string{"clamp", "wrap"}},
		{"flatten-deletes", f.Flatten.Deletes, []string{"drop", "rewrite", "rewrite-with-tombstone"}},
	} {
		if mode.value != "" && !slices.Contains(mode.valid, mode.value) {
			return fmt.Errorf("%.40q is not a value of --%s; leave it empty, or choose one of %q", mode.value, mode.setting, mode.valid)
		}
	}
	if _, err := parseRelease(d.Version); err != nil {
		return err
	}
	flat := f.Flatten
	switch {
	case f.Encoding == NativeAvro && d != Debezium{}:
		return errors.New("a setting of Debezium's formats is given; add --format debezium-avro or debezium-json, or leave the setting out")
	case f.Encoding == DebeziumAvro && (d.NoKeySchemas || d.NoValueSchemas || d.NumericDecimals || d.NumericKeyDecimals):
		return errors.New("the --json-* settings apply only to --format debezium-json; leave them out")
	case !flat.Enabled && (flat.Deletes != "" || len(flat.Fields)+len(flat.Headers) > 0):
		return errors.New("the --flatten-* settings need --flatten; add it, or leave them out")
	case d.Heartbeat < 0:
		return errors.New("--heartbeat-interval cannot be negative")
	}
	return (&Encoder{table: Table{Format: f}}).prepareFlat()
}

// release is a version of Debezium: major, minor and patch.
type release [3]int

const newestRelease = "3.6"

func parseRelease(version string) (release, error) {
	var r release
	parts := strings.Split(cmp.Or(version, newestRelease), ".")
	valid := len(parts) >= 2
	for i := 0; valid && i < min(len(parts), len(r)); i++ {
		n, err := strconv.ParseUint(parts[i], 10, 8)
		r[i], valid = int(n), err == nil
	}
	if !valid || r[0] < 2 || r[0] > 3 {
		return r, fmt.Errorf("--debezium-version %.40q is not a release from 2.0 to 3.x; write it as 2.7 or 3.0.8", version)
	}
	return r, nil
}

// release is for settings that are valid.
func (d Debezium) release() release {
	r, _ := parseRelease(d.Version)
	return r
}

func (r release) atLeast(major, minor, patch int) bool {
	return slices.Compare(r[:], []int{major, minor, patch}) >= 0
}
