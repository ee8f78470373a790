package connectorconfig

import (
	"cmp"
	"slices"
	"strings"
)

func (t *Translation) translateSideTopics() {
	c := t.connector
	transactions := cmp.Or(c.legacyTransactionTopic(), c.Prefix+t.delimiter+cmp.Or(c.get("topic.transaction"), "transaction"))
	if property := "provide.transaction.metadata"; c.flag(property, false) {
		transactions = t.sideTopic(property, transactions)
		t.Set("transaction-metadata", "true")
		t.setIf(transactions != c.Prefix+".transaction", "transaction-topic", transactions)
	}
	if c.flag("include.schema.changes", true) {
		t.Set("schema-change-topic", t.sideTopic("include.schema.changes", c.Prefix))
	}
	t.translateHeartbeats()
}

func (t *Translation) translateHeartbeats() {
	const standard, property, action = "__debezium-heartbeat", "heartbeat.interval.ms", "heartbeat.action.query"
	c := t.connector
	topic := cmp.Or(c.get("topic.heartbeat.name"), cmp.Or(c.get("topic.heartbeat.prefix"), standard)+t.delimiter+c.Prefix)
	interval, query := c.positive(property), c.own[action]
	c.read[action] = true
	if interval == "" {
		return
	}
	topic = t.sideTopic(property, topic)
	t.Set("heartbeat-interval", interval+"ms")
	t.setIf(topic != standard+"."+c.Prefix, "heartbeat-topic", topic)
	if query != "" && !strings.EqualFold(strings.TrimRight(query, "; "), "select 1") {
		t.needConsent(action, "ctcast does not run it, so a table that it writes gets no more events; if consumers wait for those, run it from a job")
	}
}

// sideTopic returns where the connector sends its own records of one kind. If ctcast cannot
// write them as the transforms and converters do, it says so and returns the unrouted topic.
func (t *Translation) sideTopic(property, unrouted string) string {
	r := t.transform(record{topic: unrouted, side: true})
	amongTables := slices.ContainsFunc(t.selection.names, func(name string) bool { return t.route(name).topic == r.topic })
	switch {
	case amongTables:
		t.needConsent(property, "a transform sends these records to a table's topic; ctcast writes them to "+unrouted)
		return unrouted
	case r.shared || r.bareKey+r.keyFields != "":
		t.needConsent(property, "a transform changes the keys of these records, and ctcast writes them unchanged")
	case t.valueFormat != "" && !t.delegated:
		t.needConsent(property, "these records are written as JsonConverter writes them, and not by value.converter")
	}
	return r.topic
}
