package connectorconfig

import (
	"cmp"
	"strconv"
	"strings"
)

func (t *Translation) translateModes() {
	c := t.connector
	for _, mode := range []struct {
		property, key string
		valid         []string
	}{
		{"decimal.handling.mode", "decimal-mode", []string{"precise", "double", "string"}},
		{"time.precision.mode", "time-mode", []string{"adaptive", "adaptive_time_microseconds", "connect", "microseconds", "nanoseconds", "isostring"}},
		{"binary.handling.mode", "binary-mode", []string{"bytes", "base64", "base64-url-safe", "hex"}},
		{"schema.name.adjustment.mode", "schema-names", []string{"none", "avro", "avro_unicode"}},
		{"field.name.adjustment.mode", "field-names", []string{"none", "avro", "avro_unicode"}},
	} {
		value := c.choice(mode.property, mode.valid...)
		t.setIf(value != mode.valid[0], mode.key, value)
	}
	// Debezium also adjusts them if it sees an Avro converter, but it does not see the worker's.
	seesAvro := c.get("key.converter") == avroConverter || c.get("value.converter") == avroConverter
	unadjusted := !strings.HasPrefix(strings.ToLower(c.get("field.name.adjustment.mode")), "avro")
	t.setIf(c.flag("sanitize.field.names", false) || seesAvro && unadjusted, "field-names", "avro")
	t.setIf(!c.flag("tombstones.on.delete", true), "tombstones", "off")
	t.setIf(!c.flag("extended.headers.enabled", true), "context-headers", "off")
	t.Set("unavailable-placeholder", c.get("unavailable.value.placeholder"))
}

func (t *Translation) translateOperation() {
	c := t.connector
	switch strings.ToLower(c.get("snapshot.mode")) {
	case "", "initial":
	case "no_data", "schema_only", "initial_schema_only", "never":
		t.Set("snapshot", "never")
	case "when_needed":
		t.Set("on-gap", "snapshot")
	case "initial_only":
		t.needConsent("snapshot.mode", "the connector publishes no changes after its snapshot, and ctcast will")
	case "always":
		t.note("snapshot.mode", "a restart of ctcast loads nothing again; run `ctcast snapshot` where you would restart the connector for that")
	default:
		t.note("snapshot.mode", "ctcast loads each table that is added later, once, and streams")
	}
	t.Set("partitions", c.positive("topic.creation.default.partitions"))
	t.Set("replication-factor", c.positive("topic.creation.default.replication.factor"))
	t.Set("max-message-bytes", c.positive("topic.creation.default.max.message.bytes"))
}

// positive returns a property that is a positive number, or "" if it is missing, zero or negative.
func (c *Connector) positive(name string) string {
	n, err := strconv.Atoi(cmp.Or(c.get(name), "0"))
	if err != nil {
		c.fail("%s is not a whole number; correct it", name)
	}
	if n <= 0 {
		return ""
	}
	return strconv.Itoa(n)
}
