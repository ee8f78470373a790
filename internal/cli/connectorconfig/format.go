package connectorconfig

import (
	"cmp"
	"strconv"
	"strings"
)

const (
	jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
	avroConverter = "io.confluent.connect.avro.AvroConverter"
)

// converter is the key or value converter: the connector's own, or else the worker's.
// Kafka Connect never mixes the options of the two.
type converter struct {
	connector   *Connector
	from        Properties
	name, class string
}

func (c *Connector) converter(side string) converter {
	v := converter{connector: c, from: c.own, name: side + ".converter"}
	v.class = c.get(v.name)
	if v.class == "" {
		v.from = c.worker
		v.class = c.fill(v.name, c.worker[v.name])
	}
	return v
}

func (v converter) get(option string) string {
	name := v.name + "." + option
	v.connector.read[name] = true
	return v.connector.fill(name, v.from[name])
}

func (v converter) flag(option string, byDefault bool) bool {
	return v.connector.parseFlag(v.name+"."+option, v.get(option), byDefault)
}

func (t *Translation) translateConverters() {
	c := t.connector
	key, value := c.converter("key"), c.converter("value")
	switch {
	case key.class == "" || value.class == "":
		c.fail("it does not set both key.converter and value.converter, so the worker's apply; add --worker with the worker's properties, or --set with both converters and their options")
	case key.class == jsonConverter && value.class == jsonConverter:
		t.Set("format", "debezium-json")
		for i, v := range []converter{key, value} {
			side := [...]string{"json-key", "json-value"}[i]
			t.setIf(!v.flag("schemas.enable", true), side+"-schemas", "off")
			t.setIf(strings.EqualFold(v.get("decimal.format"), "numeric"), side+"-decimals", "numeric")
		}
		t.noteDefaults(value.flag("replace.null.with.default", true), "value.converter.replace.null.with.default")
	case key.class == avroConverter && value.class == avroConverter:
		t.Set("format", "debezium-avro")
		// The URLs are compared unexpanded, since --registry may replace a placeholder that cannot be filled in.
		if url := ".schema.registry.url"; key.from[key.name+url] != value.from[value.name+url] {
			t.needConsent(key.name+url, "keys and values use one registry, that of the values")
		}
		t.checkAvro(key)
		t.checkAvro(value)
		t.noteDefaults(!value.flag("ignore.default.for.nullables", false), "value.converter.ignore.default.for.nullables")
	default:
		c.fail("ctcast writes what %s or %s does, the same for keys and values; key.converter and value.converter name others", jsonConverter, avroConverter)
	}
}

func (t *Translation) checkAvro(v converter) {
	for _, option := range []string{"schema.registry.url", "basic.auth.credentials.source", "basic.auth.user.info", "schema.registry.basic.auth.user.info", "schemas.enable"} {
		t.connector.read[v.name+"."+option] = true
	}
	for option, byDefault := range map[string]bool{"auto.register.schemas": true, "connect.meta.data": true, "use.latest.version": false, "scrub.invalid.names": false} {
		if v.flag(option, byDefault) != byDefault {
			t.needConsent(v.name+"."+option, "ctcast registers and writes the schemas that the converter makes by default")
		}
	}
	for _, option := range []string{"key.subject.name.strategy", "value.subject.name.strategy"} {
		if strategy := v.get(option); strategy != "" && !strings.HasSuffix(strategy, ".TopicNameStrategy") {
			t.needConsent(v.name+"."+option, "subjects will be named <topic>-key and <topic>-value")
		}
	}
}

func (t *Translation) noteDefaults(replaced bool, property string) {
	if replaced {
		t.note(property, "the converter writes a column's default in place of NULL, and ctcast writes NULL; add `null-as-default: true` to keep the old way")
	}
}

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
	t.setIf(c.flag("sanitize.field.names", false), "field-names", "avro")
	t.setIf(!c.flag("tombstones.on.delete", true), "tombstones", "off")
	t.setIf(!c.flag("extended.headers.enabled", true), "context-headers", "off")
	t.Set("unavailable-placeholder", c.get("unavailable.value.placeholder"))
}

func (t *Translation) translateSideTopics() {
	c := t.connector
	delimiter := cmp.Or(c.get("topic.delimiter"), ".")
	transactions := t.route(cmp.Or(c.legacyTransactionTopic(), c.Prefix+delimiter+cmp.Or(c.get("topic.transaction"), "transaction")))
	if c.flag("provide.transaction.metadata", false) {
		t.Set("transaction-metadata", "true")
		t.setIf(transactions != c.Prefix+".transaction", "transaction-topic", transactions)
	}
	const heartbeats = "__debezium-heartbeat"
	named := t.route(cmp.Or(c.get("topic.heartbeat.name"), cmp.Or(c.get("topic.heartbeat.prefix"), heartbeats)+delimiter+c.Prefix))
	if interval := c.positive("heartbeat.interval.ms"); interval != "" {
		t.Set("heartbeat-interval", interval+"ms")
		t.setIf(named != heartbeats+"."+c.Prefix, "heartbeat-topic", named)
	}
	if c.flag("include.schema.changes", true) {
		t.note("include.schema.changes", "nothing more is written to the topic of schema changes")
	}
}

func (t *Translation) translateOperation() {
	c := t.connector
	switch strings.ToLower(c.get("snapshot.mode")) {
	case "", "initial":
	case "no_data", "schema_only", "never":
		t.Set("snapshot", "never")
	case "when_needed":
		t.Set("on-gap", "snapshot")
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
