package config

import (
	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/schema"
)

func (s *Settings) formatSettings() []setting {
	f := &s.Pipeline.Format
	d, flat := &f.Debezium, &f.Flatten
	return []setting{
		{Run, "format", mode(&f.Encoding, "avro", schema.DebeziumAvro, schema.DebeziumJSON), "format of the events: ctcast's own Avro envelope, or Debezium's; debezium-json needs no registry"},
		{Run, "key-format", oneOf(&f.Key.Encoding, schema.KeyEncodings()), "format of the keys; string, integer and long are what Kafka Connect's String, Integer and Long converters write (default: that of --format)"},
		{Run, "tombstones", either(&f.NoTombstones, "on", "off"), "whether a tombstone (a record without a value) follows each delete; without one, compaction never removes a deleted key"},
		{Run, "flatten", toggle(&flat.Enabled), "publish only the row, without the envelope of before, after and source, like Debezium's ExtractNewRecordState"},
		{Run, "flatten-deletes", mode(&flat.Deletes, "tombstone", "drop", "rewrite", "rewrite-with-tombstone"), "what --flatten publishes for a delete"},
		{Run, "flatten-fields", &list{target: &flat.Fields, kind: "names"}, "envelope fields to add to a flattened row, as op,source.ts_ms"},
		{Run, "flatten-headers", &list{target: &flat.Headers, kind: "names"}, "envelope fields to add to a flattened row as Kafka headers"},
		{Run, "flatten-field-prefix", prefix{&flat.FieldPrefix}, "prefix for the name of each field that --flatten-fields adds; may be empty"},
		{Run, "flatten-header-prefix", prefix{&flat.HeaderPrefix}, "prefix for the name of each header that --flatten-headers adds; may be empty"},

		{Run, "debezium-version", text(&d.Version, "release"), "Debezium formats: the Debezium release whose events to match, 1.0 or later (default: 3.6)"},
		{Run, "decimal-mode", mode(&d.Decimals, "precise", "double", "string"), "Debezium formats: how to write decimals, like its decimal.handling.mode"},
		{Run, "time-mode", mode(&d.Times, "adaptive", "adaptive_time_microseconds", "connect", "microseconds", "nanoseconds", "isostring"),
			"Debezium formats: how to write dates and times, like its time.precision.mode"},
		{Run, "binary-mode", mode(&d.Binaries, "bytes", "base64", "base64-url-safe", "hex"), "Debezium formats: how to write binary values, like its binary.handling.mode"},
		{Run, "schema-names", choice(&d.SchemaNames, []option[string]{{"none", "none"}, {"avro", "avro"}, {"avro_unicode", "avro_unicode"}}),
			"Debezium formats: how to make the names of schemas valid in Avro, like its schema.name.adjustment.mode (default: none, but avro for releases before 2.0)"},
		{Run, "field-names", mode(&d.FieldNames, "none", "avro", "avro_unicode"), "Debezium formats: how to make the names of fields valid in Avro, like its field.name.adjustment.mode"},
		{Run, "time-overflow", mode(&d.TimeOverflow, "hold", "clamp", "wrap"), "Debezium formats: what to do with a datetime2(7) outside the years 1677 to 2262: stop publishing the table (hold), write the nearest time that fits (clamp), or let it overflow as Debezium does (wrap)"},
		{Run, "null-as-default", toggle(&d.NullAsDefault), "Debezium formats: write a column's default in place of NULL"},
		{Run, "unavailable-placeholder", text(&d.Placeholder, "text"), "Debezium formats: text written for a value that the source did not supply (default: __debezium_unavailable_value)"},
		{Run, "context-headers", either(&d.NoContextHeaders, "on", "off"), "Debezium formats: whether records carry the __debezium.context headers"},
		{Run, "transaction-metadata", toggle(&d.Transactions), "Debezium formats: fill each event's transaction field, and publish BEGIN and END records"},
		{Run, "transaction-topic", text(&d.TransactionTopic, "name"), "Debezium formats: topic of the BEGIN and END records of --transaction-metadata (default: <prefix>.transaction)"},
		{Run, "heartbeat-interval", durationOrZero(&d.Heartbeat), "Debezium formats: time between heartbeat records, which show that the pipeline is alive (default: none)"},
		{Run, "heartbeat-topic", text(&d.HeartbeatTopic, "name"), "Debezium formats: topic of the records of --heartbeat-interval (default: __debezium-heartbeat.<prefix>)"},
		{Run, "schema-change-topic", text(&d.SchemaChangeTopic, "name"), "Debezium formats: topic for descriptions of the tables' columns; Debezium gives this topic the name of its topic.prefix (default: none)"},
		{Run, "json-key-schemas", either(&d.NoKeySchemas, "on", "off"), "debezium-json: whether each key carries its schema"},
		{Run, "json-value-schemas", either(&d.NoValueSchemas, "on", "off"), "debezium-json: whether each value carries its schema"},
		{Run, "json-key-decimals", either(&d.NumericKeyDecimals, "base64", "numeric"), "debezium-json: how decimals are written in keys"},
		{Run, "json-value-decimals", either(&d.NumericDecimals, "base64", "numeric"), "debezium-json: how decimals are written in values"},
	}
}

// mode is a choice whose default is stored as the empty text.
func mode[T ~string](target *T, standard string, others ...T) pflag.Value {
	options := []option[T]{{standard, ""}}
	for _, other := range others {
		options = append(options, option[T]{string(other), other})
	}
	return choice(target, options)
}

// oneOf is a choice that stays empty until it is set.
func oneOf[T ~string](target *T, values []T) pflag.Value {
	var options []option[T]
	for _, value := range values {
		options = append(options, option[T]{string(value), value})
	}
	return choice(target, options)
}

// prefix is a pflag.Value that may be set to the empty text, which is not its default.
type prefix struct{ target **string }

func (prefix) Type() string { return "text" }

func (p prefix) String() string {
	if *p.target == nil {
		return "__"
	}
	return **p.target
}

func (p prefix) Set(text string) error {
	*p.target = &text
	return nil
}
