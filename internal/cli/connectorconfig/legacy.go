package connectorconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	serverName     = "database.server.name"
	schemaNames    = "schema.name.adjustment.mode"
	extractRow     = "io.debezium.transforms.ExtractNewRecordState"
	olderUnwrapper = "io.debezium.transforms.UnwrapFromEnvelope"
	// payloadID names the column of an outbox that gives the key if table.field.event.key does not.
	payloadID = "table.field.event.payload.id"
)

// legacy reports whether the connector is from Debezium 1.x.
func (c *Connector) legacy() bool { return c.Release != "" }

func (p Properties) isLegacy() bool {
	hasLaterNames := p["topic.prefix"] != "" && p["database.names"] != ""
	return p[serverName] != "" && !hasLaterNames
}

// adoptLegacy recognises the properties of Debezium 1.x, and adds those that say the
// same to a later release. The rest of the translation knows only the latter.
func (c *Connector) adoptLegacy() {
	if !c.own.isLegacy() {
		return
	}
	c.own = maps.Clone(c.own)
	c.Release = "1.9"
	c.omitsDatabase = c.own["database.dbname"] != ""
	c.renameLegacy()
	c.supply(schemaNames, "avro")
	// Debezium 1.2 dropped this mode, and brought the topic of schema changes.
	if strings.EqualFold(c.own["snapshot.mode"], "initial_schema_only") {
		c.Release = "1.1"
		c.own["snapshot.mode"] = "schema_only"
		c.own["include.schema.changes"] = "false"
	}
	for _, alias := range splitList(c.own["transforms"]) {
		prefix := "transforms." + alias + "."
		if class := c.own[prefix+"type"]; class == extractRow || class == olderUnwrapper {
			c.own[prefix+"type"] = extractRow
			c.supply(prefix+"delete.handling.mode", "drop")
		}
		if key := prefix + "table.field.event.key"; c.own[key] == "" {
			c.supply(key, c.own[prefix+payloadID])
			c.read[prefix+payloadID] = true
		}
	}
}

func (c *Connector) renameLegacy() {
	// Debezium 1.x ignores a topic.prefix.
	delete(c.own, "topic.prefix")
	names := map[string]string{serverName: "topic.prefix", "database.dbname": "database.names", "heartbeat.topics.prefix": "topic.heartbeat.prefix"}
	for _, kind := range []string{"schema", "table", "column"} {
		names[kind+".whitelist"], names[kind+".blacklist"] = kind+".include.list", kind+".exclude.list"
	}
	for old, name := range names {
		if value := c.own[old]; value != "" {
			c.own[name] = cmp.Or(c.own[name], value)
		}
		delete(c.own, old)
	}
	// These name the brokers and their login. The report lists them under their old names.
	const history = "database.history."
	for _, old := range c.under(history) {
		c.supply("schema.history.internal."+strings.TrimPrefix(old, history), c.own[old])
	}
}

// supply gives a property a value if it has none. No finding is about such a property.
func (c *Connector) supply(name, value string) {
	if c.own[name] == "" {
		c.own[name], c.read[name] = value, true
	}
}

// translateLegacy translates what has no counterpart among the later properties.
func (t *Translation) translateLegacy() {
	c := t.connector
	if !c.legacy() {
		return
	}
	t.Set("debezium-version", c.Release)
	t.setIf(strings.EqualFold(c.get(schemaNames), "none"), "schema-names", "none")
	if strings.EqualFold(c.get("source.struct.version"), "v1") {
		t.needConsent("source.struct.version", "`source` gets the fields of version v2, and its `snapshot` becomes text")
	}
	if strings.EqualFold(c.get("source.timestamp.mode"), "processing") {
		t.needConsent("source.timestamp.mode", "source.ts_ms becomes the time of the commit")
	}
}

// compareLegacyOutbox names what EventRouter did otherwise before 2.0.
func (x transform) compareLegacyOutbox(o *outboxSettings) {
	if fallback := x.get(payloadID); fallback != "" && fallback != o.Key {
		x.needConsent(x.name+"."+payloadID, "a message whose table.field.event.key is NULL gets no key, and not this column's value")
	}
	const envelope = "before 1.2, Debezium put the payload into an envelope with eventType, and ctcast does not; " +
		"to keep that, --set its table.fields.additional.placement with type:envelope:eventType first"
	switch {
	case slices.ContainsFunc(o.Extra, func(placement string) bool { return strings.HasSuffix(placement, ":eventType") }):
	case x.connector.Release == "1.1":
		x.needConsent(x.name, envelope)
	default:
		x.note(x.name, envelope)
	}
}

// legacyTransactionTopic returns the whole name that Debezium 1.8 and 1.9 can give that topic, or "".
func (c *Connector) legacyTransactionTopic() string {
	const property = "transaction.topic"
	if !c.legacy() {
		return ""
	}
	c.read[property] = true
	return c.fill(property, strings.ReplaceAll(c.own[property], "${"+serverName+"}", c.Prefix))
}
