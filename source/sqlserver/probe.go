package sqlserver

import (
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// probeSQL finds a change table's first commit after @p1. The order keeps the server to the clustered index.
const probeSQL = `SELECT %d, __$start_lsn FROM (SELECT TOP (1) __$start_lsn FROM %s ` + byRow + `
WHERE __$start_lsn > CAST(@p1 AS binary(10)) AND __$start_lsn <= @newest ORDER BY __$start_lsn) f`

// probes are the statements that find which of some tables have changed, by one seek each.
// They are kept while polls ask about the same tables.
type probes struct {
	tables     []*instance
	skipLocked string
	statements []probe
}

type probe struct {
	// sql gives a row for each member that has changed. A last number, one past the members,
	// comes with the commit up to which it has looked.
	sql string
	// members are indexes into probes.tables.
	members []int
}

func (s *Source) probesFor(c *conn, known *catalog, cursors []source.Cursor) (*probes, error) {
	tables := make([]*instance, len(cursors))
	for i, cursor := range cursors {
		tables[i] = known.instances[cursor.Capture.ID]
		if tables[i] == nil {
			return nil, errChanged(cursor.Capture.Name)
		}
	}
	if last := s.lastProbes.Load(); last != nil && last.skipLocked == c.skipLocked && slices.Equal(last.tables, tables) {
		return last, nil
	}
	p := &probes{tables: tables, skipLocked: c.skipLocked}
	indexes := make([]int, len(tables))
	for i := range indexes {
		indexes[i] = i
	}
	for _, members := range intoStatements(indexes, func(i int) int64 { return tables[i].objectID }) {
		var branches []string
		for n, i := range members {
			branches = append(branches, fmt.Sprintf(probeSQL, n, tables[i].changeName()))
		}
		branches = append(branches, fmt.Sprintf("SELECT %d, @newest", len(members)))
		p.statements = append(p.statements, probe{c.ifCommittedSince(unionOfSeeks(branches)), members})
	}
	s.lastProbes.Store(p)
	return p, nil
}

// findings are what probes have found, for each of their tables.
type findings []struct {
	// first is the table's first commit up to looked, or zero if it has none.
	first, looked lsn
}

func (f findings) statement(p probe, after lsn) statement {
	return statement{p.sql, params{after[:]}, func(row cells) bool {
		if n := int(row[0].Int); n < len(p.members) {
			f[p.members[n]].first = row.lsn(1)
			return true
		}
		for _, i := range p.members {
			f[i].looked = row.lsn(1)
		}
		return true
	}}
}

// forget drops what a probe had found before it failed.
func (f findings) forget(p probe) {
	for _, i := range p.members {
		f[i].looked = lsn{}
	}
}

// changedUpTo takes a table for changed unless its probe has looked far enough to rule that out.
func (f findings) changedUpTo(end lsn) []bool {
	changed := make([]bool, len(f))
	for i, found := range f {
		changed[i] = found.looked.compare(end) < 0 || !found.first.isZero() && found.first.compare(end) <= 0
	}
	return changed
}
