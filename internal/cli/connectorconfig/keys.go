package connectorconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
)

const keyColumns = "message.key.columns"

// translateKeys gives `key` to the tables whose keys the connector chooses.
func (t *Translation) translateKeys() {
	c := t.connector
	rules := t.keyRules()
	// Compaction would keep one row of those that share a key, so whoever asks for it takes the key for unique.
	compacted := strings.Contains(c.get("topic.creation.default.cleanup.policy"), "compact")
	for _, table := range t.selection.selected {
		key, r := keyOf(table, rules), t.route(table.String())
		chosen := splitList(cmp.Or(r.bareKey, r.keyFields))
		keepsOwnKey := key == nil && slices.Equal(chosen, ownKey(table))
		if chosen != nil && !keepsOwnKey && !c.offline {
			key = chosen
		}
		if key == nil || r.outbox != nil {
			continue
		}
		if r.keyFields != "" && !isUnique(table, key) {
			t.needConsent(r.keyTransform, fmt.Sprintf("an update of a key column of %s will be a delete of the old key and a create of the new", table))
		}
		entry := t.entry(table.String())
		entry.Key = key
		switch {
		case isUnique(table, key):
		case compacted, includesUnique(table, key):
			entry.KeyUniqueness = "vouched"
		default:
			entry.KeyUniqueness = "shared"
		}
	}
}

// keyRule is one table:column,column of message.key.columns.
type keyRule struct{ tables, columns patterns }

func (t *Translation) keyRules() (rules []keyRule) {
	c := t.connector
	for entry := range strings.SplitSeq(c.get(keyColumns), ";") {
		tables, columns, paired := strings.Cut(entry, ":")
		if !paired && strings.TrimSpace(entry) != "" {
			c.fail("%s is not written as schema.table:column,column;...; correct it", keyColumns)
		}
		rule := keyRule{t.withoutDatabase(keyColumns, c.parsePatterns(keyColumns, tables)), c.parsePatterns(keyColumns, columns)}
		isLater := func(name string) bool { return t.selection.selects(name) && !slices.Contains(t.selection.names, name) }
		if !t.selection.byName && slices.ContainsFunc(rule.tables.exampleTables(), isLater) {
			t.note(keyColumns, "only today's tables get `key`; a later table has its own key unless you give it that setting")
		}
		rules = append(rules, rule)
	}
	return rules
}

// withoutDatabase is for the properties whose names may also start with the database's.
func (t *Translation) withoutDatabase(property string, list patterns) patterns {
	startsWithDatabase := func(name string) bool {
		return strings.HasPrefix(strings.ToLower(strings.ReplaceAll(name, `\.`, ".")), strings.ToLower(t.database)+".")
	}
	var all patterns
	for _, p := range list {
		if !startsWithDatabase(p.text) || slices.ContainsFunc(t.selection.names, startsWithDatabase) {
			all = append(all, p)
		}
		all = append(all, t.connector.after(property, p, t.database)...)
	}
	return all
}

func keyOf(table source.Table, rules []keyRule) (key []string) {
	for _, rule := range rules {
		if !rule.tables.match(table.String()) {
			continue
		}
		for _, p := range rule.columns {
			for _, name := range p.among(columnNames(table)) {
				key = appendNew(key, name)
			}
		}
	}
	return key
}

// ownKey returns the columns that Debezium takes for a table's key by default.
func ownKey(table source.Table) []string {
	keys := table.Captures[0].Keys
	if len(keys) == 0 {
		return nil
	}
	return keys[max(0, slices.IndexFunc(keys, func(k source.Key) bool { return k.Foremost }))].Columns
}

func includesUnique(table source.Table, key []string) bool {
	return slices.ContainsFunc(table.Captures[0].Keys, func(k source.Key) bool {
		return !slices.ContainsFunc(k.Columns, func(column string) bool { return !slices.Contains(key, column) })
	})
}

func isUnique(table source.Table, key []string) bool {
	return slices.ContainsFunc(table.Captures[0].Keys, func(k source.Key) bool {
		return slices.Equal(slices.Sorted(slices.Values(k.Columns)), slices.Sorted(slices.Values(key)))
	})
}
