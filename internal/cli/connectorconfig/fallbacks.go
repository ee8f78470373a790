package connectorconfig

import (
	"maps"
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
		{[]string{"snapshot.select.statement.overrides"},
			"a later snapshot or repair reads every row and column; the table's `where` or `exclude` would hide some, but from its changes too", true},
		{[]string{"snapshot.include.collection.list"}, "any selected table may be loaded", true},
		{[]string{"converters", "post.processors", "sourceinfo.struct.maker", "transaction.metadata.factory", "producer.override.interceptor."},
			"plug-ins are not run, so values are published as the table has them", true},
		{[]string{"topic.naming.strategy"}, "topics are named <prefix>.<database>.<schema>.<table>", true},
		{[]string{"header.converter"}, "headers are written as Connect's default converter writes them", true},
		{[]string{"producer.override.partitioner."}, "keys are spread by Kafka's default partitioner", true},
		{[]string{"table.ignore.builtin"}, "not needed", false},
		{[]string{"table.whitelist", "table.blacklist", "column.whitelist", "column.blacklist", "schema.whitelist", "schema.blacklist"},
			"not applied, as Debezium ignores it from 2.0 on", false},
		{[]string{"table.", "column."}, "this filter is not applied", true},
		{[]string{"schema.history.", "database.history."}, "not needed: ctcast reads the columns from the capture instances", false},
		{[]string{"signal.", "incremental.snapshot.", "notification."}, "signals are not read; `ctcast snapshot` loads a table again", false},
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
	case "table.include", "table.exclude":
		return true // Debezium has never had these, and publishes every table
	case "header.converter":
		return value == "" || value == "org.apache.kafka.connect.storage.simpleheaderconverter"
	case "topic.naming.strategy":
		return value == "io.debezium.schema.schematopicnamingstrategy"
	}
	return value == ""
}

// listTheRest adds a Finding for every property that has not been translated.
func (t *Translation) listTheRest() {
	c, all := t.connector, fallbacks()
	c.read[ownOffsetsTopic] = true
	// The worker's header converter applies unless the connector has its own.
	given := Properties{"header.converter": c.worker["header.converter"]}
	maps.Copy(given, c.own)
	for name, value := range given {
		if c.read[name] || withoutEffect(name, value) {
			continue
		}
		for _, f := range all {
			if slices.ContainsFunc(f.prefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(name), prefix) }) {
				// Offline, the properties of the connection have not been read.
				if f.consent || !c.offline {
					t.Findings = append(t.Findings, Finding{Property: shownName(name), Effect: f.effect, NeedsConsent: f.consent})
				}
				break
			}
		}
	}
}
