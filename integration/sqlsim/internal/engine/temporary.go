package engine

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

const (
	// ownTempDB stands for the session's part of tempdb, which holds its temporary tables. No client
	// can write this name.
	ownTempDB        = "\xff"
	tempDBID         = 2
	maxTemporaryName = 116
)

func isTemporary(table tsql.ObjectName) bool { return strings.HasPrefix(table.Name, "#") }

// databaseOf names the database that holds a table.
func databaseOf(table tsql.ObjectName) string {
	if isTemporary(table) {
		return ownTempDB
	}
	if isTableVariable(table) {
		return ownVariables
	}
	return table.Database
}

// tempDB has the server's collation, whatever the current database's is.
func (s *Session) tempDB() *store.Database {
	if s.temporary == nil {
		s.temporary = store.NewDatabase(tempDBID, "tempdb", s.engine.collation, s.engine.Now)
	}
	return s.temporary
}

func checkTemporaryName(name string) error {
	switch {
	case strings.HasPrefix(name, "##"):
		return sqltype.Unsupported("global temporary tables")
	case len([]rune(name)) > maxTemporaryName:
		return sqltype.Errorf(193, "The object or column name starting with '%s' is too long. The maximum length is 116 characters.", name).WithClass(15)
	}
	return nil
}

// dropTemporaries ends the temporary tables that dynamic SQL has created.
func (b *batch) dropTemporaries() error {
	if len(b.temporaries) == 0 {
		return nil
	}
	drop := func(tx *store.Tx) error {
		for _, t := range slices.Collect(tx.Tables()) {
			if !slices.Contains(b.temporaries, t.ID) {
				continue
			}
			if err := tx.DropTable(t.ID); err != nil {
				return err
			}
		}
		return nil
	}
	if t := &b.session.transaction; t.depth > 0 {
		return t.join(b.session.tempDB()).Run(b.ctx, store.Forever, drop)
	}
	return b.session.tempDB().Update(b.ctx, drop)
}
