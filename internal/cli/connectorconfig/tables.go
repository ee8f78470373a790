package connectorconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// selection is the choice of tables: the connector's, and then the pipeline's.
type selection struct {
	schemas, tables filter
	// signals is the table of signals, in lower case, if the connector has one.
	signals string
	// selected are the captured tables that the connector publishes. Names has their names.
	selected []source.Table
	names    []string
	// include and exclude become `tables` and `exclude-tables`, unless byName is set.
	include, exclude patterns
	// byName says that no table is published but the selected ones.
	byName bool
}

func (s *selection) selects(name string) bool {
	schema, _, _ := strings.Cut(name, ".")
	onlySignals := strings.ToLower(name) == s.signals && !s.tables.include.match(name)
	return s.schemas.includes(schema) && s.tables.includes(name) && !onlySignals
}

func (t *Translation) selectTables(captured []source.Table) {
	c, s := t.connector, &t.selection
	s.schemas, s.tables = c.filter("schema"), c.filter("table")
	s.signals, _ = strings.CutPrefix(strings.ToLower(c.own["signal.data.collection"]), strings.ToLower(t.database)+".")
	s.include, s.exclude = s.tables.include, slices.Concat(s.tables.exclude, c.tablesIn("schema.exclude.list", s.schemas.exclude))
	if len(s.include) == 0 {
		s.include = c.tablesIn("schema.include.list", s.schemas.include)
	}
	s.byName = len(s.include) > 0 && !slices.ContainsFunc(s.include, func(p pattern) bool { return p.plain(tableDots) == "" })
	if c.offline {
		captured = t.exampleCatalog()
	}
	for _, table := range captured {
		if table.Name != "" && s.selects(table.String()) {
			s.selected, s.names = append(s.selected, table), append(s.names, table.String())
		}
	}
	if len(s.selected) == 0 && !c.offline {
		c.fail("the connector selects none of the %d tables with change data capture that this login sees; check table.include.list, --source and the login's rights", len(captured))
	}
	inOtherSchema := func(name string) bool { return !s.schemas.includes(name[:strings.Index(name, ".")]) }
	if len(s.schemas.include) > 0 && slices.ContainsFunc(slices.Concat(s.include.exampleTables(), t.matchingAny(captured)), inOtherSchema) {
		t.listByName("schema.include.list", "it narrows table.include.list")
	}
}

// matchingAny returns the names of the tables that the include list matches.
func (t *Translation) matchingAny(tables []source.Table) (names []string) {
	for _, table := range tables {
		if t.selection.include.match(table.String()) {
			names = append(names, table.String())
		}
	}
	return names
}

// tablesIn turns patterns for schemas into patterns for all their tables.
func (c *Connector) tablesIn(property string, schemas patterns) (tables patterns) {
	for _, p := range schemas {
		tables = append(tables, c.part(property, concat(p.tree, c.compile(property, `\..*`).tree)))
	}
	return tables
}

// exampleTables returns names of tables that the connector would publish if they existed.
func (t *Translation) exampleTables(more patterns) []string {
	s := &t.selection
	names := slices.Concat(s.include.exampleTables(), more.exampleTables(), t.connector.compile("", ".*").exampleTables())
	return slices.DeleteFunc(names, func(name string) bool { return !s.selects(name) })
}

// exampleCatalog stands in for a database. Its tables have no columns, and include
// those that a transform or a mask names, so that these are checked.
func (t *Translation) exampleCatalog() (tables []source.Table) {
	named := slices.Clone(t.topicPatterns)
	for _, m := range t.mappers() {
		for _, rule := range t.columnRules(m.property, m.patterns) {
			named = append(named, rule.tables)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(t.exampleTables(named)))) {
		schema, table, _ := strings.Cut(name, ".")
		tables = append(tables, source.Table{Schema: schema, Name: table, Captures: []source.Capture{{}}})
	}
	return tables
}

// listByName is for a property whose effect on later tables cannot be written as settings.
func (t *Translation) listByName(property, reason string) {
	if !t.selection.byName {
		t.note(property, reason+", so the tables are listed by name; add later ones to `tables`, with their table-settings")
	}
	t.selection.byName = true
}

// writeSelection comes last, since other properties may narrow the selection.
func (t *Translation) writeSelection() {
	c, s := t.connector, &t.selection
	for _, p := range s.include {
		// ctcast refuses a pattern that matches nothing.
		if len(p.among(s.names)) == 0 && !c.offline {
			t.note(c.firstUnder("table.include.list", "schema.include.list"),
				fmt.Sprintf("%s matches no published table, and is left out; add it to `tables` once it does", p.text))
		} else {
			t.tables = appendNew(t.tables, p.spell(tableDots, s.names))
		}
	}
	if s.byName {
		t.tables = slices.Sorted(slices.Values(s.names))
		return
	}
	for _, p := range s.exclude {
		t.excluded = appendNew(t.excluded, p.spell(tableDots, t.captured))
	}
	for _, name := range t.captured {
		if strings.ToLower(name) == s.signals && !s.selects(name) {
			t.excluded = appendNew(t.excluded, name)
		}
	}
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
