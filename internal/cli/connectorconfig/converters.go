package connectorconfig

import (
	"cmp"
	"regexp"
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

// format returns ctcast's name for what the converter writes, or "" if it has none.
func (v converter) format() string {
	for class, format := range map[string]string{
		jsonConverter: "debezium-json", avroConverter: "debezium-avro",
		"org.apache.kafka.connect.storage.StringConverter":       "string",
		"org.apache.kafka.connect.converters.IntegerConverter":   "integer",
		"org.apache.kafka.connect.converters.LongConverter":      "long",
		"org.apache.kafka.connect.converters.ByteArrayConverter": "binary",
		"io.debezium.converters.BinaryDataConverter":             "binary",
		"io.debezium.converters.ByteBufferConverter":             "binary",
	} {
		// Connect also knows a class by its name without the package.
		if v.class == class || strings.HasSuffix(class, "."+v.class) {
			return format
		}
	}
	return ""
}

func (v converter) isAvro() bool { return v.format() == "debezium-avro" }

func (v converter) isJSON() bool { return v.format() == "debezium-json" }

func (v converter) hasSchemas() bool {
	return v.isAvro() || v.isJSON() && v.flag("schemas.enable", true)
}

// delegate returns the converter to which Debezium's binary ones hand all but an outbox's messages.
func (v converter) delegate() converter {
	return converter{v.connector, v.from, v.name + ".delegate.converter.type", v.get("delegate.converter.type")}
}

// registryConverter returns the converter whose registry the pipeline uses, if it is Avro's.
func (c *Connector) registryConverter() converter {
	value := c.converter("value")
	for _, v := range []converter{value, value.delegate(), c.converter("key")} {
		if v.isAvro() {
			return v
		}
	}
	return value
}

func (v converter) get(option string) string {
	name := v.name + "." + option
	v.connector.read[name] = true
	return v.connector.fill(name, v.from[name])
}

func (v converter) flag(option string, byDefault bool) bool {
	return v.connector.parseFlag(v.name+"."+option, v.get(option), byDefault)
}

var plausibleClass = regexp.MustCompile(`^([a-z]\w*\.)+[A-Z][\w$]*$|^[A-Z][a-zA-Z]*Converter$`)

// shownClass hides a value that does not look like a class, since it may be a secret in the wrong place.
func shownClass(class string) string {
	if plausibleClass.MatchString(class) {
		return class
	}
	return "no class's name"
}

func (t *Translation) translateConverters() {
	c := t.connector
	key, value := c.converter("key"), c.converter("value")
	if key.class == "" || value.class == "" {
		c.fail("it does not set both key.converter and value.converter, so the worker's apply; add --worker with the worker's properties, or --set with both converters and their options")
		return
	}
	if key.format() == "" || key.format() == "binary" {
		c.fail("key.converter is %s; for keys ctcast writes what %s, %s and Kafka's StringConverter, IntegerConverter and LongConverter do",
			shownClass(key.class), jsonConverter, avroConverter)
	}
	if value.format() == "string" || value.format() == "binary" {
		t.valueFormat = value.format()
		value = value.delegate()
		t.delegated = value.class != ""
	}
	format := "debezium-json"
	switch {
	case value.isJSON():
		t.replacesNulls = value.flag("replace.null.with.default", true)
	case value.isAvro():
		format, t.replacesNulls = value.format(), !value.flag("ignore.default.for.nullables", false)
	case value.class != "":
		c.fail("%s is %s; for values ctcast writes what %s or %s does", value.name, shownClass(value.class), jsonConverter, avroConverter)
	}
	t.Set("format", format)
	t.setIf(key.format() != format && key.format() != "binary", "key-format", key.format())
	t.translateOptions("key", key)
	t.translateOptions("value", value)
	// The URLs are compared unexpanded, since --registry may replace a placeholder that cannot be filled in.
	const url = ".schema.registry.url"
	if key.isAvro() && value.isAvro() && key.from[key.name+url] != value.from[value.name+url] {
		t.needConsent(key.name+url, "keys and values use one registry, that of the values")
	}
}

func (t *Translation) translateOptions(side string, v converter) {
	for _, option := range []string{"schema.registry.url", "basic.auth.credentials.source", "basic.auth.user.info", "schema.registry.basic.auth.user.info", "schemas.enable"} {
		t.connector.read[v.name+"."+option] = true
	}
	switch {
	case v.isJSON():
		t.setIf(!v.hasSchemas(), "json-"+side+"-schemas", "off")
		t.setIf(strings.EqualFold(v.get("decimal.format"), "numeric"), "json-"+side+"-decimals", "numeric")
	case v.isAvro():
		t.checkAvro(v)
	case v.format() == "string":
		encoding := strings.ReplaceAll(cmp.Or(v.get("converter.encoding"), "UTF8"), "-", "")
		if !strings.EqualFold(encoding, "UTF8") {
			t.connector.fail("%s.converter.encoding is not UTF-8, the only one that ctcast writes; load the tables into new topics with `ctcast run`", v.name)
		}
	}
}

func (t *Translation) checkAvro(v converter) {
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
