package connectorconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/source"
)

// mask is a property that hides or cuts the values of some columns.
type mask struct {
	property string
	patterns
	// database is the name with which a mask's pattern may start. A column list's may not.
	database string
}

func (m mask) covers(column string) bool { return m.match(column) || m.match(m.database+"."+column) }

func (m mask) mayCoverUnder(prefix string) bool {
	return m.mayMatchUnder(prefix) || m.mayMatchUnder(m.database+"."+prefix)
}

func (t *Translation) translateTables(database string, captured []source.Table) {
	c := t.connector
	schemas := c.filter("schema")
	tables := c.filter("table")
	columns := c.filter("column")
	var masks []mask
	for _, name := range slices.Concat(c.under("column.mask."), c.under("column.truncate.")) {
		masks = append(masks, mask{name, c.patterns(name), database})
	}
	signals := strings.ToLower(c.own["signal.data.collection"])
	for _, table := range captured {
		name := table.String()
		if table.Name == "" || !schemas.includes(table.Schema) || !tables.includes(name) {
			continue
		}
		if signals == strings.ToLower(database+"."+name) && !tables.include.match(name) {
			continue
		}
		t.tables = append(t.tables, name)
		settings := tableSettings{Key: t.keyOf(database, table), Columns: t.columnsOf(table, columns, masks)}
		if settings.Columns != nil {
			// The pipeline remembers exclude but not columns, so these stay hidden even if the setting is lost.
			settings.Exclude = slices.DeleteFunc(columnNames(table), func(name string) bool { return slices.Contains(settings.Columns, name) })
		}
		settings.Topic, settings.RecordNamespace = t.topicOf(database, table)
		if settings.Key != nil || settings.Columns != nil || settings.Topic+settings.RecordNamespace != "" {
			t.tableSettings[name] = settings
		}
	}
	for _, m := range masks {
		if !slices.ContainsFunc(t.Findings, func(f Finding) bool { return f.NeedsConsent && f.Property == shownName(m.property) }) {
			t.note(m.property, "it matches no published column, and is left out")
		}
	}
	slices.Sort(t.tables)
	filtered := schemas.given() || tables.given() || columns.given()
	customised := len(masks) > 0 || len(t.tableSettings) > 0
	switch {
	case len(t.tables) == 0:
		c.fail("the connector selects none of the %d tables with change data capture that this login sees; check table.include.list, --source and the login's rights", len(captured))
	case len(t.tables) < len(captured) || filtered || customised:
		t.note(c.firstUnder("table.include.list", "table.exclude.list", "schema.include.list", "schema.exclude.list", "column.", "message.key.columns", "topic."),
			"the tables are now listed by name; add later ones to `tables`")
	default:
		t.tables = nil
	}
}

// columnsOf returns nil only if no column, present or future, is to be left out.
func (t *Translation) columnsOf(table source.Table, columns filter, masks []mask) []string {
	prefix := table.String() + "."
	restricted := columns.include.given() || columns.exclude.mayMatchUnder(prefix) ||
		slices.ContainsFunc(masks, func(m mask) bool { return m.mayCoverUnder(prefix) })
	if !restricted {
		return nil
	}
	kept := columnNames(table)
	for _, computed := range table.Captures[0].Computed {
		kept = append(kept, computed.Name)
	}
	kept = slices.DeleteFunc(kept, func(name string) bool { return !columns.includes(prefix + name) })
	for _, m := range masks {
		kept = slices.DeleteFunc(kept, func(name string) bool {
			masked := m.covers(prefix + name)
			if masked {
				t.needConsent(m.property, fmt.Sprintf("ctcast neither masks nor cuts values, so column %q is left out", prefix+name))
			}
			return masked
		})
	}
	if len(kept) == 0 {
		t.connector.fail("the connector's column lists and masks leave no column of table %q; leave the table out with --set table.exclude.list=TABLE", table.String())
	}
	t.note(t.connector.firstUnder("column."), "the columns are now listed by name; add later ones to `columns` under table-settings")
	return kept
}

// columnNames returns the columns that all of a table's captures have.
func columnNames(table source.Table) []string {
	var names []string
	for _, column := range table.Captures[0].Columns {
		if slices.ContainsFunc(table.Captures[len(table.Captures)-1].Columns, func(c source.Column) bool { return c.Name == column.Name }) {
			names = append(names, column.Name)
		}
	}
	return names
}

func (t *Translation) keyOf(database string, table source.Table) []string {
	const property = "message.key.columns"
	c := t.connector
	var key []string
	for entry := range strings.SplitSeq(c.get(property), ";") {
		tables, columns, paired := strings.Cut(entry, ":")
		if !paired && strings.TrimSpace(entry) != "" {
			c.fail("%s is not written as schema.table:column,column;...; correct it", property)
		}
		if named := c.parsePatterns(property, tables); !named.match(table.String()) && !named.match(database+"."+table.String()) {
			continue
		}
		for _, pattern := range c.parsePatterns(property, columns).compiled {
			for _, name := range columnNames(table) {
				if pattern.MatchString(name) && !slices.Contains(key, name) {
					key = append(key, name)
				}
			}
		}
	}
	return key
}

// topicOf returns a table's topic and record namespace, each "" if ctcast would choose the
// same. A router changes the topic, but the schemas keep the unrouted name.
func (t *Translation) topicOf(database string, table source.Table) (topic, namespace string) {
	const longestTopic = 249
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	c := t.connector
	parts := []string{c.Prefix, database, table.Schema, table.Name}
	short := []string{c.Prefix, table.Schema, table.Name}
	byDefault := kafka.TopicName(parts...)
	if c.legacy() {
		byDefault = kafka.TopicName(short...)
	}
	if c.omitsDatabase {
		parts = short
	}
	var name []byte
	for _, unit := range utf16.Encode([]rune(strings.Join(parts, cmp.Or(c.get("topic.delimiter"), ".")))) {
		if strings.ContainsRune(legal, rune(unit)) {
			name = append(name, byte(unit))
		} else {
			name = append(name, '_')
		}
	}
	unrouted := string(name[:min(len(name), longestTopic)])
	topic = t.route(unrouted)
	if topic != unrouted {
		namespace = unrouted
	}
	if topic == byDefault {
		topic = ""
	}
	return topic, namespace
}
