package codec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/schema"
)

// SelfDescribing reports whether records and their schemas say all that a reader
// needs. In other formats the pipeline's state keeps the revisions of each Table.
func SelfDescribing(f schema.Format) bool {
	return f.Encoding == schema.NativeAvro && !f.Flatten.Enabled && f.Key == schema.KeyFormat{}
}

// Deletes says which records a delete becomes.
func Deletes(f schema.Format) (event, tombstone bool) {
	switch {
	case !f.Flatten.Enabled, f.Flatten.Deletes == "rewrite-with-tombstone":
		return true, !f.NoTombstones
	case f.Flatten.Deletes == "":
		return false, true
	}
	return f.Flatten.Deletes == "rewrite", false
}

// Validate refuses unknown modes, and settings that would have no effect.
func Validate(f schema.Format) error {
	d := f.Debezium
	var keyEncodings []string
	for _, encoding := range schema.KeyEncodings() {
		keyEncodings = append(keyEncodings, string(encoding))
	}
	for _, mode := range []struct {
		setting, value string
		valid          []string
	}{
		{"format", string(f.Encoding), []string{string(schema.DebeziumAvro), string(schema.DebeziumJSON)}},
		{"key-format", string(f.Key.Encoding), keyEncodings},
		{"decimal-mode", d.Decimals, []string{"double", "string"}},
		{"time-mode", d.Times, []string{"adaptive_time_microseconds", "connect", "microseconds", "nanoseconds", "isostring"}},
		{"binary-mode", d.Binaries, []string{"base64", "base64-url-safe", "hex"}},
		{"schema-names", d.SchemaNames, []string{"none", "avro", "avro_unicode"}},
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
	if err := checkReleaseHas(d); err != nil {
		return err
	}
	flat := f.Flatten
	hasJSONKeySettings := d.NoKeySchemas || d.NumericKeyDecimals
	hasJSONSettings := d.NoValueSchemas || d.NumericDecimals
	d.NoKeySchemas, d.NumericKeyDecimals = false, false
	switch {
	case hasJSONKeySettings && f.KeyEncoding() != schema.DebeziumJSONKey:
		return errors.New("the --json-key-* settings apply only to keys in the format debezium-json; set that as --format or --key-format, or leave them out")
	case f.Encoding == schema.NativeAvro && d != schema.Debezium{}:
		return errors.New("a setting of Debezium's formats is given; add --format debezium-avro or debezium-json, or leave the setting out")
	case f.Encoding == schema.DebeziumAvro && hasJSONSettings:
		return errors.New("the --json-value-* settings apply only to --format debezium-json; leave them out")
	case !flat.Enabled && (flat.Deletes != "" || len(flat.Fields)+len(flat.Headers) > 0):
		return errors.New("the --flatten-* settings need --flatten; add it, or leave them out")
	case d.Heartbeat < 0:
		return errors.New("--heartbeat-interval cannot be negative")
	}
	return (&Encoder{table: schema.Table{Format: f}}).prepareFlat()
}
