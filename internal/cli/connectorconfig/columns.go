package connectorconfig

import (
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// columnRule is some columns of some tables.
type columnRule struct{ tables, columns pattern }

// columnRules splits patterns for schema.table.column. It assumes that no name which
// does not exist yet will have a dot in it.
func (t *Translation) columnRules(property string, list patterns) (rules []columnRule) {
	c := t.connector
	for _, p := range list {
		for _, h := range c.split(property, p) {
			rule := columnRule{c.part(property, h.before), c.part(property, h.after)}
			possible := len(splitAtDot(h.before)) > 0 && len(h.after.Sub) > 0
			needsDot := fixedDots(h.before) > tableDots || fixedDots(h.after) > columnDots
			if possible && (!needsDot || len(rule.columns.among(t.columnsIn(rule.tables))) > 0) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// columnsIn returns the names of the columns of the selected tables that a pattern matches.
func (t *Translation) columnsIn(tables pattern) (names []string) {
	for _, table := range t.selection.selected {
		if tables.match(table.String()) {
			names = append(names, source.ColumnNames(valueColumns(table))...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// applyRules gives each rule's columns to the entry of table-settings for its tables.
func (t *Translation) applyRules(property string, rules []columnRule, apply func(entry *tableSettings, columns string)) {
	s := &t.selection
	for _, rule := range rules {
		name := rule.tables.plain(tableDots)
		switch {
		case len(rule.tables.among(s.names)) > 0:
			apply(t.entry(rule.tables.spell(tableDots, s.names)), rule.columns.spell(columnDots, t.columnsIn(rule.tables)))
		case t.connector.offline, name != "" && !s.selects(name):
		case s.byName:
			t.note(property, fmt.Sprintf("no published table matches %s yet, so that part is left out; "+
				"if you add such a table to `tables`, give it its table-settings, or it is published whole", rule.tables.text))
		default:
			// ctcast refuses an entry that matches no table, and without it a later table would be published whole.
			s.exclude = append(s.exclude, rule.tables)
			t.note(property, fmt.Sprintf("no published table matches %s yet, so that is under `exclude-tables`; "+
				"to publish such a table, give it its table-settings and remove it there", rule.tables.text))
		}
	}
}

func (t *Translation) translateColumnLists() {
	const include, exclude = "column.include.list", "column.exclude.list"
	c := t.connector
	t.columns = c.filter("column")
	t.applyRules(exclude, t.columnRules(exclude, t.columns.exclude), func(entry *tableSettings, columns string) {
		entry.Exclude = appendNew(entry.Exclude, columns)
	})
	for _, table := range t.selection.selected {
		if len(t.published(table)) == 0 && len(valueColumns(table)) > 0 {
			c.fail("the connector's column lists leave no column of table %q; leave the table out with --set table.exclude.list=TABLE", table.String())
		}
	}
	if len(t.columns.include) == 0 {
		return
	}
	// Entries do not add up their `columns`, so each table gets its own.
	t.listByName(include, "a later table would lack its `columns`")
	rules := t.columnRules(include, t.columns.include)
	for _, table := range t.selection.selected {
		entry, names := t.entry(table.String()), source.ColumnNames(valueColumns(table))
		for _, rule := range rules {
			if rule.tables.match(table.String()) {
				entry.Columns = appendNew(entry.Columns, rule.columns.spell(columnDots, names))
			}
		}
		// The pipeline remembers exclude but not columns, so these stay hidden even if the setting is lost.
		for _, name := range columnNames(table) {
			if !t.columns.include.match(table.String() + "." + name) {
				entry.Exclude = appendNew(entry.Exclude, name)
			}
		}
	}
}

// published returns the columns that are in a table's values.
func (t *Translation) published(table source.Table) []source.Column {
	return slices.DeleteFunc(valueColumns(table), func(c source.Column) bool { return !t.columns.includes(table.String() + "." + c.Name) })
}

// valueColumns returns the captured and the computed columns of a table.
func valueColumns(table source.Table) []source.Column {
	columns := slices.Clone(table.Captures[0].Columns)
	for _, column := range table.Captures[len(table.Captures)-1].Columns {
		if !slices.ContainsFunc(columns, func(c source.Column) bool { return c.Name == column.Name }) {
			columns = append(columns, column)
		}
	}
	for _, computed := range table.Captures[0].Computed {
		columns = append(columns, computed.Column)
	}
	return columns
}

// columnNames returns the columns that all of a table's captures have.
func columnNames(table source.Table) []string {
	newest := source.ColumnNames(table.Captures[len(table.Captures)-1].Columns)
	return slices.DeleteFunc(source.ColumnNames(table.Captures[0].Columns), func(name string) bool { return !slices.Contains(newest, name) })
}
