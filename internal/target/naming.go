package target

import "strings"

// Naming turns a source table's name into the target's. In both patterns
// {schema} and {table} stand for the source's; an empty one keeps that part.
type Naming struct {
	Schema, Table string
}

// Of returns the name in the target of a source table.
func (n Naming) Of(schema, table string) Name {
	fill := strings.NewReplacer("{schema}", schema, "{table}", table)
	name := Name{Schema: schema, Table: table}
	if n.Schema != "" {
		name.Schema = fill.Replace(n.Schema)
	}
	if n.Table != "" {
		name.Table = fill.Replace(n.Table)
	}
	return name
}
