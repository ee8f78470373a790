package tables_test

import (
	"maps"

	"github.com/ctcast/ctcast/internal/condition"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// matches stands in for the server. The conditions of scripts test only the key, and may be empty.
func (p *pipeline) matches(t *tables.Table, where string, key int) bool {
	if where == "" {
		return true
	}
	bound, err := condition.Filter(where, &p.db.originOf(t).Captures[0], p.info)
	if err != nil {
		panic(err)
	}
	return condition.MayMatch(bound, bound.Columns(), source.Row{{State: source.Present, Int: int64(key)}})
}

// filteredRows returns the rows that a table's topic is meant to have.
func (p *pipeline) filteredRows(t *tables.Table) map[int]int {
	rows := maps.Clone(p.db.originOf(t).rows)
	maps.DeleteFunc(rows, func(key, _ int) bool { return !p.matches(t, t.Record().Where, key) })
	return rows
}

// isLoaded reports whether a table's load publishes a row that it visits.
func (p *pipeline) isLoaded(t *tables.Table, key int) bool {
	load := t.Load().Record()
	inTopic := load.Except != "" && p.matches(t, load.Except, key)
	inScope := len(load.Filled) > 0 || p.matches(t, load.Only, key) && !inTopic
	return inScope && p.matches(t, t.Record().Where, key)
}
