package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

const qualifiedTable = `TABLE_QUALIFIER sysname?, TABLE_OWNER sysname?, TABLE_NAME sysname?, `

// catalogProcedure is one of the procedures through which ODBC and JDBC drivers read the catalog.
type catalogProcedure struct {
	name string
	// params follow the table's name, owner and qualifier.
	params []Param
	// patterns is set if the name and the owner are LIKE patterns.
	patterns bool
	// columns and rows follow the table's qualifier, owner and name.
	columns string
	rows    func(*Call, *visit, *store.Table) []store.Row
}

func catalogProcedures() (procedures []Procedure) {
	pattern, id := sqltype.Sized(sqltype.NVarChar, 384), intType()
	for _, p := range []catalogProcedure{
		{
			name: "sp_tables", patterns: true, rows: tableKindRows, params: []Param{{Name: "@table_type", Type: pattern}},
			columns: `TABLE_TYPE sysname?, REMARKS sysname?`,
		},
		{
			name: "sp_columns_100", patterns: true, rows: odbcColumnRows, columns: odbcColumns,
			params: []Param{{Name: "@column_name", Type: pattern}, {Name: "@NameScope", Type: id}, {Name: "@ODBCVer", Type: id, Default: number(2)}},
		},
		{name: "sp_pkeys", rows: primaryKeyRows, columns: `COLUMN_NAME sysname?, KEY_SEQ smallint?, PK_NAME sysname?`},
		{
			name: "sp_statistics_100", rows: statisticsRows,
			params: []Param{{Name: "@index_name", Type: pattern}, {Name: "@is_unique", Type: pattern}, {Name: "@accuracy", Type: pattern}},
			columns: `NON_UNIQUE smallint?, INDEX_QUALIFIER sysname?, INDEX_NAME sysname?, TYPE smallint?, SEQ_IN_INDEX smallint?,
				COLUMN_NAME sysname?, COLLATION sysname?, CARDINALITY int?, PAGES int?, FILTER_CONDITION sysname?`,
		},
	} {
		table := []Param{
			{Name: "@table_name", Type: pattern, Required: p.name != "sp_tables"},
			{Name: "@table_owner", Type: pattern},
			{Name: "@table_qualifier", Type: pattern},
		}
		procedures = append(procedures, Procedure{Name: p.name, Params: append(table, p.params...), Run: p.run})
	}
	return procedures
}

func (p catalogProcedure) run(c *Call) error {
	if qualifier := c.Arg("@table_qualifier"); !qualifier.IsNull() && !store.SameName(c.Database.Collation, goString(qualifier), c.Database.Name) {
		return sqltype.Errorf(15250, "The database name component of the object qualifier must be the name of the current database.")
	}
	v := &visit{db: c.Database, state: c.State, rights: c.rights()}
	owner := func(t *store.Table) string { return c.State.Catalog.SchemaName(t.SchemaID) }
	tables := slices.SortedFunc(c.State.Tables(), func(a, b *store.Table) int {
		return cmp.Or(strings.Compare(owner(a), owner(b)), strings.Compare(a.Name, b.Name))
	})
	var rows []store.Row
	for _, t := range tables {
		if !v.rights.sees(t) || !c.selects("@table_name", t.Name, p.patterns) || !c.selects("@table_owner", owner(t), p.patterns) {
			continue
		}
		for _, row := range p.rows(c, v, t) {
			rows = append(rows, append(store.Row{word(c.Database.Name), word(owner(t)), word(t.Name)}, row...))
		}
	}
	return c.Result(catalogView{columns: qualifiedTable + p.columns}.describe(), rows)
}

// selects reports whether an argument is NULL or fits a name.
func (c *Call) selects(param, name string, pattern bool) bool {
	switch arg := c.Arg(param); {
	case arg.IsNull():
		return true
	case pattern:
		return sqltype.Like(textType().Collate(c.Database.Collation), word(name), arg, 0)
	}
	return store.SameName(c.Database.Collation, c.text(param), name)
}

func tableKindRows(c *Call, _ *visit, _ *store.Table) []store.Row {
	if !c.Arg("@table_type").IsNull() && !strings.Contains(c.text("@table_type"), "'TABLE'") {
		return nil
	}
	return []store.Row{{word("TABLE"), sqltype.Null()}}
}

func primaryKeyRows(_ *Call, _ *visit, t *store.Table) (rows []store.Row) {
	for _, ix := range t.Indexes {
		for i := 0; ix.Primary && i < len(ix.Keys); i++ {
			rows = append(rows, store.Row{word(t.Columns[ix.Keys[i].Column].Name), number(i + 1), word(ix.Name)})
		}
	}
	return rows
}

// statisticsRows starts with a row about the table, and then lists unique indexes first, a clustered
// one before others, and those by name.
func statisticsRows(c *Call, _ *visit, t *store.Table) []store.Row {
	const clustered, other = 1, 3
	var null sqltype.Value
	var rows []store.Row
	for _, ix := range t.Indexes {
		if ix.Name == "" || !c.selects("@index_name", ix.Name, true) || !ix.Unique && strings.EqualFold(c.text("@is_unique"), "Y") {
			continue
		}
		kind, direction := other, map[bool]string{false: "A", true: "D"}
		if ix.Clustered {
			kind = clustered
		}
		for i, key := range ix.Keys {
			rows = append(rows, store.Row{
				flag(!ix.Unique), word(t.Name), word(ix.Name), number(kind), number(i + 1),
				word(t.Columns[key.Column].Name), word(direction[key.Descending]), null, null, null,
			})
		}
	}
	slices.SortStableFunc(rows, func(a, b store.Row) int {
		return cmp.Or(cmp.Compare(a[0].Int(), b[0].Int()), cmp.Compare(a[3].Int(), b[3].Int()),
			strings.Compare(strings.ToLower(goString(a[2])), strings.ToLower(goString(b[2]))))
	})
	return append([]store.Row{{null, null, null, number(0), null, null, null, number(t.Len()), null, null}}, rows...)
}
