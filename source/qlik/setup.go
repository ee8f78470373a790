package qlik

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// scriptDialect writes statements that can be run again. Names come quoted, and each
// literal parameter is the name before it as a string.
type scriptDialect struct {
	createLogin  func(login, literal string) string
	schemaRights func(schema, rights, login string, undo bool) string
	tableRight   func(schema, table, login string, undo bool) string
	createIndex  func(index, literal, table, column string) string
	dropIndex    func(index, schema, table string) string
}

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func grantWords(undo bool) (verb, preposition string) {
	if undo {
		return "REVOKE", "FROM"
	}
	return "GRANT", "TO"
}

const scriptHeading = `-- For Qlik Replicate's target database. Run it as the user as which Replicate writes.
-- Rights are given on whole schemas, because a reload creates its tables again.
-- That also drops their indexes, so run this again after one.
`

// SetupScript returns the statements that give a login its rights, and each
// change table its indexes. It asks the database which change tables there are.
func (s *Source) SetupScript(ctx context.Context, setup source.Setup) (string, error) {
	words := s.host.script
	switch {
	case words.createLogin == nil:
		return "", errors.New("ctcast does not know the administrative SQL of a database behind ODBC; give the login SELECT on each table and " +
			"its change table, DELETE on the change table if it is to purge, and index the change table's change_seq")
	case setup.Platform != "" || setup.ManageCapture:
		return "", errors.New("--platform and --manage-capture mean nothing for Replicate's change tables; leave them out")
	}
	listed, err := s.readCatalog(ctx)
	if err != nil {
		return "", err
	}
	tables, err := selectTables(listed.tracked, setup)
	if err != nil {
		return "", err
	}
	name := cmp.Or(setup.Login, "ctcast")
	login, rights := s.db.Quote(name), "SELECT"
	if setup.Purge || setup.Undo {
		rights += ", DELETE"
	}
	var script strings.Builder
	script.WriteString(scriptHeading)
	if !setup.Undo {
		script.WriteString(words.createLogin(login, quoteText(name)))
	}
	granted := map[string]bool{}
	for _, t := range tables {
		schema := s.db.Quote(t.schema)
		if !granted[schema] {
			granted[schema] = true
			script.WriteString(words.schemaRights(schema, rights, login, setup.Undo))
		}
		script.WriteString(s.indexStatement(t, "seq", []string{t.sequence.Name}, setup.Undo))
		// Completing a row looks for the later changes of its key.
		if keys := t.capture.Keys; len(keys) > 0 && (!s.cfg.WholeRows || setup.Undo) {
			script.WriteString(s.indexStatement(t, "key", keys[0].Columns, setup.Undo))
		}
	}
	for _, status := range listed.statuses {
		script.WriteString(words.tableRight(s.db.Quote(status.schema), s.qualify(status.tableName), login, setup.Undo))
	}
	return script.String(), nil
}

// indexStatement returns nothing if the change table has such an index.
func (s *Source) indexStatement(t *changeTable, purpose string, columns []string, undo bool) string {
	// Short, as PostgreSQL cuts names, which must differ within a schema.
	index := fmt.Sprintf("ctcast_%s_%.6x", purpose, sha256.Sum256([]byte(t.name)))
	if undo {
		return s.host.script.dropIndex(s.db.Quote(index), s.db.Quote(t.schema), s.qualify(t.tableName))
	}
	if t.indexed(columns[0]) {
		return ""
	}
	return s.host.script.createIndex(s.db.Quote(index), quoteText(index), s.qualify(t.tableName), s.joinColumns(columns, "%[1]s", ", "))
}

func selectTables(tracked []*changeTable, setup source.Setup) (selected []*changeTable, err error) {
	names := make([]string, len(tracked))
	for i, t := range tracked {
		names[i] = t.of.String()
	}
	patterns := setup.Tables
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	for _, pattern := range patterns {
		matches := source.Match(pattern, names)
		if len(matches) == 0 {
			return nil, fmt.Errorf("%q matches no table that has a change table; start the Replicate task with Store Changes first, "+
				"and give --source a login that sees its tables", pattern)
		}
		for _, i := range matches {
			if setup.Omits(names[i]) {
				continue
			}
			if err := tracked[i].capture.Fault; err != nil {
				return nil, err
			}
			if !slices.Contains(selected, tracked[i]) {
				selected = append(selected, tracked[i])
			}
		}
	}
	if len(selected) == 0 {
		return nil, source.ErrAllOmitted
	}
	return selected, nil
}
