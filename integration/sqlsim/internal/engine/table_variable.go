package engine

import (
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// ownVariables stands for a database that holds the running batch's table variables. It takes no
// part in transactions. No client can write this name.
const ownVariables = "\xfe"

func isTableVariable(table tsql.ObjectName) bool {
	return table.Schema == "" && strings.HasPrefix(table.Name, "@")
}

func (s *Session) variablesDB() *store.Database {
	if s.tableVariables == nil {
		s.tableVariables = store.NewDatabase(tempDBID, "tempdb", s.Collation(), s.engine.Now)
	}
	return s.tableVariables
}

// gathered keeps the rows of a procedure's results, and passes on the rest of its output.
type gathered struct {
	Output
	results []relation
	rows    *[]store.Row
}

func (g *gathered) Columns(columns []Column) error {
	rows := new([]store.Row)
	rel := relation{rows: streamOf(func() ([]store.Row, error) { return *rows, nil })}
	for _, c := range columns {
		rel.columns = append(rel.columns, expr{typ: c.Type})
	}
	g.results, g.rows = append(g.results, rel), rows
	return nil
}

func (g *gathered) Row(row []sqltype.Value) error {
	*g.rows = append(*g.rows, append(store.Row(nil), row...))
	return nil
}

func (*gathered) Done(int64, bool) error { return nil }

// insertExec runs INSERT ... EXEC.
func (b *batch) insertExec(s *tsql.Insert) error {
	output := &gathered{Output: b.out}
	b.out = output
	err := b.execute(s.Exec)
	if b.out = output.Output; err != nil {
		return err
	}
	return b.modify(s.Table.Name, func(bound *binder) (modification, error) { return bound.insert(s, output.results...) })
}
