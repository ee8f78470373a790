package connectorconfig

import (
	"slices"
	"strings"
)

// fallback says what ctcast does in place of the untranslated properties whose names
// start with one of its prefixes. The prefixes must be in lower case.
type fallback struct {
	prefixes []string
	effect   string
	consent  bool
}

// fallbacks returns the fallbacks in the order in which they are tried.
func fallbacks() []fallback {
	return []fallback{
		{[]string{"skipped.operations"}, "every operation is published", true},
		{[]string{"skip.messages.without.change"}, "updates that change no published column are published too", true},
		{[]string{"snapshot.select.statement.overrides"}, "a load reads every row of a table", true},
		{[]string{"snapshot.include.collection.list"}, "any selected table may be loaded", true},
		{[]string{"column.propagate.source.type", "datatype.propagate.source.type"}, "schemas lack the __debezium.source parameters", true},
		{[]string{"converters", "post.processors", "sourceinfo.struct.maker", "transaction.metadata.factory", "producer.override.interceptor."},
			"plug-ins are not run, so values are published as the table has them", true},
		{[]string{"topic.naming.strategy"}, "topics are named <prefix>.<database>.<schema>.<table>", true},
		{[]string{"header.converter"}, "headers are written as Connect's default converter writes them", true},
		{[]string{"producer.override.partitioner."}, "keys are spread by Kafka's default partitioner", true},
		{[]string{"table.ignore.builtin"}, "not needed", false},
		{[]string{"table.", "column.", "schema.whitelist", "schema.blacklist"}, "this filter is not applied", true},
		{[]string{"schema.history.", "database.history."}, "not needed: ctcast reads the columns from the capture instances", false},
		{[]string{"signal.", "incremental.snapshot.", "notification."}, "signals are not read; `ctcast snapshot` loads a table again", false},
		{[]string{"heartbeat.action.query"}, "not needed: ctcast advances on an idle database without writing to it", false},
		{[]string{"snapshot."}, "not needed: loads take no locks, and --chunk-rows and --snapshot-workers pace them", false},
		{[]string{"errors.", "event.", "retriable."}, "ctcast retries transient faults, and holds a table rather than skip a change", false},
		{[]string{"tasks.max", "poll.", "max.", "query.", "streaming.", "data.query.mode", "exactly.once.", "transaction.boundary"},
			"not needed: ctcast has its own pace and transactions", false},
		{[]string{"driver.truststore", "database.truststore", "database.ssl.truststore"}, "ctcast reads no Java key store; export its CA, and give that with --source-ca", false},
		{[]string{"driver.", "database."}, "not carried over; if the connection needs it, add the option to `source`", false},
		{[]string{"topic.creation."}, "new topics are compacted, and follow --partitions and --keep-history", false},
		{[]string{""}, "ignored", false},
	}
}

// withoutEffect reports whether a property says no more than its absence would.
func withoutEffect(name, value string) bool {
	value = strings.ToLower(value)
	switch name {
	case "skipped.operations":
		return !slices.ContainsFunc(splitList(value), func(op string) bool { return op != "t" && op != "none" })
	case "skip.messages.without.change":
		return value == "false"
	case "header.converter":
		return value == "org.apache.kafka.connect.storage.simpleheaderconverter"
	case "topic.naming.strategy":
		return value == "io.debezium.schema.schematopicnamingstrategy"
	}
	return value == ""
}

// listTheRest adds a Finding for every property that has not been translated.
func (t *Translation) listTheRest() {
	c, all := t.connector, fallbacks()
	c.read[ownOffsetsTopic] = true
	for _, name := range c.under("") {
		if c.read[name] || withoutEffect(name, c.own[name]) {
			continue
		}
		for _, f := range all {
			if slices.ContainsFunc(f.prefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(name), prefix) }) {
				t.Findings = append(t.Findings, Finding{Property: shownName(name), Effect: f.effect, NeedsConsent: f.consent})
				break
			}
		}
	}
}
